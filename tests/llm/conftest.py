import pytest
from django.contrib.auth import get_user_model
from pydantic_ai import Agent, RunContext

from agora_agent import Turn
from tests.support.provider import WIRES


@pytest.fixture(params=list(WIRES))
def wire(request):
    return request.param


@pytest.fixture
def use(host, provider):
    """`use("anthropic", DELIVERY="url")` points MODEL at the loopback provider."""
    return lambda wire="openai-chat", **keys: host.agent(MODEL=provider.model(wire, **keys))


@pytest.fixture
def bucket(host, s3_options):
    host.bucket(s3_options)


@pytest.fixture
def shop(host):
    """A host's agent with one tool of each kind. `shop.effects` is what its tools did, in order."""
    agent = Agent(instructions="You work in a shop.")
    agent.effects = effects = []

    @agent.tool
    def find_order(ctx: RunContext[Turn], number: int) -> dict:
        effects.append(("find", number))
        return {"number": number, "of": get_user_model().objects.get(pk=ctx.deps.user.pk).username}

    @agent.tool_plain(requires_approval=True)
    def refund(number: int) -> str:
        effects.append(("refund", number))
        return f"Refunded {number}."

    @agent.tool
    def export(ctx: RunContext[Turn]) -> str:
        effects.append(("export", None))
        ctx.deps.attach("order,total\n7,42\n", name="orders.csv")
        return "Exported."

    host.agent(AGENT=agent)
    return agent
