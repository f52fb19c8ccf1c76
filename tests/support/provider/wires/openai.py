import json

from tests.support.provider.limits import IMAGE_TYPES, MB, PDF, Limits
from tests.support.provider.request import Message, Part
from tests.support.provider.wires.base import (
    SIGNATURE,
    STALE_THINKING,
    Wire,
    blocks,
    bound_signature,
    check_bound_thinking,
    frame,
    result_parts,
    typed_frame,
)

_CREATED = 1_700_000_000
_UNSUPPORTED_IMAGE = (
    "You uploaded an unsupported image. Please make sure your image has of one the following formats: "
    "['png', 'jpeg', 'gif', 'webp']."
)
_BAD_FILE = "The file you uploaded is badly formatted or corrupted. Please fix the file and try again."


def _limits(*types):
    return Limits(
        types=(*IMAGE_TYPES, PDF, *types),
        max_request_bytes=512 * MB,
        max_images=1500,
        animated_gif=False,
        max_total_file_bytes=50 * MB,
    )


def _call(function, call_id):
    return Part("call", function["arguments"], name=function["name"], call_id=call_id)


class _OpenAI(Wire):
    base_path = "/v1"
    messages_key: str
    wording = {
        "other": "Invalid request: {rule}.",
        "401": "Incorrect API key provided.",
        "429": "Rate limit reached for requests.",
        "500": "The server had an error while processing your request. Sorry about that!",
        "fetch": "Error while downloading {url}.",
        "window": "This model's maximum context length is {limit} tokens. However, your messages resulted in "
        "{actual} tokens. Please reduce the length of the messages.",
        "text_only": "Invalid content type. image_url is only supported by certain models.",
        "refused": _UNSUPPORTED_IMAGE,
        "image_type": _UNSUPPORTED_IMAGE,
        "image_invalid": _UNSUPPORTED_IMAGE,
        "image_count": "Exceeded maximum number of images ({limit}) allowed in the request.",
        "file_type": "Invalid file data: unsupported MIME type '{type}'.",
        "total_file_bytes": "The total size of all files exceeds the limit of {limit} bytes.",
        "pdf_invalid": _BAD_FILE,
        "pdf_encrypted": _BAD_FILE,
    }
    statuses = {"request_bytes": 413}
    _codes = {
        "401": "invalid_api_key",
        "429": "rate_limit_exceeded",
        "window": "context_length_exceeded",
        "fetch": "invalid_image_url",
        "image_type": "invalid_image_format",
        "image_invalid": "invalid_image_format",
    }

    def read(self, body):
        system, messages = [body.get("instructions")], []
        for item in body[self.messages_key]:
            message = self._message(item)
            if message.role in ("system", "developer"):
                system.append(message.text)
            else:
                messages.append(message)
        return "\n".join(filter(None, system)), messages

    def tools(self, body):
        return [tool.get("function", tool).get("name") for tool in body.get("tools", [])]

    def _message(self, item):
        match item.get("type", "message"), item.get("role"):
            case "reasoning", _:
                return Message("assistant", [Part("thought", signature=item.get("encrypted_content"))])
            case "function_call", _:
                return Message("assistant", [_call(item, item["call_id"])])
            case "function_call_output", _:
                return self._result(item["output"], item["call_id"])
            case _, "tool":
                return self._result(item["content"], item["tool_call_id"])
        calls = [_call(call["function"], call["id"]) for call in item.get("tool_calls", [])]
        return Message(item["role"], [*map(self._part, blocks(item.get("content"))), *calls])

    def _result(self, content, call_id):
        return Message("user", result_parts(map(self._part, blocks(content)), call_id))

    def _part(self, block):
        match block["type"]:
            case "text" | "input_text" | "output_text":
                return Part("text", block["text"])
            case "image_url":
                return Part.from_url("image", block["image_url"]["url"])
            case "input_image":
                return Part.from_url("image", block["image_url"])
            case "file":
                return Part.from_url("file", block["file"]["file_data"], block["file"].get("filename"))
            case "input_file":
                url = block.get("file_url") or block["file_data"]
                return Part.from_url("file", url, block.get("filename"))
            case "input_audio":
                audio = block["input_audio"]
                media_type = {"wav": "audio/wav", "mp3": "audio/mpeg"}[audio["format"]]
                return Part.from_base64("audio", audio["data"], media_type)
        raise ValueError(f"Unknown content type {block['type']}")

    def error(self, status, message, rule):
        kind = "server_error" if status >= 500 else "requests" if status == 429 else "invalid_request_error"
        kind = "exceed_context_size_error" if rule == "llama.cpp" else kind
        return {"error": {"message": message, "type": kind, "param": None, "code": self._codes.get(rule)}}, {}


