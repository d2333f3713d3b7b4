"""Stage 1: every element against the reference, on the timed shape and on awkward inputs."""

import time
from collections.abc import Iterable
from contextlib import closing, nullcontext
from functools import partial

from kernelscope.devices.target import assumed_target
from kernelscope.errors import Unsupported
from kernelscope.frameworks import Contender
from kernelscope.gate import Bench
from kernelscope.gate.comparison import Comparison
from kernelscope.op import Probe
from kernelscope.problems import awkward_probes, bench_for_probe
from kernelscope.records import USER, Accuracy
from kernelscope.stages.authorship import note_launches
from kernelscope.stages.room import require_room
from kernelscope.stages.trial import Trial
from kernelscope.toolchain.emulation import Emulation, watching
from kernelscope.toolchain.observed import Binary, observing

LONG_CALL_S = 0.1  # from here on, untimed calls would be a large part of a workload's time
SKIP_ADVICE = "it passed the timed shape, and gate=timed_shapes checks only that"


def check(trial: Trial, bench: Bench) -> None:
    for contender in trial.contenders:
        contender.result.flags += [*trial.op.flags, *bench.flags]
        if contender.compile_only:
            _compile(trial, contender)
        else:
            _check_timed_shape(trial, contender, bench)
    if trial.contenders and (awkward := probes(trial, bench)):
        with bench.set_aside():
            for probe in awkward:
                if trial.contenders:
                    _check_probe(trial, bench, probe)
            trial.announce("while refilling the inputs")
    if trial.rules.gate == "timed_shapes":
        for contender in trial.contenders:
            contender.result.checks.append("skipped the awkward inputs (gate=timed_shapes)")


def check_on_new_data(trial: Trial, bench: Bench) -> None:
    """For a trial without the timer, whose calls would expose a remembered result."""
    if trial.contenders:
        trial.announce("while refilling the inputs")
        bench.refill(every_element=True)
    for contender in trial.contenders:
        with trial.turn(contender.result, "with new inputs", bench):
            bench.check_timed(trial.call(contender, bench), every_element=True)


def probes(trial: Trial, bench: Bench | None = None) -> list[Probe]:
    """A function's follow from its inputs, in `bench`. They bring no new shapes."""
    gate, op = trial.rules.gate, trial.op
    large = [op.large_probe] if gate == "large" and op.large_probe else []
    return (
        [] if gate == "timed_shapes" else [*(awkward_probes(bench) if bench else op.awkward_probes), *large]
    )


def _compile(trial: Trial, contender: Contender) -> None:
    from kernelscope.toolchain.offline import compiling_for

    with trial.turn(contender.result, "while compiling", limit_s=trial.rules.compile_timeout_s):
        inputs, out = trial.empty_tensors(trial.timed_shape, "meta")
        with compiling_for(target := assumed_target()) as binaries:
            contender.call(*inputs, out=out)
        _describe_build(contender, inputs, binaries)
        trial.settle(contender.result, "compiled", f"built for {target.arch}, and not run for want of a GPU")


def _check_timed_shape(trial: Trial, contender: Contender, bench: Bench) -> None:
    """The first call may compile and tune. The second is the one whose code is going to be timed."""
    result = contender.result
    result.checks += bench.describe()
    emulation, on_cpu = Emulation(), trial.backend.emulates
    # The built-in kernels' adapters know what is emulated, and keep clear of the emulators' gaps.
    watched = nullcontext if contender.emulated else partial(watching, emulation, on_cpu)
    with trial.first_turn(result, "on its first call", bench):
        start = time.perf_counter()
        with observing() as binaries, watched(), contender.surroundings:
            returned = bench.prepare(contender.call)()
        launched = time.perf_counter()
        trial.backend.synchronize()
        contender.build.first_call_s, waited_s = time.perf_counter() - start, time.perf_counter() - launched
        _note_accuracy(contender, bench.check_all(returned))
        del returned
        result.checks.append("every element of the timed shape")
        if waited_s > LONG_CALL_S and result.case.framework != USER and result.case.is_declared_op:
            contender.long_call_s = waited_s
        else:
            with observing() as binaries, watched():
                bench.check_timed(trial.call(contender, bench), every_element=False)
        _describe_build(contender, bench.inputs, binaries)
        _note_emulation(trial, contender, emulation)
        if trial.op.is_random:
            trial.op.check_randomness(partial(trial.call, contender, bench))
            result.checks.append("keep rate, independence and seeding")


def _note_emulation(trial: Trial, contender: Contender, emulation: Emulation) -> None:
    contender.emulated |= emulation.was_tried
    if trial.backend.emulates or emulation.was_tried:
        note_launches(contender, emulation.kernels)
    if emulation.multiplies_in_tf32 and trial.precision.name != "tf32":
        advice = 'which the emulator cannot show; pass input_precision="ieee"'
        contender.result.flags.append(f"on a GPU its tl.dot multiplies fp32 in TF32, {advice}")


def _note_accuracy(contender: Contender, comparisons: dict[str, Comparison]) -> None:
    each = {name: _accuracy([comparison]) for name, comparison in comparisons.items()}
    contender.result.accuracy = _accuracy(list(comparisons.values())) if each else None
    contender.result.accuracy_by_output = each if len(each) > 1 else {}


def _accuracy(comparisons: list[Comparison]) -> Accuracy:
    """The worst of each figure, so that a small output does not vanish beside a large one."""
    return Accuracy(
        max_abs_error=max(c.max_abs for c in comparisons),
        max_rel_error=max(c.max_rel for c in comparisons),
        rel_l2_error=max(c.rel_l2 for c in comparisons),
        over_one_percent=sum(c.too_coarse for c in comparisons),
        elements=sum(c.elements for c in comparisons),
        bound_used=max(c.bound_used for c in comparisons),
    )


def _describe_build(contender: Contender, inputs: Iterable[object], binaries: list[Binary]) -> None:
    build = contender.build
    if binaries and contender.disassemble:
        from kernelscope.toolchain.disassembly import code_facts

        build.code = [code_facts(binary) for binary in binaries]
    if choice := contender.choice(*inputs):
        build.config, build.config_origin, build.search_s = choice


def _check_probe(trial: Trial, timed: Bench, probe: Probe) -> None:
    is_large = probe is trial.op.large_probe
    try:
        if is_large:
            if trial.backend.emulates:
                raise Unsupported("it needs a GPU")
            require_room(trial, probe)
        trial.announce(f"while making the inputs for {probe.name}")
        bench = bench_for_probe(timed, probe, trial.rules.seed)
    except Unsupported as obstacle:
        for contender in trial.contenders:
            contender.result.checks.append(f"skipped {probe.name}: {obstacle}")
        return
    activity = f"on the input “{probe.name}”" + f", shape {list(probe.shape)}" * bool(probe.shape)
    with closing(bench):
        for contender in trial.contenders:
            with trial.first_turn(contender.result, activity, bench, "" if is_large else SKIP_ADVICE):
                try:
                    bench.check_timed(trial.call(contender, bench), every_element=True)
                except Unsupported as obstacle:
                    contender.result.checks.append(f"skipped {probe.name}: {obstacle}")
                else:
                    contender.result.checks.append(probe.name)
