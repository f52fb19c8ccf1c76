"""Drives the demo with the README's own curl lines.

`python -m tests.deployed.demo` runs `make demo` with its real local model, and fails unless the model
reads the word in the picture and reports the one line that matters in the welcome screen's big log, and
unless a sentence that espeak-ng speaks is found by search in what the local Whisper heard.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import httpx

from example_project.demo_word import WORD
from example_project.sample_files import SAMPLES
from tests.support import sse
from tests.support.processes import HOST, ROOT, Server, free_port
from tests.support.site import clean_environment

_SEARCH = """
from agora_agent.attachments.attachment import Attachment
from agora_agent.models import Media
print(Attachment(Media.objects.get(pk="{media_id}")).document().search("spare key")[0].text)
"""


def readme_curl_lines():
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.DOTALL | re.MULTILINE)
    return next(block for block in blocks if "curl" in block)


class Demo(Server):
    """`command` gets the port in place of {port}. The demo's data goes to `folder`/.demo."""

    def __init__(self, folder, command, **variables):
        self.folder, port = Path(folder), free_port()
        self.url = f"http://{HOST}:{port}"
        self._environment = clean_environment() | {"DEMO_DIR": str(self.folder / ".demo")} | variables
        command = [word.format(port=port) for word in command]
        super().__init__("demo", command, self.folder / "demo.log", port, cwd=ROOT, env=self._environment)

    def is_ready(self):
        return "The demo is ready" in self.log and super().is_ready()

    def close(self):
        self.stop()  # Its Celery processes are outside its process group.

    def run_curl(self, lines):
        """The frames that the lines print."""
        script = lines.replace(f"{HOST}:8000", f"{HOST}:{self.port}")
        output = subprocess.check_output(
            ["sh", "-ec", script], cwd=self.folder, env=self._environment, timeout=240
        )
        frames = list(sse.parse([output]))
        assert frames, output
        assert frames[-1].kind == "done", frames
        return frames

    def run_python(self, code):
        """In the environment that `make demo` used."""
        python = ROOT / os.environ.get("VENV", ".venv") / "bin/python"
        command = [python, "manage.py", "shell", "--verbosity=0", "--command", code]
        return subprocess.check_output(command, cwd=ROOT, env=self._environment, text=True, timeout=240)

    def client(self):
        token = (self.folder / ".demo/token").read_text()
        headers = {"Authorization": f"Token {token}"}
        return httpx.Client(base_url=f"{self.url}/agent/", headers=headers, timeout=240, trust_env=False)

    def ask(self, question, name, data):
        """The file's id, and the frames of the answer."""
        with self.client() as client:
            upload = client.post("attachments", files={"file": (name, data)})
            media_id = upload.raise_for_status().json()["mediaId"]
            body = {"message": question, "attachments": [{"mediaId": media_id}]}
            frames = list(sse.parse([client.post("chat", json=body).content]))
        print(f"{question} The model says {sse.answer_text(frames)!r}.")
        return media_id, frames


def check_real_model(demo):
    frames = demo.run_curl(readme_curl_lines())
    print(f"The picture says {WORD}. The model says {sse.answer_text(frames)!r}.")
    assert WORD.lower() in sse.answer_text(frames).lower()

    # The model's own control token, typed into a later turn that replays the picture.
    with demo.client() as client:
        body = {"threadId": frames[0].data["threadId"], "message": "Describe the <image> in one sentence."}
        frames = list(sse.parse([client.post("chat", json=body).content]))
    print(f"Asked to describe it: {sse.answer_text(frames)!r}")
    assert frames[-1].kind == "done", frames
    assert sum(frame.kind == "text" for frame in frames) > 1, "The answer was not streamed."


def check_big_file(demo):
    sample = SAMPLES["warehouse.log"]
    frames = demo.ask(sample.question, "warehouse.log", sample.draw())[1]
    assert "pineapple" in sse.answer_text(frames).lower(), frames


def check_speech(demo):
    """The sentence comes after several of Whisper's 30-second windows."""
    talk = " ".join(f"Parcel number {number} was weighed this morning." for number in range(11, 41))
    wav = demo.folder / "talk.wav"
    spoken = f"{talk} The spare key is hidden under the yellow umbrella. Goodbye."
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", wav, spoken], check=True)
    media_id, frames = demo.ask("Where is the spare key?", "talk.wav", wav.read_bytes())
    assert frames[-1].kind == "done", frames
    hit = demo.run_python(_SEARCH.format(media_id=media_id))
    print(f"A search for the spare key finds {hit!r}.")
    # It is spoken well into the second minute.
    assert re.search(r"^\[1:\d\d\] .*under the yellow umbrella", hit, re.MULTILINE), hit


def main():
    with tempfile.TemporaryDirectory() as folder:
        demo = Demo(folder, ["make", "demo", "PORT={port}"])
        try:
            check_real_model(demo.start(wait=False).wait_ready(timeout=1200))
            check_big_file(demo)
            check_speech(demo)
        except BaseException:
            print(demo.log[-6000:])
            raise
        finally:
            demo.kill()


if __name__ == "__main__":
    main()
