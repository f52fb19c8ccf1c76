import contextlib
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import BaseCommand, CommandError, call_command
from django.core.servers.basehttp import get_internal_wsgi_application, run
from rest_framework.authtoken.models import Token

from example_project.demo_word import WORD, draw_word

HOST = "127.0.0.1"
USERNAME = "demo"
WHAT_TO_TRY = """
The demo is ready. Ctrl-C stops it.

  Chat    {origin}/          no sign-in: drop a picture, a PDF or a CSV
  Admin   {origin}/admin/    user {username}, password {password}
  API     {origin}/api/      every route, to read and to try
  Model   {model}

Or from another terminal, with a picture of the word {word}:

AUTH="Authorization: Token $(cat {folder}/token)"
ID=$(curl -sS -H "$AUTH" -F file=@{folder}/word.png {origin}/agent/attachments |
  python3 -c 'import json, sys; print(json.load(sys.stdin)["mediaId"])')
curl -sSN -H "$AUTH" -H 'Content-Type: application/json' {origin}/agent/chat -d '{{
  "message": "What word is shown in the image? Answer with the word only.",
  "attachments": [{{"mediaId": "'"$ID"'"}}]}}'
"""
NO_OCR = "\nTo read scans, install Tesseract: `apt install tesseract-ocr` or `brew install tesseract`.\n"


class Command(BaseCommand):
    help = "Prepare the example project and serve it on this machine only."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, port: int, **options: Any) -> None:
        _require_free(port)
        call_command("migrate", verbosity=0)
        password = _create_user(settings.DEMO_DIR)
        draw_word(settings.DEMO_DIR / "word.png")
        model = settings.AGORA_AGENT["MODEL"]
        on_workers = settings.AGORA_AGENT.get("RUNNER") == "celery"
        if "FACTORY" in model:
            self._prepare_local_model(load=not on_workers)

        folder = settings.DEMO_DIR
        message = WHAT_TO_TRY.format(
            origin=f"http://{HOST}:{port}",
            username=USERNAME,
            password=password,
            model=model.get("LABEL") or model["NAME"],
            word=WORD,
            folder=folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder,
        )

        if not shutil.which("tesseract"):
            message += NO_OCR
        if "FACTORY" in settings.AGORA_AGENT.get("TRANSCRIBER", ()):
            message += "\nThe first recording downloads Whisper, which is 290 MB.\n"

        def announce(port: int) -> None:
            self.stdout.write(message)
            self.stdout.flush()

        # However it is ended, the Celery processes must end with it.
        for ending in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(ending, signal.default_int_handler)
        with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
            if on_workers:
                stack.enter_context(_celery("worker", "--pool=threads", "--concurrency=16"))
                stack.enter_context(_celery("beat"))
            application = StaticFilesHandler(get_internal_wsgi_application())
            run(HOST, port, application, threading=True, on_bind=announce)

    def _prepare_local_model(self, *, load: bool) -> None:
        self.stdout.write("Loading the local vision model. The first run downloads 513 MB.")
        self.stdout.flush()
        try:
            from example_project import local_model

            local_model.download()
        except ImportError as error:
            raise CommandError(f"{error}. `make demo` installs what the local model needs.") from error
        except OSError as error:
            raise CommandError(f"The download failed; try again, or set AGORA_MODEL. {error}") from error
        if load:
            local_model.model()


def _require_free(port: int) -> None:
    """Said now, not after a long download."""
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise CommandError(f"Port {port} cannot be used ({error}). Try `make demo PORT=8001`.") from None


def _create_user(folder: Path) -> str:
    """Returns the password, and leaves the token in a file for curl."""
    password_file = folder / "password"
    if not password_file.exists():
        password_file.write_text(secrets.token_hex(8))
    password = password_file.read_text()
    user, _ = User.objects.get_or_create(username=USERNAME, defaults={"is_staff": True, "is_superuser": True})
    # Setting it again would sign the browser out.
    if not user.check_password(password):
        user.set_password(password)
        user.save()
    (folder / "token").write_text(Token.objects.get_or_create(user=user)[0].key)
    return password


@contextlib.contextmanager
def _celery(*arguments: str) -> Iterator[None]:
    # In a session of its own: Ctrl-C must reach it once, since a second signal would cut running turns short.
    command = [sys.executable, "-m", "celery", "--quiet", "--app=example_project", *arguments]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            yield
        finally:
            process.terminate()
