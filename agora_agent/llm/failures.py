"""What a failed model call means. Slow to import."""

import re
from traceback import walk_tb

from pydantic_ai import exceptions

from agora_agent.llm.loop import Stopped
from agora_agent.llm.targets import ChatModel

_NEVER_A_FILES_FAULT = (
    exceptions.ModelAuthenticationError,
    exceptions.ModelNotFoundError,
    exceptions.ModelRateLimitError,
    exceptions.ModelQuotaExceededError,
    exceptions.ModelUnavailableError,
    exceptions.ModelServerError,
)
# Statuses that are a refusal only by their words: OpenRouter's 404 and llama-server's 500.
_REFUSAL_BY_STATUS = {
    # Not as part of a model's name or a path, nor in a web server's "File Not Found".
    404: re.compile(
        r"(?<![\w/.:-])(images?|files?(?! not found)|pdfs?|audio|video|modalit(y|ies))(?![\w/-])",
        re.IGNORECASE,
    ),
    500: re.compile(
        r"(image|audio|video)s?( inputs?)? (is|are) (not |un)supported|(not|n't) support (image|audio|video)",
        re.IGNORECASE,
    ),
}
# A 404 or a 500 is usually no refusal, but OpenRouter, Ollama and llama-server give them for input that the
# model cannot take. Not as part of a model's name or a path, nor in a web server's "File Not Found".
_SPEAKS_OF_INPUT = re.compile(
    r"(?<![\w/.:-])(images?|files?(?! not found)|pdfs?|audio|video|modalit(y|ies)|tools?)(?![\w/-])",
    re.IGNORECASE,
)
# OpenAI's Responses API fails inside the stream, with a code and no status.
_REFUSAL_CODE = re.compile(r"image|invalid_prompt|_policy")
# pydantic-ai's own words for a type that it cannot put on this wire.
_UNMAPPED_TYPE = re.compile(r"Unsupported (binary )?content type|Unknown (document )?media type")


def refusal_in(error: BaseException) -> str | None:
    """The provider's words, if it refused the request for what it holds. None for any other failure."""
    if isinstance(error, ExceptionGroup):
        # From a chain of fallback models, each of which failed.
        return next(filter(None, map(refusal_in, error.exceptions)), None)
    if _is_from_a_download(error):
        return f"A URL could not be fetched: {error}"
    if isinstance(error, exceptions.ModelHTTPError) and error.status_code in _REFUSAL_BY_STATUS:
        return str(error.body) if _REFUSAL_BY_STATUS[error.status_code].search(str(error.body)) else None
    if isinstance(error, _NEVER_A_FILES_FAULT):
        return None
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        return f"past the context window: {error.body or error}"
    if isinstance(error, exceptions.ModelHTTPError):
        words = f"{'request too large: ' if error.status_code == 413 else ''}{error.body}"
        return words if error.status_code in (400, 413, 415, 422) else None
    if isinstance(error, exceptions.ModelAPIError) and _REFUSAL_CODE.search(error.provider_error_code or ""):
        return str(error)
    # pydantic-ai raises the last two itself, for a type that it cannot put on this wire.
    refusals = (exceptions.ModelRequestRejectedError, exceptions.ContentFilterError, exceptions.UserError)
    is_refusal = isinstance(error, (*refusals, NotImplementedError)) or _UNMAPPED_TYPE.match(str(error))
    return str(error) if is_refusal else None


def _is_from_a_download(error: BaseException) -> bool:
    """Some model classes fetch URLs in this process. Their errors have no class of their own."""
    frames = (
        frame for raised in (error, error.__cause__) if raised for frame, _ in walk_tb(raised.__traceback__)
    )
    return any(frame.f_code.co_name == "download_item" for frame in frames)


def is_refusal(error: BaseException) -> bool:
    """Whether the request may have failed for what it holds, so that a different one could pass."""
    if isinstance(error, ExceptionGroup):
        # From a chain of fallback models, each of which failed.
        return any(map(is_refusal, error.exceptions))
    if isinstance(error, exceptions.ModelHTTPError) and error.status_code in (404, 500):
        return bool(_SPEAKS_OF_INPUT.search(str(error.body)))
    if isinstance(error, _NEVER_A_FILES_FAULT):
        return False
    if isinstance(error, exceptions.ModelHTTPError):
        return error.status_code in (400, 413, 415, 422)
    if type(error) is exceptions.ModelAPIError:
        # OpenAI's Responses API refuses inside the stream, with a code and no status.
        return bool(error.provider_error_code)
    return isinstance(error, exceptions.ModelRequestRejectedError | exceptions.ContentFilterError)


def is_local(error: BaseException) -> bool:
    """Raised by the model's class, as for a type that it cannot send or a URL that it could not download."""
    if isinstance(error, ExceptionGroup):
        return any(map(is_local, error.exceptions))
    return not isinstance(error, exceptions.AgentRunError | TimeoutError | Stopped)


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
    if status == 404 and chat_model.name.startswith("openai:") and not refusal_in(error):
        return '"openai:" is the Responses API. For a server without it, use "openai-chat:".'
    return ""