class OpenAIChat(_OpenAI):
    model_name = "openai-chat:gpt-4o"
    route = "/chat/completions"
    messages_key = "messages"
    limits = _limits("audio/wav", "audio/mpeg")

    def opening(self, request):
        return self._delta(request, {"role": "assistant", "content": ""})

    def reasoning(self, request):
        return self._delta(request, {"reasoning": request.thought})

    def chunk(self, request, text):
        return self._delta(request, {"content": text})

    def call(self, request, number, call):
        head = {"index": number, "id": f"call_{number}", "type": "function", "function": {"name": call.name}}
        rest = {"index": number, "function": {"arguments": json.dumps(call.args)}}
        return self._delta(request, {"tool_calls": [head]}) + self._delta(request, {"tool_calls": [rest]})

    def closing(self, request):
        usage = {"prompt_tokens": request.input_tokens, "completion_tokens": len(request.sent)}
        usage["total_tokens"] = sum(usage.values())
        last = self._frame(request, choices=[], usage=usage)
        reason = "content_filter" if request.filtered else "tool_calls" if request.made_calls else "stop"
        return self._delta(request, {}, request.ending or reason) + last + b"data: [DONE]\n\n"

    def _delta(self, request, delta, finish_reason=None):
        return self._frame(request, choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _frame(self, request, **fields):
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": _CREATED}
        return frame({**head, "model": request.model, **fields})


class OpenRouter(OpenAIChat):
    """Claude behind it, whose refusals it passes on inside its own."""

    model_name = "openrouter:anthropic/claude-sonnet-4.5"
    wording = OpenAIChat.wording | {"stale_thinking": STALE_THINKING}

    def _message(self, item):
        message = super()._message(item)
        for thought in item.get("reasoning_details", []):
            message.parts.insert(0, Part("thought", thought["text"], signature=thought["signature"]))
        return message

    def check(self, request):
        check_bound_thinking(request)

    def error(self, status, message, rule):
        raw = json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": message}})
        return {"error": {"message": "Provider returned error", "code": status, "metadata": {"raw": raw}}}, {}

    def opening(self, request):
        return b""

    def reasoning(self, request):
        thought = {"type": "reasoning.text", "text": request.thought, "signature": bound_signature(request)}
        return self._delta(request, {"reasoning_details": [thought | {"format": "anthropic-claude-v1"}]})


class Ollama(OpenAIChat):
    model_name = "ollama:qwen3-vl"
    limits = Limits(types=("image/png", "image/jpeg", "image/webp"), urls=False)
    wording = {
        "other": "invalid message format",
        "fetch": "image URLs are not currently supported, please use base64 encoded data instead",
        "text_only": "this model is missing data required for image input",
        "refused": "invalid image input",
        "image_type": "invalid image input",
        "image_invalid": "invalid image input",
    }
    _codes = {}


class OpenAIResponses(_OpenAI):
    model_name = "openai:gpt-5"
    route = "/responses"
    messages_key = "input"
    limits = _limits("text/plain", "text/csv")
    _place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}

    def opening(self, request):
        item = self._item("in_progress", [])
        return (
            typed_frame("response.created", sequence_number=0, response=self._response(request))
            + typed_frame("response.output_item.added", sequence_number=1, output_index=0, item=item)
            + typed_frame(
                "response.content_part.added", sequence_number=2, part=self._text(""), **self._place
            )
        )

    def reasoning(self, request):
        place = {"item_id": "rs_1", "output_index": 1, "summary_index": 0, "sequence_number": 2}
        item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
        done = typed_frame("response.output_item.done", sequence_number=2, output_index=1, item=item)
        return typed_frame("response.reasoning_summary_text.delta", delta=request.thought, **place) + done

    def call(self, request, number, call):
        item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "name": call.name}
        place, arguments = {"output_index": 2 + number, "sequence_number": 2}, json.dumps(call.args)
        return (
            typed_frame("response.output_item.added", item=item | {"arguments": ""}, **place)
            + typed_frame(
                "response.function_call_arguments.delta", item_id=item["id"], delta=arguments, **place
            )
            + typed_frame("response.output_item.done", item=item | {"arguments": arguments}, **place)
        )

    def chunk(self, request, text):
        fields = {"sequence_number": 3 + len(request.sent), "logprobs": [], **self._place}
        return typed_frame("response.output_text.delta", delta=text, **fields)

    def closing(self, request):
        text = "".join(request.sent)
        item = self._item("completed", [self._text(text)])
        usage = {
            "input_tokens": request.input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": len(request.sent),
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": request.input_tokens + len(request.sent),
        }
        response = self._response(request) | {"status": "completed", "output": [item], "usage": usage}
        if reason := "content_filter" if request.filtered else request.ending:
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        events = {
            "response.output_text.done": {"text": text, "logprobs": [], **self._place},
            "response.content_part.done": {"part": self._text(text), **self._place},
            "response.output_item.done": {"output_index": 0, "item": item},
            f"response.{response['status']}": {"response": response},
        }
        return b"".join(
            typed_frame(kind, sequence_number=number, **fields)
            for number, (kind, fields) in enumerate(events.items(), 3 + len(request.sent))
        )

    def _text(self, text):
        return {"type": "output_text", "text": text, "annotations": []}

    def _item(self, status, content):
        return {"id": "msg_1", "type": "message", "role": "assistant", "status": status, "content": content}

    def _response(self, request):
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": _CREATED,
            "model": request.model,
            "status": "in_progress",
            "output": [],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }
