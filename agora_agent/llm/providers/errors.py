"""What a failed model call means."""

import re

from pydantic_ai import exceptions

from agora_agent.llm.concurrency import Stopped
from agora_agent.llm.providers.chat_model import ChatModel

_NEVER_A_FILES_FAULT = (
    exceptions.ModelAuthenticationError,
    exceptions.ModelNotFoundError,
    exceptions.ModelRateLimitError,
    exceptions.ModelQuotaExceededError,
    exceptions.ModelUnavailableError,
    exceptions.ModelServerError,
)
# A 404 or a 500 is usually no refusal, but OpenRouter, Ollama and llama-server give them for input that the
# model cannot take. Not as part of a model's name or a path, nor in a web server's "File Not Found".
_SPEAKS_OF_INPUT = re.compile(
    r"(?<![\w/.:-])(images?|files?(?! not found)|pdfs?|audio|video|modalit(y|ies)|tools?)(?![\w/-])",
    re.IGNORECASE,
)
# llama.cpp's and LM Studio's words, which pydantic-ai does not know.
_OVERFLOW = re.compile(
    r"exceed_context_size_error|exceeds the available context size|Context size has been exceeded"
)
# As OpenAI and vLLM, Claude, Gemini and llama.cpp state it.
_WINDOW = re.compile(
    r"(?:maximum context length is |tokens > |tokens allowed \(?|available context size \()(\d{3,9})"
)


def errors_in(error: BaseException) -> list[BaseException]:
    """A chain of fallback models raises a group, with an error for each model."""
    if isinstance(error, ExceptionGroup):
        return [each for inner in error.exceptions for each in errors_in(inner)]
    return [error]


def is_refusal(error: BaseException) -> bool:
    """Whether the request may have failed for what it holds, so that a different one could pass."""
    return any(map(_is_refusal, errors_in(error)))


def _is_refusal(error: BaseException) -> bool:
    if isinstance(error, exceptions.ModelHTTPError) and error.status_code in (404, 500):
        return bool(_SPEAKS_OF_INPUT.search(str(error.body)))
    if isinstance(error, _NEVER_A_FILES_FAULT):
        return False
    if isinstance(error, exceptions.ModelHTTPError):
        return error.status_code in (400, 413, 415, 422)
    if type(error) is exceptions.ModelAPIError:
        # OpenAI's Responses API refuses inside the stream, with a code and no status.
        return error.provider_error_code not in (None, "server_error", "rate_limit_exceeded")
    return isinstance(error, exceptions.ModelRequestRejectedError | exceptions.ContentFilterError)


def words_of(body: object) -> str:
    """What the provider said, without the codes, dates and headers that SDKs put around it."""
    if not isinstance(body, dict):
        return str(body or "")
    return " ".join(words_of(body[key]) for key in body if str(key).lower() in ("error", "message", "detail"))


def could_not_send(error: BaseException, has_urls: bool) -> bool:
    """Whether the model's class may have failed on a file: on its type, or on downloading it."""
    # A failed download has no class of its own. `UserError` and `NotImplementedError` are runtime errors.
    suspects = Exception if has_urls else RuntimeError | ValueError
    others = exceptions.AgentRunError | TimeoutError | Stopped
    return any(isinstance(each, suspects) and not isinstance(each, others) for each in errors_in(error))


def hint_for(error: exceptions.ModelAPIError, chat_model: ChatModel) -> str:
    """For the site's developer: the setting that most likely caused this, or `""`."""
    settings, model = chat_model.settings, chat_model.model
    if settings.factory:
        return ""
    status = getattr(error, "status_code", None)
    if status == 401 or isinstance(error, exceptions.ModelAuthenticationError):
        variables = () if settings.api_key else getattr(model.provider, "credential_env_vars", ())
        return "Check the key in " + " or ".join([*variables, f'{settings.path}["API_KEY"]']) + "."
    if isinstance(error, exceptions.ModelConnectionError):
        return f'Check that {model.base_url} can be reached, or correct {settings.path}["BASE_URL"].'
    if status == 404 and chat_model.name.startswith("openai:") and not is_refusal(error):
        return '"openai:" is the Responses API. For a server without it, use "openai-chat:".'
    return ""


def is_overflow(error: BaseException) -> bool:
    return any(
        isinstance(each, exceptions.ModelContextWindowExceededError) or _OVERFLOW.search(str(each))
        for each in errors_in(error)
        if isinstance(each, exceptions.ModelAPIError)
    )


def stated_window(overflow: BaseException) -> int | None:
    """The model's window in its own tokens, if the refusal says."""
    found = _WINDOW.search(str(overflow))
    return int(found[1]) if found else None
