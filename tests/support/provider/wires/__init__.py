from tests.support.provider.wires.anthropic import Anthropic
from tests.support.provider.wires.bedrock import Bedrock
from tests.support.provider.wires.google import Gemini, Vertex
from tests.support.provider.wires.openai import Ollama, OpenAIChat, OpenAIResponses, OpenRouter

WIRES = {
    "openai-chat": OpenAIChat(),
    "openai": OpenAIResponses(),
    "anthropic": Anthropic(),
    "google": Gemini(),
    "vertex": Vertex(),
    "bedrock": Bedrock(),
    "ollama": Ollama(),
}
# With those that differ too little from one above for every test to be run on them.
ALL_WIRES = WIRES | {"openrouter": OpenRouter()}
