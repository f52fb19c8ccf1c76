from tests.llm.conftest import bucket, use, wire  # noqa: F401
