"""The model layer, and the only importer of pydantic-ai. That takes seconds, so it waits for first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agora_agent.llm.user_content import openai_content, pydantic_ai_content

__all__ = ["openai_content", "pydantic_ai_content"]


def __getattr__(name: str) -> Any:
    # On use, so that a settings module can import the scripted model before Django's apps are loaded.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from agora_agent.llm import user_content

    return getattr(user_content, name)
