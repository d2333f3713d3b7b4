"""Gives a user's file the surroundings that it has in a sweep."""

import atexit
import shutil
import sys
import tempfile
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any


def unpack(files: dict[str, str], folder: str = ".") -> Path:
    """Writes the files out, and lets those in `folder` be imported."""
    root = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, root)
    (root / folder).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    sys.path.insert(0, str(root / folder))
    return root / folder


def import_file(file: Path) -> ModuleType:
    spec = spec_from_loader("problem", SourceFileLoader("problem", str(file)))  # for PROBLEM.PY too
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def skip_autotuning(names: dict[str, Any]) -> None:
    """Triton's interpreter has no times to choose by."""
    for value in names.values():
        if type(value).__name__ == "Autotuner":
            value.configs = value.configs[:1]
