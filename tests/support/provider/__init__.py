"""A model provider on loopback that the real SDKs talk to. It records requests and enforces limits.

    with Provider() as provider:
        provider.reply = "A red square."
        settings.AGORA_AGENT = {"MODEL": provider.model("anthropic")}
        ...
        assert provider.last.images[0].data == png

`Script` lists the ways to make it answer or fail, and `Request` what it records. `ProviderProcess`, or
`python -m tests.support.provider --port N`, runs it in a process of its own.
"""

from tests.support.provider.request import Call, Cited, Message, Part, Request
from tests.support.provider.running import AWS_ENVIRONMENT, Provider, ProviderProcess
from tests.support.provider.wires import WIRES

__all__ = [
    "AWS_ENVIRONMENT",
    "WIRES",
    "Call",
    "Cited",
    "Message",
    "Part",
    "Provider",
    "ProviderProcess",
    "Request",
]
