"""The errors that kernelscope expects, and reports without a traceback."""


class UsageError(Exception):
    """Bad usage or an unreadable file: exit status 2."""


class Unsupported(Exception):
    """A kernel cannot run on this device, dtype or shape. That is no failure."""


class WrongResult(Exception):
    """A kernel failed the gate. The message says where, and by how much."""
