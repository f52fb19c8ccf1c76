"""Tells a fault of the machine, such as a full disk, from a fault of the file."""

import errno
import os

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE)
_ERRNOS = (*_NO_ROOM, errno.EROFS, errno.ENFILE, errno.EIO, errno.EACCES)
_SQLITE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")


def raise_if_machine_fault(error: BaseException | None) -> None:
    """Call before blaming a file for `error`. Raises `OSError`, however a library wrapped the fault."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if str(getattr(error, "sqlite_errorname", "")).startswith(_SQLITE):
            raise OSError(errno.EIO, str(error))
        # Libraries in C++ and Rust pass on only the system's words.
        named = next((number for number in _NO_ROOM if os.strerror(number) in str(error)), None)
        if (number := named or getattr(error, "errno", 0)) in _ERRNOS:
            raise OSError(number, os.strerror(number))
        error = error.__cause__ or error.__context__
