"""Compiles the cases that some overrides name, for a card that need not be present."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from kernelscope import hardware
from kernelscope.devices.cpu import Cpu
from kernelscope.errors import Unsupported, UsageError
from kernelscope.planning import Plan, make_plan
from kernelscope.planning.cards import AUTO, Model
from kernelscope.planning.overrides import Overrides, unknown
from kernelscope.records import Result
from kernelscope.stages.arena import Arena, Player, opened
from kernelscope.target import ARCHITECTURES, Target, assumed_target, target_of
from kernelscope.tasks import CPU, Entrant
from kernelscope.toolchain.observed import Binary
from kernelscope.toolchain.offline import compiling_for

CARDS = {target.gpu: target for target in ARCHITECTURES.values()}
CARDS["h200"] = replace(CARDS["h100"], gpu="h200")


class Compiler(Cpu):
    device = torch.device("meta")


@dataclass
class Built:
    entrant: Entrant
    result: Result
    config: dict[str, Any] = field(default_factory=dict)
    binaries: list[Binary] = field(default_factory=list)


def plan_for(arguments: Sequence[str], arch: str | None, may_emulate: bool = False) -> tuple[Plan, Target]:
    """With `may_emulate`, a machine with no GPU gets the CPU's small shapes unless a card is named."""
    if arch:
        if (name := arch if arch in ARCHITECTURES else f"{arch}a") not in ARCHITECTURES:
            raise unknown("architecture", arch, ARCHITECTURES)
        return make_plan(arguments, [Model(ARCHITECTURES[name].gpu, [])]), ARCHITECTURES[name]
    cards = hardware.visible_cards()[:1]
    present = [card.device.config_name for card in cards]
    gpu, *others = Overrides.parse(arguments).chosen("gpu", {AUTO, CPU, *CARDS, *present}) or [AUTO]
    if others:
        raise UsageError("this command takes one gpu= at a time")
    if cards and gpu in (AUTO, *present):
        return make_plan(arguments, [Model(present[0], cards)]), target_of(torch.device("cuda", 0))
    target = CARDS.get(gpu) or assumed_target()
    return make_plan(arguments, [Model(CPU if may_emulate and gpu not in CARDS else target.gpu, [])]), target


def compile_cases(arguments: Sequence[str], arch: str | None) -> Iterator[Built]:
    """Libraries choose their kernels on the card, so only cases with a file are compiled."""
    plan, target = plan_for(arguments, arch)
    for task in plan.tasks:
        for entrant in (entrant for entrant in task.entrants if entrant.file):
            with opened(Compiler(), lambda message: None, task.only(entrant)) as arena:
                built = Built(entrant, arena.results[entrant.case.key])
                if not task.case.shape:
                    raise Unsupported("a KernelBench model compiles only as it runs")
                arena.load_op()
                arena.load_contenders()
                for player in arena.players:
                    _compile(arena, player, target, built)
            yield built


def _compile(arena: Arena, player: Player, target: Target, built: Built) -> None:
    with arena.turn(player.entrant, "while compiling"):
        *inputs, out = arena.empty_tensors(arena.timed_shape, "meta")
        with compiling_for(target) as built.binaries:
            player.contender.call(*inputs, out=out)
            if choice := player.contender.choice(*inputs):
                built.config = choice.config
        arena.settle(player.entrant, "compiled", f"built for {target.arch}")
