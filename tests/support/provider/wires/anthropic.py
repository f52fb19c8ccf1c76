import json
from uuid import uuid4

from tests.support.provider.limits import IMAGE_TYPES, MB, PDF, Limits, Refusal
from tests.support.provider.request import Message, Part
from tests.support.provider.wires.base import (
    SIGNATURE,
    STALE_THINKING,
    Wire,
    blocks,
    is_cited,
    last_block,
    result_parts,
    starts_block,
    typed_frame,
)

_IMAGE = "messages.{m}.content.{p}.image.source.base64"
_PDF = "messages.{m}.content.{p}.pdf.source.base64.data"
_TOO_WIDE = f"{_IMAGE}.data: At least one of the image dimensions exceed max allowed size"

# Claude says the same on Bedrock.
CLAUDE_WORDING = {
    "window": "prompt is too long: {actual} tokens > {limit} maximum",
    "stale_thinking": STALE_THINKING,
    "refused": "Could not process image",
    "image_invalid": "Could not process image",
    "image_mislabelled": _IMAGE + ".data: Image does not match the provided media type {type}",
    "image_bytes": _IMAGE + ": image exceeds {mb} MB maximum: {actual} bytes > {limit} bytes",
    "image_px": _TOO_WIDE + ": {limit} pixels",
    "many_images_px": _TOO_WIDE + " for many-image requests: {limit} pixels",
    "image_count": "too many images and documents: {actual} + 0 > {limit}",
    "pdf_pages": _PDF + ": A maximum of {limit} PDF pages may be provided.",
    "pdf_encrypted": _PDF + ": The PDF specified is password protected.",
    "pdf_invalid": _PDF + ": The PDF specified was not valid.",
}


class Anthropic(Wire):
    model_name = "anthropic:claude-sonnet-4-5"
    route = "/v1/messages"
    ping = typed_frame("ping")
    limits = Limits(
        types=(*IMAGE_TYPES, PDF, "text/plain"),
        max_request_bytes=32 * MB,
        max_images=100,
        max_image_bytes=10 * MB * 3 / 4,
        max_image_px=8000,
        many_images=20,
        many_images_px=2000,
        mislabelled_image=False,
        max_pdf_pages=100,
        encrypted_pdf=False,
        empty_text=False,
    )
    wording = {
        **CLAUDE_WORDING,
        "other": "Invalid request: {rule}",
        "401": "invalid x-api-key",
        "429": "This request would exceed your account's rate limit. Please try again later.",
        "500": "Internal server error",
        "529": "Overloaded",
        "fetch": "Unable to download the file. Please verify the URL and try again.",
        "text_only": "This model does not support image input.",
        "request_bytes": "Request exceeds the maximum size",
        "empty_text": "messages: text content blocks must be non-empty",
        "empty_message": "messages.{m}: all messages must have non-empty content except for the optional "
        "final assistant message",
        "image_type": _IMAGE
        + ".media_type: Input should be 'image/jpeg', 'image/png', 'image/gif' or 'image/webp'",
        "file_type": "messages.{m}.content.{p}.document.source.base64.media_type: "
        "Input should be 'application/pdf'",
    }
    statuses = {"request_bytes": 413}
    _error_types = {
        401: "authentication_error",
        403: "permission_error",
        404: "not_found_error",
        413: "request_too_large",
        429: "rate_limit_error",
        529: "overloaded_error",
    }

    def read(self, body):
        system = "\n".join(block["text"] for block in blocks(body.get("system")))
        return system, [
            Message(item["role"], [part for block in blocks(item["content"]) for part in self._parts(block)])
            for item in body["messages"]
        ]

    def tools(self, body):
        return [tool["name"] for tool in body.get("tools", [])]

    def _parts(self, block):
        match block["type"]:
            case "thinking":
                return [Part("thought", block["thinking"], signature=block["signature"])]
            case "tool_use":
                return [Part("call", json.dumps(block["input"]), name=block["name"], call_id=block["id"])]
            case "tool_result":
                return result_parts(map(self._part, blocks(block.get("content"))), block["tool_use_id"])
        part = self._part(block)
        part.is_citable = block["type"] == "document" and bool(block.get("citations", {}).get("enabled"))
        return [part]

    def _part(self, block):
        if block["type"] == "text":
            return Part("text", block["text"])
        kind = {"image": "image", "document": "file"}[block["type"]]
        source, name = block["source"], block.get("title")
        if source["type"] == "url":
            return Part(kind, name=name, url=source["url"])
        if source["type"] == "text":
            return Part(kind, media_type=source["media_type"], name=name, data=source["data"].encode())
        return Part.from_base64(kind, source["data"], source["media_type"], name)

    def check(self, request):
        for index, message in enumerate(request.messages):
            if not message.parts:
                raise Refusal("empty_message", m=index)

    def error(self, status, message, rule):
        kind = self._error_types.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_1"}, {}

    def opening(self, request):
        message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": request.model}
        usage = {"input_tokens": request.input_tokens, "output_tokens": 0}
        return typed_frame("message_start", message={**message, "content": [], "usage": usage})

    def reasoning(self, request):
        block = {"type": "thinking", "thinking": "", "signature": ""}
        delta = {"type": "thinking_delta", "thinking": request.thought}
        return (
            typed_frame("content_block_start", index=0, content_block=block)
            + typed_frame("content_block_delta", index=0, delta=delta)
            + typed_frame(
                "content_block_delta", index=0, delta={"type": "signature_delta", "signature": SIGNATURE}
            )
            + typed_frame("content_block_stop", index=0)
        )

    def chunk(self, request, text):
        frames, starts, index = b"", starts_block(request, text), last_block(request)
        if starts:
            frames += typed_frame("content_block_stop", index=index - 1) if request.sent else b""
            frames += typed_frame(
                "content_block_start", index=index, content_block={"type": "text", "text": ""}
            )
        if is_cited(request, text):
            citation = {
                "type": "page_location",
                "cited_text": text.quote,
                "document_index": text.document,
                "document_title": request.files[text.document].name,
                "start_page_number": text.page,
                "end_page_number": text.page + 1,
            }
            delta = {"type": "citations_delta", "citation": citation}
            frames += typed_frame("content_block_delta", index=index, delta=delta)
        delta = {"type": "text_delta", "text": text}
        return frames + typed_frame("content_block_delta", index=index, delta=delta)

    def call(self, request, number, call):
        index = bool(request.thought) + request.text_blocks + number
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.args)}
        return (
            typed_frame("content_block_start", index=index, content_block=block)
            + typed_frame("content_block_delta", index=index, delta=delta)
            + typed_frame("content_block_stop", index=index)
        )

    def closing(self, request):
        reason = "refusal" if request.filtered else "tool_use" if request.made_calls else "end_turn"
        delta = {"stop_reason": request.ending or reason, "stop_sequence": None}
        return (
            (typed_frame("content_block_stop", index=last_block(request)) if request.sent else b"")
            + typed_frame("message_delta", delta=delta, usage={"output_tokens": len(request.sent)})
            + typed_frame("message_stop")
        )
