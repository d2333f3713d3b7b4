"""NVIDIA's reader is native code, and may crash."""

import threading
from pathlib import Path

import factories as f
from arena import write

from kernelscope.storage.journal import Journal
from kernelscope.sweep.capture import Profiler
from kernelscope.sweep.planning import make_plan

REPORT = Path(__file__).parents[1] / "fixtures/faults/faults.ncu-rep"


def test_the_crash_is_named_and_the_report_is_kept(monkeypatch):
    write("reader/ncu_report.py", "import os\ndef load_report(path):\n    os.kill(os.getpid(), 11)")
    monkeypatch.syspath_prepend(Path("reader").absolute())
    journal, (result,) = Journal.of("test"), f.workload({"torch": 500.0}).results
    Profiler(make_plan(["gpu=cpu"]).settings.ncu, journal, threading.Event())._keep(REPORT, [result])
    assert "it crashed (Segmentation fault) in load_report" in result.profile_note
    assert (journal.folder / result.profile_note.split()[-1]).read_bytes() == REPORT.read_bytes()
