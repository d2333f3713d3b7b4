"""Binary reports (.ncu-rep and the older .nsight-cuprof-report), through NVIDIA's reader."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from kernelscope.errors import UsageError
from kernelscope.ncu.derive import is_used, kernel_profile, rule_results
from kernelscope.ncu.units import parse_unit
from kernelscope.records import KernelProfile, RuleResult

MAGIC_BYTES = 4
# Fields of BlockHeader, in Nsight Compute's extras/FileFormat/ProfilerReport.proto.
RESULT_COUNT_FIELD, PAYLOAD_SIZE_FIELD = 2, 5
WHOLE_KERNEL_SPEEDUP = 2  # the other type of estimate is for one hardware unit alone


def read_launches(path: Path, extra: Sequence[str] = ()) -> Iterator[tuple[KernelProfile, list[str]]]:
    """Each kernel, with the names of the NVTX start/end ranges around it."""
    expected = _count_results(path)
    try:
        import ncu_report
    except ImportError as error:
        raise UsageError(f"NVIDIA's reader is missing ({error}): pip install ncu-report") from error
    try:
        report = ncu_report.load_report(str(path))
    except (RuntimeError, OSError) as error:
        raise UsageError(f"NVIDIA's reader cannot open the report: {error}") from error
    streams = [report.range_by_idx(index) for index in range(report.num_ranges())]
    found = sum(stream.num_actions() for stream in streams)
    if found < expected:
        raise UsageError(f"the report is damaged: only {found} of its {expected} kernels can be read")
    for stream in streams:
        for index in range(stream.num_actions()):
            action = stream.action_by_idx(index)
            yield _profile(action, extra), _nvtx_ranges(action)


def _count_results(path: Path) -> int:
    """Walk the file's blocks, because NVIDIA's reader takes a cut-off file for a shorter one."""
    size, results = path.stat().st_size, 0
    with path.open("rb") as stream:

        def header() -> dict[int, Any]:
            length = int.from_bytes(stream.read(4), "little")
            if stream.tell() + length > size or not length:
                raise UsageError("the report is cut off; copy or record it again")
            try:
                fields = UnknownFieldSet(Empty.FromString(stream.read(length)))
            except DecodeError as error:
                raise UsageError(f"the report is damaged before byte {stream.tell():,}") from error
            return {field.field_number: field.data for field in fields if isinstance(field.data, int)}

        stream.seek(MAGIC_BYTES)
        header()
        while stream.tell() != size:
            block = header()
            results += block.get(RESULT_COUNT_FIELD, 0)
            stream.seek(min(block.get(PAYLOAD_SIZE_FIELD, 0), size), os.SEEK_CUR)
    return results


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
