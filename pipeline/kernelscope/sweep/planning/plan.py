"""Expands the axes into cases, and groups the cases into tasks."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, product

from msgspec.structs import replace

from kernelscope.errors import UsageError
from kernelscope.records import BASELINE, CPU, Case, PlannedCase, digest
from kernelscope.stages.rules import Rules
from kernelscope.storage.sources import CUDA_SUFFIXES
from kernelscope.sweep.planning.composing import Library
from kernelscope.sweep.planning.contenders import ContenderSource, variants_of
from kernelscope.sweep.planning.fingerprints import Fingerprints
from kernelscope.sweep.planning.gpus import GpusByName, default_shape, local_gpus, remote_gpus
from kernelscope.sweep.planning.overrides import MOST_CASES, Overrides, too_large
from kernelscope.sweep.planning.problem_sets import take_problems
from kernelscope.sweep.planning.solutions import pair
from kernelscope.sweep.planning.workloads import KnownOp, Point, points
from kernelscope.sweep.settings import Settings, SlurmLauncher
from kernelscope.sweep.tasks import Task

Entry = tuple[Point, str, str, ContenderSource]  # with the GPU's name and the timing mode


@dataclass(frozen=True)
class Plan:
    experiment: str
    overrides: list[str]
    settings: Settings
    gpus: GpusByName
    tasks: list[Task]

    @property
    def cases(self) -> list[Case]:
        return [planned.case for task in self.tasks for planned in task.planned_cases]

    @property
    def command_key(self) -> str:
        """The same on any machine, and whatever the budget, the time-outs, the launcher and the report."""
        s = self.settings
        keys = sorted(case.key for case in self.cases)
        return digest(self.experiment, keys, s.seed, s.gate, s.timing, s.ncu, s.sanitizer)


def make_plan(arguments: Sequence[str], gpus: GpusByName | None = None) -> Plan:
    """`gpus` stands in for `gpu=`, where nothing is going to run."""
    overrides = Overrides.parse(arguments)
    library = Library.of(overrides)
    first = library.compose(overrides, axes={})
    configured = list(library.options("gpu"))
    if gpus is None:
        is_remote = isinstance(first.launcher, SlurmLauncher)
        gpus = (remote_gpus if is_remote else local_gpus)(overrides, configured)

    experiment, op_files = first.experiment, library.options("op")
    if any(name not in op_files for name in experiment.op):  # it lists problem files or folders
        overrides.axes.setdefault("op", list(experiment.op))
    problems = take_problems(overrides, op_files)
    are_sets = problems and all(each.is_in_set for each in problems.values()) and not overrides.axes["op"]
    if are_sets and not overrides.names_experiment:
        overrides.experiment = "problem_set"
        experiment = library.compose(overrides, axes={}).experiment
    listed = experiment.op or dict.fromkeys(op for group in experiment.workloads for op in group.op)
    frameworks = overrides.chosen("framework", library.options("framework")) or experiment.framework
    axes = {
        "op": overrides.chosen("op", op_files) or ([] if problems else list(listed)),
        "framework": list(dict.fromkeys([BASELINE, *frameworks])),
        "dtype": overrides.chosen("dtype", library.options("dtype")) or [],
        "gpu": list(dict.fromkeys([*gpus, *(name for name in configured if overrides.names("gpu", name))])),
        "timing": overrides.chosen("timing", library.options("timing")) or list(experiment.timing),
    }
    settings = library.compose(overrides, axes)
    ops = dict(problems)
    for name in axes["op"]:
        folder = op_files[name].parents[2] / "kernels" / settings.op[name].folder
        ops[name] = KnownOp(folder / "op.py", settings.op[name])
        if not ops[name].file.is_file():
            raise UsageError(f"op {name} has no {ops[name].file}")

    entries = list(islice(_entries(settings, overrides, ops, axes, gpus), MOST_CASES + 1))
    if len(entries) > MOST_CASES:
        raise too_large()
    name = library.experiment_file(overrides.experiment).stem
    idle = {
        op: _why_idle(op, ops[op], settings, name) for op in sorted(ops.keys() - {e[0].op for e in entries})
    }
    if not entries:
        raise UsageError(f"nothing to run: {'; '.join(idle.values()) or f'experiment={name} lists no op'}")
    notes = [f"op={op} has no effect: {why}" for op, why in idle.items() if overrides.names("op", op)]
    for note in [*overrides.notes, *notes, *_idle_settings(overrides, settings)]:
        print(f"kernelscope: {note}", file=sys.stderr)
    return Plan(name, list(arguments), settings, gpus, _tasks(entries, ops, gpus, settings))


def _why_idle(op: str, known: KnownOp, settings: Settings, experiment: str) -> str:
    offered = known.dtypes
    if not (workloads := settings.experiment.workloads):
        return f"{op} takes dtype={','.join(offered)}"
    listed = [dtype for group in workloads if op in group.op for dtype in group.dtype or offered]
    if not (dtypes := [dtype for dtype in offered if dtype in listed]):
        return f"experiment={experiment} has no workload of {op}, which takes dtype={','.join(offered)}"
    return f"experiment={experiment} has {op} in dtype={','.join(dtypes)}"


def _idle_settings(overrides: Overrides, settings: Settings) -> Iterator[str]:
    switched_off = {
        "ncu": not settings.ncu.enabled and "with ncu=none",
        "report": not settings.report["enabled"] and "with report=none",
        "gpu": not isinstance(settings.launcher, SlurmLauncher) and "without launcher=slurm",
    }
    for key in (override.key_or_group for override in overrides.settings):
        group, _, option = key.partition(".")
        if option not in ("", "enabled") and (why := switched_off.get(group)):
            yield f"{key} has no effect {why}"


def _entries(
    settings: Settings,
    overrides: Overrides,
    ops: dict[str, KnownOp],
    axes: dict[str, list[str]],
    gpus: GpusByName,
) -> Iterator[Entry]:
    offered = {
        (op, framework): variants_of(op, known.folder, framework, settings.framework[framework])
        for (op, known), framework in product(ops.items(), axes["framework"])
    }
    asked = overrides.chosen("variant", {name for variants in offered.values() for name in variants})

    @cache
    def users(listed: tuple[str, ...]) -> dict[str, list[ContenderSource]]:
        return pair(overrides.literal("kernel") or [*settings.experiment.kernel, *listed], ops)

    @cache
    def contenders(op: str, wanted: tuple[str, ...] | None) -> list[ContenderSource]:
        config, found = ops[op].config, []
        for framework in axes["framework"]:
            variants = offered[op, framework]
            if wanted and not settings.framework[framework].variant:
                found += [variants[name] for name in wanted if name in variants]
            elif variants:
                preferred = [name for name in (config.default_variants if config else ()) if name in variants]
                found.append(variants[next(iter(preferred or variants))])
            elif overrides.names("framework", framework):
                found.append(ContenderSource(framework, "none", settings.framework[framework].adapter, None))
        return found

    for point in points(settings.experiment.workloads, ops, axes["dtype"] or None, overrides):
        built_in = contenders(point.op, tuple(asked) if asked else point.variants)
        variants = built_in + users(point.kernels)[point.op]
        for gpu in gpus:
            modes = axes["timing"][:1] if gpu == CPU else axes["timing"]
            yield from ((point, gpu, mode, variant) for mode in modes for variant in variants)


def _tasks(entries: list[Entry], ops: dict[str, KnownOp], gpus: GpusByName, settings: Settings) -> list[Task]:
    fingerprints = Fingerprints()
    grouped: dict[str, dict[str, PlannedCase]] = {}
    modes: dict[str, str] = {}
    for point, gpu, mode, variant in entries:
        op = ops[point.op]
        is_cuda = variant.framework == "cuda" or (
            variant.file and variant.file.suffix.lower() in CUDA_SUFFIXES
        )
        case = Case(
            op=point.op,
            framework=variant.framework,
            # Under a name of its own, a debug build's time never replaces the real one.
            variant=variant.name + "_debug" * bool(settings.debug and is_cuda),
            dtype=point.dtype,
            shape=point.shape or (default_shape(op.config.shapes, gpu, gpus[gpu]) if op.config else ()),
            gpu=gpu,
            timing="host" if gpu == CPU else mode,
            params=point.params,
            labels=point.labels,
            defined_by=op.defined_by,
            problem_set=op.problem_set,
            ranking_by=op.task.ranking_by if op.task else "geom",
        )
        key = case.workload_key
        modes[key], planned_cases = mode, grouped.setdefault(key, {})
        if twin := planned_cases.get(case.contender):
            case = replace(case, labels=tuple(dict.fromkeys(twin.case.labels + case.labels)))
        planned_cases[case.contender] = PlannedCase(
            case=case,
            adapter=variant.adapter,
            file=str(variant.file) if variant.file else None,
            function=variant.function,
            fingerprint=fingerprints.of(case, op.file, variant.file),
            source_sha256=fingerprints.source(variant.file or op.file),
        )
    shared = {name: getattr(settings, name) for name in Rules.__struct_fields__ if name != "timing"}
    return [
        Task(
            op_file=str(ops[next(iter(planned_cases.values())).case.op].file),
            planned_cases=tuple(planned_cases.values()),
            rules=Rules(timing=settings.timing[modes[key]], **shared),
        )
        for key, planned_cases in grouped.items()
    ]
