import json
from dataclasses import replace

from tests.support.provider.limits import MB, PDF, Limits, Refusal
from tests.support.provider.request import Message, Part
from tests.support.provider.wires.base import SIGNATURE, Wire, frame

_BAD_IMAGE = "Unable to process input image. Please retry or report in the troubleshooting guide."


def _field(block, camel, snake):
    """The API takes both spellings, and the SDK sends both."""
    return block.get(camel) or block.get(snake)


class Gemini(Wire):
    model_name = "google:gemini-2.5-flash"
    route = "/v1.*/models/(?P<model>[^/:]+):streamGenerateContent"
    limits = Limits(
        types=(
            *("image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"),
            *(PDF, "text/plain", "text/csv"),
            *("audio/wav", "audio/mpeg", "audio/mp4", "audio/aac", "audio/ogg", "audio/flac"),
            *("video/mp4", "video/mpeg", "video/quicktime", "video/webm"),
        ),
        urls=False,
        max_request_bytes=20 * MB,
        max_images=3600,
        max_file_bytes=50 * MB,
        max_pdf_pages=1000,
    )
    wording = {
        "other": "Request contains an invalid argument.",
        "401": "Request had invalid authentication credentials.",
        "429": "Resource has been exhausted (e.g. check quota).",
        "500": "An internal error has occurred.",
        "fetch": "Cannot fetch content from the provided URL.",
        "text_only": "Image input modality is not enabled for this model",
        "request_bytes": "Request payload size exceeds the limit: {limit} bytes.",
        "window": "The input token count ({actual}) exceeds the maximum number of tokens allowed ({limit}).",
        "refused": _BAD_IMAGE,
        "image_invalid": _BAD_IMAGE,
        "image_type": "Unsupported MIME type: {type}",
        "file_type": "Unsupported MIME type: {type}",
        "pdf_pages": "The document contains {actual} pages which exceeds the supported page limit "
        "of {limit}.",
        "pdf_invalid": "The document has no pages.",
        "pdf_encrypted": "The document has no pages.",
        "empty_message": "contents.parts must not be empty.",
    }
    _status_names = {
        401: "UNAUTHENTICATED",
        403: "PERMISSION_DENIED",
        404: "NOT_FOUND",
        429: "RESOURCE_EXHAUSTED",
        500: "INTERNAL",
        503: "UNAVAILABLE",
    }

    def read(self, body):
        system = "\n".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", []))
        return system, [
            Message(
                "assistant" if item["role"] == "model" else item["role"],
                [self._part(block) for block in item.get("parts", [])],
            )
            for item in body["contents"]
        ]

    def tools(self, body):
        declared = (
            _field(tool, "functionDeclarations", "function_declarations") for tool in body.get("tools", [])
        )
        return [function["name"] for functions in declared for function in functions or []]

    def _part(self, block):
        signature = _field(block, "thoughtSignature", "thought_signature")
        if "text" in block:
            return Part("thought" if block.get("thought") else "text", block["text"], signature=signature)
        if call := _field(block, "functionCall", "function_call"):
            name = call["name"]
            return Part(
                "call", json.dumps(call.get("args", {})), name=name, call_id=name, signature=signature
            )
        if result := _field(block, "functionResponse", "function_response"):
            return Part("result", json.dumps(result["response"]), call_id=result["name"])
        inline = _field(block, "inlineData", "inline_data")
        source = inline or _field(block, "fileData", "file_data")
        media_type = _field(source, "mimeType", "mime_type")
        name = _field(source, "displayName", "display_name")
        family = media_type.split("/")[0]
        kind = family if family in ("image", "audio", "video") else "file"
        if inline:
            return Part.from_base64(kind, inline["data"], media_type, name)
        return Part(kind, media_type=media_type, name=name, url=_field(source, "fileUri", "file_uri"))

    def check(self, request):
        if not all(message.parts for message in request.messages):
            raise Refusal("empty_message")

    def error(self, status, message, rule):
        name = self._status_names.get(status, "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name}}, {}

    def reasoning(self, request):
        part = {"text": request.thought, "thought": True}
        return self._frame(request, {"content": {"role": "model", "parts": [part]}})

    def chunk(self, request, text):
        return self._frame(request, {"content": {"role": "model", "parts": [{"text": text}]}})

    def call(self, request, number, call):
        part = {"functionCall": {"name": call.name, "args": call.args}}
        part |= {"thoughtSignature": SIGNATURE} if request.thought and not number else {}
        return self._frame(request, {"content": {"role": "model", "parts": [part]}})

    def closing(self, request):
        usage = {"promptTokenCount": request.input_tokens, "candidatesTokenCount": len(request.sent)}
        usage["totalTokenCount"] = sum(usage.values())
        if request.filtered:
            return frame({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": usage})
        candidate = {
            "content": {"role": "model", "parts": [{"text": ""}]},
            "finishReason": request.ending or "STOP",
        }
        return self._frame(request, candidate, usageMetadata=usage)

    def _frame(self, request, candidate, **fields):
        return frame({"candidates": [candidate], "modelVersion": request.model, "responseId": "1", **fields})


class Vertex(Gemini):
    model_name = "google-cloud:gemini-2.5-flash"
    limits = replace(Gemini.limits, urls=True)
    wording = {
        **Gemini.wording,
        "refused": "Provided image is not valid.",
        "image_invalid": "Provided image is not valid.",
    }
