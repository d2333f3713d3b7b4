"""`sanitizer=TOOL`: each kernel runs again under compute-sanitizer, and fails if that finds anything."""

import re
import threading

from kernelscope.devices.discovery import Gpu
from kernelscope.errors import UsageError
from kernelscope.ncu.tools import INSTALL, find_tool
from kernelscope.records import Result
from kernelscope.storage.journal import Journal
from kernelscope.sweep.tasks import Task
from kernelscope.sweep.workers.supervisor import Worker, WorkerLost

# Without it, PyTorch's pool hides an access that strays from one tensor into the next.
ENVIRONMENT = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
FINDING = re.compile(r"^=========\s+(?!COMPUTE-SANITIZER)(\S.*)", re.MULTILINE)
FINDINGS_STATUS = 86


def sanitizer_command(tool: str) -> list[str]:
    if not (program := find_tool("compute-sanitizer")):
        raise UsageError(f"sanitizer={tool} needs compute-sanitizer; {INSTALL['compute-sanitizer']}")
    # PyTorch and the bindings probe for driver functions, and each miss would count as an error.
    options = ["--report-api-errors=no", "--show-backtrace=device", "--print-limit=10"]
    options += ["--padding=4096"] * (tool == "memcheck")  # or the next tensor may begin where this one ends
    # It objects to cuDNN's attention, which makes attention_backward's inputs.
    options += ["--kernel-name-exclude", "kns=cudnn_generated"] * (tool == "racecheck")
    return [program, f"--tool={tool}", f"--error-exitcode={FINDINGS_STATUS}", *options]


def sanitize(
    tool: str, gpu: Gpu, stop: threading.Event, journal: Journal, task: Task, result: Result
) -> None:
    """`task` holds this one case. A process for each leaves no doubt whose a finding is."""
    worker = Worker(gpu, stop, sanitizer_command(tool), ENVIRONMENT)
    try:
        worker.run("kernelscope.sweep.workers.jobs:exercise", task)
        trouble = next((dropped.reason for dropped in worker.settled.values()), None)
        if status := worker.finish(task.rules.timeout_s):
            trouble = trouble or f"it ended with status {status}"
    except WorkerLost as lost:
        trouble = str(lost)
    finally:
        worker.close()
    if trouble is None:
        result.checks.append(f"compute-sanitizer's {tool}")
        return
    output = worker.whole_output()
    finding = f"{tool}: {' '.join(FINDING.findall(output)[:3]) or trouble}"
    result.reason = f"{result.reason}; {finding}" if result.reason else finding
    result.status, result.timing = "error" if result.status == "ok" else result.status, None
    result.log = journal.add_file("log.txt", output.encode())
