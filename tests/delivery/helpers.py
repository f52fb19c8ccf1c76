import re

from agora_agent.content import default_token_counter
from agora_agent.testing import ScriptedCall
from tests.support import drawn

PICTURES = ["image/png", "image/jpeg"]


def report(pages, facts=None, lines=4):
    """A PDF whose pages differ only in their number, and in `facts`, by page."""
    filler = "The parties shall perform their duties in good faith and with all reasonable care.\n" * lines
    return drawn.pdf([f"Sheet mark M{n}X.\n{filler}{(facts or {}).get(n, '')}" for n in range(1, pages + 1)])


def log(count, facts=None):
    lines = ((facts or {}).get(n, f"INFO request {n} served from the cache") for n in range(1, count + 1))
    return "".join(f"{line}\n" for line in lines).encode()


def orders(count):
    return ("id,city,amount\n" + "".join(f"{n},Town{n % 7},{n % 997}.25\n" for n in range(count))).encode()


def total_of(count):
    return f"{sum(n % 997 + 0.25 for n in range(count)):.15g}"


def tokens(request):
    return default_token_counter(request.text)


def inside(text):
    """What the first file tag holds."""
    return re.search(r"<(file-\w+) name=[^\n]*>\n(.*?)\n</\1>", text, re.DOTALL)[2]


class Calling:
    """A thread whose model makes the call that it is told to."""

    def __init__(self, host, person, **model_keys):
        self._person, self.thread, self._call = person, None, None
        self.model = host.script(self._reply, TOOLS=True, **model_keys)

    def _reply(self, request):
        call, self._call = self._call, None
        return call or "Done."

    def attach(self, data, name):
        media_id = self._person.upload(data, name)
        self.turn = self._person.send("Here.", media_id, thread=self.thread)
        self.thread = self.turn.thread_id
        return media_id

    def __call__(self, tool, **args):
        self._call = ScriptedCall(tool, args)
        self.turn = self._person.send("Go on.", thread=self.thread)
        (call,) = self._person.messages(self.thread)[-1]["toolCalls"]
        self.state = call["state"]
        return call["output"] if self.state == "done" else call["error"]
