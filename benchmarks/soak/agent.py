"""The site's agent. Each effect is a line in a file, which no crash or rollback takes back."""

import time

from django.conf import settings
from pydantic_ai import Agent

from benchmarks.soak.model import EFFECTS_FILE

agent = Agent()


def _act(asked: str) -> str:
    with (settings.BASE_DIR / EFFECTS_FILE).open("a") as effects:
        effects.write(f"{asked}\n")
    # So that kills and cancels fall between the effect and its record.
    time.sleep(0.3)
    return "Done."


agent.tool_plain(name="note")(_act)
agent.tool_plain(name="pay", requires_approval=True)(_act)
