"""Where compiled code is kept between sweeps."""

import os
from collections.abc import Callable
from pathlib import Path

from kernelscope.journal import replacing


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kernelscope"


def cached(name: str, make: Callable[[], bytes]) -> Path:
    """`name` must hold a digest of all that the content depends on."""
    path = cache_folder() / name
    if not path.exists():
        content = make()
        with replacing(path) as stream:
            stream.write(content)
    return path
