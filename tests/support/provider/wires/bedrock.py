import itertools
import json
import re
import struct
import zlib

from tests.support.provider.limits import IMAGE_TYPES, MB, PDF, Limits, Refusal
from tests.support.provider.request import Message, Part
from tests.support.provider.wires.anthropic import CLAUDE_WORDING
from tests.support.provider.wires.base import (
    Wire,
    bound_signature,
    check_bound_thinking,
    is_cited,
    last_block,
    result_parts,
    starts_block,
)

_DOCUMENT_TYPES = {"pdf": PDF, "txt": "text/plain", "csv": "text/csv"}
_DOCUMENT_NAME = re.compile(r"(?!.*  )[A-Za-z0-9 ()\[\]-]{1,200}")


def _event(kind, **data):
    """One message of AWS's binary event stream: lengths, checksum, headers, payload, checksum."""
    names = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    string_type = 7
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", string_type, len(value)) + value.encode()
        for name, value in names.items()
    )
    payload = json.dumps(data).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


class Bedrock(Wire):
    model_name = "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0"
    route = "/model/(?P<model>.+)/converse-stream"
    content_type = "application/vnd.amazon.eventstream"
    limits = Limits(
        types=(*IMAGE_TYPES, *_DOCUMENT_TYPES.values(), "video/mp4"),
        urls=False,
        max_request_bytes=20 * MB,
        max_images=20,
        max_image_bytes=3.75 * MB,
        max_image_px=8000,
        mislabelled_image=False,
        max_files=5,
        max_file_bytes=4.5 * MB,
        max_pdf_pages=100,
        encrypted_pdf=False,
        empty_text=False,
    )
    wording = {
        **{rule: f"The model returned the following errors: {text}" for rule, text in CLAUDE_WORDING.items()},
        "other": "Malformed input request: {rule}, please reformat your input and try again.",
        "401": "The security token included in the request is invalid.",
        "429": "Too many requests, please wait before trying again.",
        "500": "The system encountered an unexpected error during processing. Try your request again.",
        "text_only": "This model doesn't support the image content block that you provided. "
        "Update the content block and try again.",
        "request_bytes": "Input is too long for requested model.",
        "file_count": "You can't include more than {limit} documents in a request.",
        "file_bytes": "The maximum document size is 4.5 MB. Reduce the size of your document and retry "
        "your request.",
        "empty_text": "The text field in the ContentBlock object at messages.{m}.content.{p} is blank. "
        "Add text to the text field, and try again.",
        "empty_message": "The content field in the Message object at messages.{m} is empty. "
        "Add a ContentBlock object to the content field and try again.",
        "document_name": "The document file name can only contain alphanumeric characters, whitespace "
        "characters, hyphens, parentheses, and square brackets. The name can't contain more than one "
        "consecutive whitespace character.",
        "duplicate_names": "Messages can't contain duplicate document names. Rename the document and "
        "retry your request.",
        "document_alone": "A text block must be included when using documents. Add a text block and retry "
        "your request.",
        "no_tools": "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
        "first_role": "A conversation must start with a user message. Try again with a conversation that "
        "starts with a user message.",
        "roles": "A conversation must alternate between user and assistant roles. Make sure the "
        "conversation alternates between user and assistant roles and try again.",
    }
    _exceptions = {
        401: "UnrecognizedClientException",
        403: "AccessDeniedException",
        404: "ResourceNotFoundException",
        429: "ThrottlingException",
        500: "InternalServerException",
        503: "ServiceUnavailableException",
    }

    def read(self, body):
        system = "\n".join(block["text"] for block in body.get("system", []) if "text" in block)
        return system, [
            Message(item["role"], [part for block in item["content"] for part in self._parts(block)])
            for item in body["messages"]
        ]

    def tools(self, body):
        return [
            tool["toolSpec"]["name"]
            for tool in body.get("toolConfig", {}).get("tools", [])
            if "toolSpec" in tool
        ]

    def _parts(self, block):
        match block:
            case {"cachePoint": _}:
                return []
            case {"reasoningContent": {"reasoningText": thought}}:
                return [Part("thought", thought["text"], signature=thought.get("signature"))]
            case {"toolUse": use}:
                return [Part("call", json.dumps(use["input"]), name=use["name"], call_id=use["toolUseId"])]
            case {"toolResult": result}:
                return result_parts(map(self._part, result["content"]), result["toolUseId"])
        return [self._part(block)]

    def _part(self, block):
        [(kind, value)] = block.items()
        if kind in ("text", "json"):
            return Part("text", value if kind == "text" else json.dumps(value))
        encoded, extension = value["source"]["bytes"], value["format"]
        if kind == "document":
            part = Part.from_base64("file", encoded, _DOCUMENT_TYPES.get(extension, extension), value["name"])
            part.is_citable = bool(value.get("citations", {}).get("enabled"))
            return part
        return Part.from_base64(kind, encoded, f"{kind}/{extension}")

    def check(self, request):
        check_bound_thinking(request)
        roles = [message.role for message in request.messages]
        names = [part.name for part in request.files]
        if roles[:1] != ["user"]:
            raise Refusal("first_role")
        if any(first == second for first, second in itertools.pairwise(roles)):
            raise Refusal("roles")
        if request.calls and not request.tools:
            raise Refusal("no_tools")
        if not all(map(_DOCUMENT_NAME.fullmatch, names)):
            raise Refusal("document_name")
        if len(set(names)) < len(names):
            raise Refusal("duplicate_names")
        for index, message in enumerate(request.messages):
            if not message.parts:
                raise Refusal("empty_message", m=index)
            if message.files and not message.text:
                raise Refusal("document_alone")

    def error(self, status, message, rule):
        return {"message": message}, {"x-amzn-errortype": self._exceptions.get(status, "ValidationException")}

    def opening(self, request):
        return _event("messageStart", role="assistant")

    def reasoning(self, request):
        return b"".join(
            _event("contentBlockDelta", contentBlockIndex=0, delta={"reasoningContent": content})
            for content in ({"text": request.thought}, {"signature": bound_signature(request)})
        ) + _event("contentBlockStop", contentBlockIndex=0)

    def call(self, request, number, call):
        place = {"contentBlockIndex": 2 + last_block(request) + number}
        use = {"toolUseId": f"tooluse_{number}", "name": call.name}
        return (
            _event("contentBlockStart", start={"toolUse": use}, **place)
            + _event("contentBlockDelta", delta={"toolUse": {"input": json.dumps(call.args)}}, **place)
            + _event("contentBlockStop", **place)
        )

    def chunk(self, request, text):
        starts, index = starts_block(request, text), last_block(request)
        events = _event("contentBlockStop", contentBlockIndex=index - 1) if starts and request.sent else b""
        events += _event("contentBlockDelta", contentBlockIndex=index, delta={"text": text})
        if is_cited(request, text):
            page = {"documentIndex": text.document, "start": text.page, "end": text.page + 1}
            citation = {
                "title": request.files[text.document].name,
                "sourceContent": [{"text": text.quote}],
                "location": {"documentPage": page},
            }
            events += _event("contentBlockDelta", contentBlockIndex=index, delta={"citation": citation})
        return events

    def closing(self, request):
        usage = {"inputTokens": request.input_tokens, "outputTokens": len(request.sent)}
        usage["totalTokens"] = sum(usage.values())
        reason = "content_filtered" if request.filtered else "tool_use" if request.made_calls else "end_turn"
        return (
            _event("contentBlockStop", contentBlockIndex=last_block(request))
            + _event("messageStop", stopReason=request.ending or reason)
            + _event("metadata", usage=usage, metrics={"latencyMs": 1})
        )
