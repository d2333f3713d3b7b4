"""Which GPU models a sweep is for."""

from typing import NamedTuple

from kernelscope import hardware
from kernelscope.errors import UsageError
from kernelscope.hardware import Card
from kernelscope.planning.overrides import Overrides
from kernelscope.settings import DefaultShapes
from kernelscope.tasks import CPU

AUTO = "auto"
ROOMY_BYTES = 20 << 30  # the large default shapes take up to 5 GB, and Nsight Compute keeps a copy


class Model(NamedTuple):
    name: str
    cards: list[Card]  # in this machine; none where the sweep runs elsewhere, or not at all

    def default_shape(self, shapes: DefaultShapes) -> tuple[int, ...]:
        if self.name == CPU:
            return shapes.cpu
        return (
            shapes.large
            if all(card.device.memory_bytes >= ROOMY_BYTES for card in self.cards)
            else shapes.small
        )


def local_models(overrides: Overrides, configured: list[str]) -> list[Model]:
    cards = [] if overrides.axes.get("gpu") == [CPU] else hardware.visible_cards()
    present = list(dict.fromkeys(card.device.config_name for card in cards))
    names = overrides.chosen("gpu", {*configured, *present}) or [AUTO]
    models = {}
    for name in (name for chosen in names for name in ((present or [CPU]) if chosen == AUTO else [chosen])):
        own = [hardware.cpu()] if name == CPU else [card for card in cards if card.device.config_name == name]
        if not own:
            has = ", ".join(dict.fromkeys(card.device.name for card in cards)) or "no GPU"
            raise UsageError(f"gpu={name} was asked for, but this machine has {has}")
        models[name] = Model(name, own)
    return list(models.values())


def remote_models(overrides: Overrides, configured: list[str]) -> list[Model]:
    names = overrides.chosen("gpu", configured) or [AUTO]
    if names == [AUTO]:
        raise UsageError("launcher=slurm cannot see the nodes' cards; name them, as in gpu=h100,h200")
    return [Model(name, []) for name in names if name != AUTO]
