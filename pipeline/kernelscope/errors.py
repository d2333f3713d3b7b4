"""The errors that kernelscope expects, and reports without a traceback."""

import errno
import os
import re
from bdb import BdbQuit

BAD_USAGE = 2  # the exit status

# A flag, which the gate raises and the scores read.
WEAK = "the reference's output barely moves with its input, so a constant would pass"


class UsageError(Exception):
    """Bad usage or an unreadable file: exit status 2."""


class Unsupported(Exception):
    """A kernel cannot run on this device, dtype or shape. That is no failure."""


class BadKernelFile(Exception):
    """A user's file is not in a form that kernelscope takes. The message starts with its file and line."""


class WrongResult(Exception):
    """A kernel failed the gate. The message says where, and by how much."""


class RecordsLost(RuntimeError):
    """The tracer missed some of what the device did. No kernel is to blame."""


class NoRecords(RecordsLost):
    """It saw nothing at all, as CUPTI may under WSL2."""


def raise_if_interrupted(error: BaseException) -> None:
    """Triton's interpreter wraps Ctrl-C, and a debugger's quit, in an error of its own."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, KeyboardInterrupt | BdbQuit):
            raise KeyboardInterrupt from None
        cause = cause.__cause__


def first_line(message: object) -> str:
    """One that ends in a colon only announces the cause, and is joined with the next."""
    return re.sub(r":[ \t]*\n\s*", ": ", str(message).strip()).partition("\n")[0]


def is_disk_full(error: BaseException) -> bool:
    """Compilers and their wrappers pass this on as text, and not as an OSError."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
