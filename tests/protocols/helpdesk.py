"""An agent with one tool of each kind."""

from pydantic_ai import Agent, RunContext

from agora_agent import Turn
from tests.support import drawn

agent = Agent(deps_type=Turn)
refunded = []


@agent.tool_plain
def find_order(number: int) -> dict:
    return {"number": number, "state": "shipped"}


@agent.tool_plain
def take_note() -> None:
    pass


@agent.tool
def draw_chart(context: RunContext[Turn]) -> str:
    context.deps.attach(drawn.png(), name="chart.png")
    return "Drawn."


@agent.tool_plain(requires_approval=True)
def refund(number: int) -> str:
    refunded.append(number)
    return f"Refunded {number}."
