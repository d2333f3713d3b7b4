"""NVIDIA's reader in a process of its own: `report_reader REPORT OUTPUT [METRIC ...]` writes JSON lines.

That library keeps about 15 bytes for each byte of report that it has read, until its process ends.
So each batch of kernels is read by a short-lived fork, and a report of any size needs the same memory.
"""

import math
import multiprocessing
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import ncu_report

from kernelscope.ncu.derive import is_used, kernel_profile, rule_results
from kernelscope.ncu.units import parse_unit
from kernelscope.records import KernelProfile, RuleResult

BATCH_KERNELS = 100  # about 400 MB with `--set full`
WHOLE_KERNEL_SPEEDUP = 2  # the other type of estimate is for one hardware unit alone


def main(path: str, output: str, *extra: str) -> int:
    report = ncu_report.load_report(path)
    for stream in map(report.range_by_idx, range(report.num_ranges())):
        indices = range(stream.num_actions())
        for start in indices[::BATCH_KERNELS]:
            batch = (stream, indices[start : start + BATCH_KERNELS], Path(output), extra)
            fork = multiprocessing.get_context("fork").Process(target=_append, args=batch)
            fork.start()
            fork.join()
            if fork.exitcode:
                return 1
    return 0


def _append(stream: Any, indices: range, output: Path, extra: Sequence[str]) -> None:
    with output.open("ab") as lines:
        for action in map(stream.action_by_idx, indices):
            if action.name() is not None:  # a damaged result has no name, and the caller counts
                lines.write(msgspec.json.encode((_profile(action, extra), _nvtx_ranges(action))) + b"\n")


def _profile(action: Any, extra: Sequence[str]) -> KernelProfile:
    names = action.metric_names()
    # ncu expands a name without a suffix to .sum, .avg and so on.
    asked = [name for wanted in extra for name in names if name == wanted or name.startswith(f"{wanted}.")]
    return kernel_profile(
        action.name(action.NameBase_DEMANGLED),
        _values(action, [name for name in names if is_used(name)]),
        _rules(action),
        _values(action, asked),
    )


def _values(action: Any, names: list[str]) -> dict[str, float]:
    values = {}
    for name in names:
        metric = action.metric_by_name(name)
        value = metric.value()
        if isinstance(value, int | float) and math.isfinite(value):
            unit = parse_unit(metric.unit() or "")
            values[name] = value * (unit.scale if unit else 1.0)
    return values


def _rules(action: Any) -> list[RuleResult]:
    rules = []
    for rule in action.rule_results_as_dicts():
        estimate = rule.get("speedup_estimation", {})
        speedup = estimate.get("speedup") if estimate.get("type") == WHOLE_KERNEL_SPEEDUP else None
        rules += rule_results(rule["rule_identifier"], rule.get("rule_message", {}).get("message"), speedup)
    return rules


def _nvtx_ranges(action: Any) -> list[str]:
    state = action.nvtx_state()
    if state is None:
        return []
    return [name for domain in state.domains() for name in state.domain_by_id(domain).start_end_ranges()]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
