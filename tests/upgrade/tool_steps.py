"""As `steps`, for what only 0.2.0 and later can store: tool calls, approvals, renditions and usage."""

import json
from dataclasses import asdict

from agora_agent import chat
from agora_agent.testing import ScriptedCall
from tests.chat import shop
from tests.support import drawn, drawn_office
from tests.support.client import Turn, body_of
from tests.upgrade.host import alice_again, model, remember, remembered, replies

ORDERS = "city,total\n" + "".join(f"Town {number},{number}\n" for number in range(1, 3001))
LOG = "A quiet line.\n" * 4000 + "The pineapple valve burst.\n" + "A quiet line.\n" * 4000
# Each call, with what its result must hold.
CALLS = [
    (ScriptedCall("query_table", {"file": "orders.csv", "sql": "select sum(total) from data"}), "4501500"),
    (ScriptedCall("query_table", {"file": "book.xlsx", "sql": "select sum(amount) from Costs"}), "1234"),
    (ScriptedCall("search_files", {"query": "pineapple"}), "valve burst"),
    (ScriptedCall("read_file", {"file": "report.pdf", "pages": "37"}), "Clause 37 "),
    (ScriptedCall("read_file", {"file": "letter.docx", "lines": "1"}), "Dear Ottilie"),
    (ScriptedCall("view_file", {"file": "report.pdf", "page": 2}), ""),
]
_VERCEL_MESSAGE = {"id": "m1", "role": "user", "parts": [{"type": "text", "text": "From the SDK"}]}


def _use_file_tools(alice, *media_ids, thread=None):
    replies[:] = [call for call, _ in CALLS]
    thread = alice.send("Work through them", *media_ids, thread=thread, model="tight").thread_id
    calls = alice.messages(thread)[-1]["toolCalls"]
    for call, (_, words) in zip(calls, CALLS, strict=True):
        assert call["state"] == "done", call
        assert words in str(call["output"]).replace(",", ""), call
    assert model.requests[-1].files[-1].content_type.startswith("image/")
    return thread


def _decide(alice, thread, verdict, **fields):
    call = alice.messages(thread)[-1]["toolCalls"][-1]
    assert call["state"] == "awaiting_approval"
    assert alice.post(f"tool-call/{verdict}", {"toolCallId": call["id"], **fields}).status_code == 200
    chat.drain()


def _ask_for_refund(alice, order, thread=None):
    replies[:] = [ScriptedCall("refund", {"order": order})]
    return alice.send(f"Refund {order}", thread=thread).thread_id


def fill():
    alice = alice_again()
    files = {
        "orders.csv": ORDERS.encode(),
        "book.xlsx": drawn_office.excel({"Costs": [["item", "amount"], ["rent", 1000], ["tea", 234]]}),
        "plant.log": LOG.encode(),
        "report.pdf": drawn.pdf([f"Clause {number} applies. " * 3 for number in range(1, 41)]),
        "letter.docx": drawn_office.word("Dear Ottilie"),
    }
    documents = _use_file_tools(alice, *(alice.upload(data, name) for name, data in files.items()))

    decided = _ask_for_refund(alice, "1")
    _decide(alice, decided, "approve")
    _decide(alice, _ask_for_refund(alice, "2", decided), "reject", reason="Too late")
    replies[:] = [[ScriptedCall("look_up", {"order": "3"}), ScriptedCall("export", {})]]
    alice.send("Look it up", thread=decided, clientMessageId="once", pageContext={"tab": "orders"})

    ticket = chat.thread_for(alice.actor, "ticket:7", title="Broken anvil", context={"plan": "gold"})
    alice.send("About my ticket", thread=ticket)
    body_of(alice.post("vercel", {"id": "sdk", "messages": [_VERCEL_MESSAGE]}))

    doubled = alice.send("Say it twice").thread_id
    body_of(alice.try_send(thread=doubled, regenerate=True, model="breaking"))
    assert alice.contents(doubled) == ["Say it twice", "An answer.", "A fragm"]
    remember(doubled=doubled)
    remember(documents=documents, decided=decided, waiting=_ask_for_refund(alice, "4"), ticket=ticket)
    chat.drain()


def read():
    alice = alice_again()
    seen = {
        "usage": asdict(chat.usage_of(alice.actor)),
        "context": chat.get_thread(alice.actor, remembered()["ticket"]).context,
        "vercel": alice.get("vercel/sdk").json(),
        "effects": shop.effects(),
    }
    print(json.dumps(seen, default=str))


def go_on():
    alice, names = alice_again(), remembered()
    effects, spent = shop.effects(), chat.usage_of(alice.actor).input_tokens

    _use_file_tools(alice, thread=names["documents"])
    texts = {file["name"]: file["mediaId"] for file in alice.get("attachments").json()}
    assert b"Dear Ottilie" in body_of(alice.get(f"attachments/{texts['letter.docx']}/content?variant=text"))

    # Neither a repeated send nor a Regenerate runs a stored call again, and the model is given their results.
    length = len(alice.messages(names["decided"]))
    body_of(alice.try_send("Look it up", thread=names["decided"], clientMessageId="once"))
    assert Turn(alice.try_send(thread=names["decided"], regenerate=True)).text == "An answer."
    for words in ("Refunded.", "Too late", "Attached."):
        assert words in str(model.requests[-1].messages), words
    *_, answer = messages = alice.messages(names["decided"])
    assert (len(messages), [file["name"] for file in answer["attachments"]]) == (length, ["orders.csv"])
    assert shop.effects() == effects

    _decide(alice, names["waiting"], "approve")
    assert shop.effects() == [*effects, "refund 4 by alice"]
    assert alice.contents(names["waiting"])[-1] == "An answer."

    # The fragment has become another version of the answer that it followed.
    _, whole = alice.messages(names["doubled"])
    assert (whole["content"], whole["versions"]) == ("An answer.", {"index": 0, "count": 2})
    shown = alice.post(f"threads/{names['doubled']}/versions", {"messageId": whole["id"], "index": 1})
    assert [message["content"] for message in shown.json()["messages"]] == ["Say it twice", "A fragm"]
    body_of(alice.try_send(thread=names["doubled"], regenerate=True))
    assert alice.messages(names["doubled"])[1]["versions"] == {"index": 2, "count": 3}

    assert chat.thread_for(alice.actor, "ticket:7") == names["ticket"]
    assert chat.usage_of(alice.actor).input_tokens > spent
