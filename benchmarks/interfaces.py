"""Each job through each interface, small and large. There is no baseline: it shows which way in is slow."""

import base64
import json
import shutil
import statistics
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx
from playwright.sync_api import Page, sync_playwright

from benchmarks.inputs import words
from benchmarks.results import Figure, Result, require
from benchmarks.rig import Rig, inside, timed
from tests.browser.chat import Chat, file
from tests.support import drawn, drawn_office
from tests.support.provider import Call, Provider, Request
from tests.support.site import Site

_FACT = "The penalty is 8,415 crowns"
_CALLS = {
    "What is the penalty?": Call("search_files", {"query": "penalty"}),
    "What is the total?": Call("query_table", {"sql": 'select sum(amount) from "orders.csv"'}),
    "What changed?": Call("compare_files", {"a": "old.docx", "b": "new.docx"}),
}
_SITE = {
    "apps": ["django.contrib.admin"],
    "files": {"templates/chat.html": "{% load agora_agent %}{% agora_chat thread=request.GET.id %}"},
    "urls": """
        from django.contrib import admin
        from django.shortcuts import render
        urlpatterns += [path("admin/", admin.site.urls), path("chat", lambda r: render(r, "chat.html"))]
    """,
}


@dataclass(frozen=True)
class Job:
    """From new files to the end of an answer, which must hold `answer`."""

    name: str
    question: str
    files: dict[str, bytes]
    answer: str


def row(rig: Rig) -> Iterator[Result]:
    rounds = rig.size(3, quick=1)
    with Provider(enforce=False) as provider, sync_playwright() as playwright:
        provider.reply = _reply
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for scale in rig.size((1, 200), quick=(1,)):
            model = provider.model(ACCEPTS=[], TOOLS=True)
            with rig.site(options=_SITE, MODEL=model, TRACING={}) as site:
                server = site.serve("gunicorn")
                client, page = server.client(timeout=300), browser.new_page(base_url=server.url)
                site.sql("update auth_user set is_staff = true, is_superuser = true")
                page.goto("/sign-in/alice")
                for work, action in _work(rig, site, client, page, scale):
                    # The first also starts a worker and fills the caches.
                    times = [action() for _ in range(rounds + 1)][1:]
                    provider.requests.clear()
                    yield Figure(work, statistics.median(times), "ms")


def _work(
    rig: Rig, site: Site, client: httpx.Client, page: Page, scale: int
) -> Iterator[tuple[str, Callable[[], float]]]:
    for job in _jobs(scale):
        paths = [rig.folder() / name for name in job.files]
        for path in paths:
            path.write_bytes(job.files[path.name])
        ways = {
            "Python": partial(_by_python, site, paths),
            "HTTP": partial(_by_http, client),
            "the AI SDK": partial(_by_ai_sdk, client),
            "AG-UI": partial(_by_ag_ui, client),
            "the page": partial(_by_page, page),
            "agent_chat": partial(_by_command, site, paths),
        }
        for name, way in ways.items():
            yield f"{job.name}, by {name}", partial(_checked, way, job)
    yield from _stored_work(site, client, page, scale)


def _jobs(scale: int) -> Iterator[Job]:
    pages = ["\n".join(words(11, 40 * n + line) for line in range(40)) for n in range(2 * scale)]
    pages[scale] += f"\n{_FACT}."
    yield Job(f"Cite a PDF of {len(pages)} pages", "What is the penalty?", {"a.pdf": drawn.pdf(pages)}, _FACT)
    count = 1000 * scale
    orders = "id,city,amount\n" + "".join(f"{n},Town {n % 7},{n}\n" for n in range(count))
    total = str(sum(range(count)))
    yield Job(f"Sum {count:,} rows", "What is the total?", {"orders.csv": orders.encode()}, total)
    old = [words(40, n) for n in range(20 * scale)]
    files = {"old.docx": drawn_office.word(*old), "new.docx": drawn_office.word(*old, _FACT)}
    yield Job(f"Compare Word files of {len(old):,} paragraphs", "What changed?", files, _FACT)


def _reply(request: Request) -> Any:
    """Says only what a tool found."""
    if not request.results:
        return [next((call for asked, call in _CALLS.items() if asked in request.text), "Hello.")]
    found = request.results[-1].text
    return f'[a.pdf: "{_FACT}"]' if _FACT in found else found[-300:]


def _checked(way: Callable[[Job], tuple[float, str]], job: Job) -> float:
    milliseconds, answer = way(job)
    require(job.answer in answer, f"{job.name} was answered with {answer[-500:]!r}.")
    return milliseconds


def _by_python(site: Site, paths: list[Path], job: Job) -> tuple[float, str]:
    return inside(site, "interfaces.ask", job.question, list(map(str, paths)))


def _by_command(site: Site, paths: list[Path], job: Job) -> tuple[float, str]:
    attached = [f"--attach={path}" for path in paths]
    return timed(lambda: site.manage("agent_chat", *attached, job.question).stdout)


