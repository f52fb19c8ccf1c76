from agora_agent._internal.logs import logger

SIGNED = "https://bucket.example/a.png?X-Amz-Signature=secret"


def test_an_error_is_logged_without_its_signature_or_its_chain(caplog):
    try:
        raise ValueError(f"Could not fetch {SIGNED}") from OSError(SIGNED)
    except ValueError as error:
        logger.warning("It failed: %s", error)
        logger.exception("Run %s failed: %s", 7, error)

    plain, with_stack = caplog.messages
    assert plain == "It failed: ValueError: Could not fetch https://bucket.example/a.png"
    assert with_stack.startswith("Run 7 failed: ValueError: Could not fetch https://bucket.example/a.png\n")
    assert __file__ in with_stack
    assert "secret" not in caplog.text
