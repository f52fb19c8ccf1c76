"""The app's logger. An exception is safe to give it: providers and storages repeat signed URLs in theirs."""

import traceback
from logging import LogRecord, getLogger

from agora_agent._internal.redaction import describe

logger = getLogger("agora_agent")


def _redact_errors(record: LogRecord) -> bool:
    if isinstance(record.args, tuple):
        arguments = [describe(each) if isinstance(each, BaseException) else each for each in record.args]
        if record.exc_info:
            # Only the stack, since a handler would print the messages of the whole chain as they are.
            arguments.append("".join(traceback.format_tb(record.exc_info[2])))
            record.msg, record.exc_info = f"{record.msg}\n%s", None
        record.args = tuple(arguments)
    return True


logger.addFilter(_redact_errors)
