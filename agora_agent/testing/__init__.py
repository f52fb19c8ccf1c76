"""For a host's tests: a model that follows a script, and the tests that every store must pass."""

from agora_agent.llm.scripted import ScriptedCall, ScriptedFile, ScriptedModel, ScriptedRequest
from agora_agent.testing.store_contract import StoreContract

__all__ = ["ScriptedCall", "ScriptedFile", "ScriptedModel", "ScriptedRequest", "StoreContract"]