def _by_http(client: httpx.Client, job: Job) -> tuple[float, str]:
    def ask() -> str:
        uploads = [client.post("attachments", files={"file": each}).json() for each in job.files.items()]
        files = [{"mediaId": upload["mediaId"]} for upload in uploads]
        return _said(client.post("chat", json={"message": job.question, "attachments": files}), "text")

    return timed(ask)


def _by_ai_sdk(client: httpx.Client, job: Job) -> tuple[float, str]:
    parts = [{"type": "text", "text": job.question}]
    for name, data in job.files.items():
        parts.append({"type": "file", "filename": name, "url": f"data:;base64,{_base64(data)}"})
    body = {"id": uuid.uuid4().hex, "messages": [{"id": "1", "role": "user", "parts": parts}]}
    return timed(lambda: _said(client.post("vercel", json=body), "delta"))


def _by_ag_ui(client: httpx.Client, job: Job) -> tuple[float, str]:
    parts: list[dict[str, Any]] = [{"type": "text", "text": job.question}]
    for name, data in job.files.items():
        source = {"type": "data", "value": _base64(data)}
        parts.append({"type": "document", "source": source, "metadata": {"filename": name}})
    messages = [{"id": "1", "role": "user", "content": parts}]
    body = {"threadId": uuid.uuid4().hex, "runId": "1", "messages": messages}
    return timed(lambda: _said(client.post("ag-ui", json=body), "delta"))


def _by_page(page: Page, job: Job) -> tuple[float, str]:
    page.goto("/chat")
    chat = Chat(page)
    chat.box.wait_for()

    def ask() -> None:
        chat.attach(*(file(name, data) for name, data in job.files.items()), wait=False)
        chat.send(job.question)
        _wait_for_answer(page)

    milliseconds = timed(ask)[0]
    return milliseconds, page.request.get(f"/agent/threads/{chat.thread_id}").json()["messages"][1]["content"]


def _wait_for_answer(page: Page) -> None:
    """On every frame. Playwright's own waits look only a few times a second."""
    shown = "document.querySelector('agora-chat').shadowRoot?.querySelector('article.last')"
    page.wait_for_function(f"() => {shown}", timeout=120_000)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _said(response: httpx.Response, key: str) -> str:
    lines = response.raise_for_status().text.splitlines()
    return "".join(json.loads(line[6:]).get(key, "") for line in lines if line.startswith("data: {"))


def _stored_work(
    site: Site, client: httpx.Client, page: Page, scale: int
) -> Iterator[tuple[str, Callable[[], float]]]:
    """On one long thread, among many short ones that each carry a file."""
    length, others = 10 * scale, 50 * scale
    thread, last = inside(site, "interfaces.seed", site.actor_id(), length, others)

    def request(method: str, path: str, **body: Any) -> Callable[[], float]:
        return lambda: timed(lambda: client.request(method, path, json=body or None).raise_for_status())[0]

    def admin(path: str) -> Callable[[], float]:
        def get() -> float:
            milliseconds, response = timed(lambda: page.request.get(f"/admin/{path}", max_redirects=0))
            require(response.status == 200, f"{path} answered {response.status}.")
            return milliseconds

        return get

    def open_page() -> float:
        return timed(lambda: (page.goto(f"/chat?id={thread}"), _wait_for_answer(page)))[0]

    def command(*arguments: str) -> Callable[[], float]:
        return lambda: timed(lambda: site.manage(*arguments))[0]

    of_thread = {
        "Read, by Python,": partial(inside, site, "interfaces.read", site.actor_id(), thread),
        "Read, by HTTP,": request("GET", f"threads/{thread}?html=1"),
        "Read, by the AI SDK,": request("GET", "vercel/long"),
        "Read, by the page,": open_page,
        "Read, by the admin,": admin(f"agora_agent/thread/{thread}/change/"),
        "Fork": request("POST", f"threads/{thread}/fork-from/{last}"),
        "Regenerate in": request("POST", "chat", threadId=thread, regenerate=True),
    }
    yield from ((f"{work} a thread of {length:,} messages", action) for work, action in of_thread.items())
    of_all = {
        "List threads": request("GET", "threads"),
        "Search threads": request("GET", "threads?q=delivery+nowhere"),
        "Search files": request("GET", "attachments?q=nowhere"),
        "The admin's threads": admin("agora_agent/thread/"),
        "The admin's files": admin("agora_agent/media/"),
        "The admin's usage": admin("agora_agent/usage/"),
        "The admin's page to delete their owner": admin(f"auth/user/{site.actor_id()}/delete/"),
        "export_actor": partial(inside, site, "interfaces.export", site.actor_id()),
        "sweep_attachments": command("sweep_attachments", "--older-than=0s"),
        "prune_traces": command("prune_traces", "--older-than=0s"),
        "Django's `check`, which each command includes": command("check"),
    }
    yield from ((f"{work}, with {others:,} threads and files", action) for work, action in of_all.items())
