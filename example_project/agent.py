"""The demo's agent, with one tool that reads, one that needs approval and one that makes a file."""

import json

from django.conf import settings
from pydantic_ai import Agent, RunContext

from agora_agent import Turn
from agora_agent.attachments import list_attachments

agent = Agent(name="demo", deps_type=Turn)


@agent.tool
def list_my_files(ctx: RunContext[Turn]) -> list[dict[str, str | int]]:
    """List the files that the user has here, from all their conversations, newest first."""
    return [{"name": file.name, "bytes": file.size_bytes} for file in list_attachments(ctx.deps.actor)]


@agent.tool(requires_approval=True)
def send_feedback(ctx: RunContext[Turn], text: str) -> str:
    """Send the user's feedback to the people who run this site."""
    with (settings.DEMO_DIR / "feedback.jsonl").open("a") as inbox:
        inbox.write(json.dumps({"from": ctx.deps.actor.id, "text": text}) + "\n")
    return "Sent."


@agent.tool
def save_note(ctx: RunContext[Turn], title: str, text: str) -> str:
    """Give the user a text as a file to download."""
    ctx.deps.attach(text, name=f"{title}.txt")
    return "The file is attached to your answer."
