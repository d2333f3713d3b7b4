"""How `metrics` scales with a file's kernels.

python tests/benchmarks/profile_growth.py [--report FILE] [KERNELS ...]

The reports repeat the last kernel of a recorded one. The CSV files hold made-up values.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from kernelscope.ncu.metrics import METRICS
from kernelscope.ncu.report_file import blocks

DURATION_ONLY = Path(__file__).parents[1] / "fixtures" / "faults" / "duration_only.ncu-rep"
COUNTERS = [
    ("gpu__time_duration.sum", "ns", "726,624"),
    *((metric.names[0], "%", "91.69") for metric in METRICS.values() if metric.unit == "%"),
]


def write_report(source, path, kernels):
    content = source.read_bytes()
    spans = [span for span, results in blocks(source) if results]
    with path.open("wb") as stream:
        stream.write(content)
        stream.writelines(content[spans[-1]] for _ in range(kernels - len(spans)))


def write_details(path, kernels):
    header = ["ID", "Kernel Name", "Metric Name", "Metric Unit", "Metric Value"]
    write_csv(path, [header], COUNTERS, kernels)


def write_raw(path, kernels):
    names, units, values = zip(*COUNTERS, strict=True)
    write_csv(path, [["ID", "Kernel Name", *names], ["", "", *units]], [values], kernels)


def write_csv(path, head, rows, kernels):
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_ALL)
        writer.writerows(head)
        writer.writerows([index, f"kernel_{index}", *row] for index in range(kernels) for row in rows)


def measure(path, kernels):
    """CPU seconds of all its processes, and the peak memory in MB of the largest."""
    arguments = [sys.executable, "-m", "kernelscope", "metrics", path, "--format", "json"]
    command = subprocess.Popen(arguments, stdout=subprocess.PIPE)
    listed = sum(b'"kernel":' in line for line in command.stdout)
    _, status, usage = os.wait4(command.pid, 0)
    if status or listed != kernels:
        sys.exit(f"{path.name}: exit status {status}, with {listed} of {kernels} kernels")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1_000, 10_000, 100_000], metavar="KERNELS")
    parser.add_argument("--report", type=Path, default=DURATION_ONLY, metavar="FILE")
    arguments = parser.parse_args()
    writers = {
        "report": partial(write_report, arguments.report),
        "details page": write_details,
        "raw page": write_raw,
    }
    print("| File | Kernels | File MB | CPU s | ms a kernel | Peak MB |\n|---|---:|---:|---:|---:|---:|")
    for name, write in writers.items():
        for kernels in arguments.sizes:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                write(path, kernels)
                seconds, peak_mb = measure(path, kernels)
                figures = f"{path.stat().st_size / 1e6:,.1f} | {seconds:.1f} | {1e3 * seconds / kernels:.2f}"
                print(f"| {name} | {kernels:,} | {figures} | {peak_mb:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
