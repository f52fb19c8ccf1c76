"""A host's agent with a tool of each kind. Each effect is a row, so any process can count them."""

import threading
import uuid

from django.contrib.auth.models import Group
from pydantic_ai import Agent, RunContext

from agora_agent import Turn

agent = Agent(deps_type=Turn)
may_finish = threading.Event()


def effects():
    return [name.rpartition(" ")[0] for name in Group.objects.order_by("pk").values_list("name", flat=True)]


def _have_effect(name):
    Group.objects.create(name=f"{name} {uuid.uuid4()}")


@agent.tool
def look_up(ctx: RunContext[Turn], order: str) -> dict:
    _have_effect(f"look_up {order}")
    return {"order": order, "for": str(ctx.deps.user), "page": dict(ctx.deps.page_context)}


@agent.tool(requires_approval=True)
def refund(ctx: RunContext[Turn], order: str) -> str:
    _have_effect(f"refund {order} by {ctx.deps.user}")
    return "Refunded."


@agent.tool
def export(ctx: RunContext[Turn]) -> str:
    ctx.deps.attach("order,total\n7,10\n", name="orders.csv")
    return "Attached."


@agent.tool_plain
def ship() -> str:
    _have_effect("ship")
    may_finish.wait(120)
    return "Shipped."
