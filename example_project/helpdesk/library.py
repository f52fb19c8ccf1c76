"""The files that a ticket's chat may use: the ticket's own, and its tenant's policies."""

import io
from typing import Any

from django.core.files.base import ContentFile
from PIL import Image, ImageDraw, ImageFont

from agora_agent import Turn
from example_project.helpdesk.models import Policy, Ticket
from example_project.helpdesk.tenants import tenant_of

_RETURNS = """# {tenant} returns

Goods can be returned within 45 days of delivery. Refunds take up to six working days.
"""
_WARRANTY = """{tenant} warranty

The warranty lasts 26 months from delivery.
Water damage is not covered.
Repairs take up to nine working days.
"""


def files_of(turn: Turn) -> list[Any]:
    """`FILES`. The ticket's view set the context, so it can be trusted."""
    ticket_files = Ticket.objects.filter(pk=turn.context.get("ticket")).values_list("file", flat=True)
    policies = Policy.objects.filter(tenant=tenant_of(turn.actor)).order_by("pk")
    return [*ticket_files, *(policy.file for policy in policies)]


def add_samples(tenant: str) -> None:
    if not Policy.objects.filter(tenant=tenant).exists():
        returns, warranty = (text.format(tenant=tenant.title()) for text in (_RETURNS, _WARRANTY))
        for name, data in {"returns.md": returns.encode(), "warranty.pdf": _scan_of(warranty)}.items():
            Policy(tenant=tenant).file.save(f"{tenant}/{name}", ContentFile(data))


def _scan_of(text: str) -> bytes:
    page, saved = Image.new("L", (1240, 1754), "white"), io.BytesIO()
    ImageDraw.Draw(page).multiline_text((120, 160), text, font=ImageFont.load_default(40), spacing=28)
    page.save(saved, "PDF", resolution=150)
    return saved.getvalue()
