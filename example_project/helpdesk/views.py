from tempfile import TemporaryFile
from typing import Any, Literal
from uuid import uuid4

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import user_passes_test
from django.contrib.auth.models import Group, User
from django.db import IntegrityError, transaction
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.text import slugify
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from pydantic import BaseModel
from rest_framework import generics, permissions, serializers

from agora_agent import chat
from agora_agent.actors import export_actor
from agora_agent.errors import AgentError
from agora_agent.forms import AttachmentFormMixin
from agora_agent.serializers import AttachmentField
from example_project.helpdesk.library import add_samples
from example_project.helpdesk.models import Ticket
from example_project.helpdesk.tenants import actor_of, tenant_of, token_quota

for_customers = user_passes_test(actor_of)


class TicketForm(AttachmentFormMixin, forms.ModelForm):
    class Meta:
        model = Ticket
        fields = ["subject", "file", "form_id"]
        widgets = {"form_id": forms.HiddenInput}


class TicketSerializer(serializers.ModelSerializer):
    file = AttachmentField(required=False)

    class Meta:
        model = Ticket
        fields = ["id", "subject", "file"]


class Triage(BaseModel):
    category: Literal["billing", "fault", "question"]
    is_urgent: bool


def sign_in(request: HttpRequest) -> HttpResponse:
    """With no password, which only a demo may do."""
    if not settings.DEBUG:
        raise Http404
    if "staff" in request.POST:
        auth.login(request, User.objects.get_or_create(username="staff", is_staff=True, is_superuser=True)[0])
        return redirect("admin:index")
    if (tenant := request.POST.get("tenant")) in settings.TENANTS:
        name = slugify(request.POST.get("name", ""))[:50] or "customer"
        user, _ = User.objects.get_or_create(username=f"{name}-of-{tenant}")
        user.groups.set([Group.objects.get_or_create(name=tenant)[0]])
        add_samples(tenant)
        auth.login(request, user)
        return redirect("tickets")
    return render(request, "helpdesk/sign_in.html", {"tenants": settings.TENANTS})


@never_cache  # The Back button must fetch a new `form_id`.
@for_customers
def tickets(request: HttpRequest) -> HttpResponse:
    actor, own = actor_of(request.user), request.user.ticket_set
    new = Ticket(customer=request.user, form_id=uuid4())
    form = TicketForm(request.POST or None, request.FILES or None, instance=new, actor=actor)
    if form.is_valid():
        try:
            with transaction.atomic():
                return redirect(form.save())
        except IntegrityError:
            return redirect(own.get(form_id=new.form_id, subject=new.subject))
    shown = {"tickets": own.all(), "form": form, "tenant": tenant_of(actor)}
    today = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    spent = {"usage": chat.usage_of(account=tenant_of(actor), since=today), "quota": token_quota(actor)}
    return render(request, "helpdesk/tickets.html", shown | spent)


@for_customers
def ticket(request: HttpRequest, pk: int) -> HttpResponse:
    actor, ticket = actor_of(request.user), get_object_or_404(request.user.ticket_set, pk=pk)
    facts = {
        "ticket": ticket.pk,
        "subject": ticket.subject,
        "category": ticket.category,
        "urgent": ticket.is_urgent,
    }
    thread_id = chat.thread_for(actor, f"ticket:{ticket.pk}", title=ticket.subject, context=facts)
    page = {"page": "ticket", "browser": request.headers.get("User-Agent", "")[:300]}
    shown = {"ticket": ticket, "thread": chat.get_thread(actor, thread_id), "page": page}
    return render(request, "helpdesk/ticket.html", shown)


@require_POST
@for_customers
def triage(request: HttpRequest, pk: int) -> HttpResponse:
    ticket = get_object_or_404(request.user.ticket_set, pk=pk)
    prompt, files = (
        f"Triage this support ticket: {ticket.subject}",
        [ticket.file_id] if ticket.file_id else [],
    )
    try:
        found = chat.ask(actor_of(request.user), prompt, media_ids=files, output_type=Triage)
    except AgentError as refusal:
        messages.error(request, refusal.message)
    else:
        ticket.category, ticket.is_urgent = found.category, found.is_urgent
        ticket.save()
    return redirect(ticket)


@for_customers
def export(request: HttpRequest) -> FileResponse:
    archive = TemporaryFile()  # noqa: SIM115  The response closes it.
    export_actor(actor_of(request.user), archive)
    archive.seek(0)
    return FileResponse(archive, as_attachment=True, filename="my-data.zip")


class TicketApi(generics.ListCreateAPIView):
    serializer_class = TicketSerializer
    permission_classes = [permissions.IsAuthenticated]

    def get_queryset(self) -> Any:
        return self.request.user.ticket_set.all()

    def perform_create(self, serializer: Any) -> None:
        serializer.save(customer=self.request.user)
