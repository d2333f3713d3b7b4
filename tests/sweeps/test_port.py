"""A device that kernelscope has never heard of needs one module."""

from arena import submission, write
from command import QUICK, kernelscope, results

from kernelscope.cli import main

PORT = """
    from contextlib import contextmanager, nullcontext

    import torch

    from kernelscope.devices import Backend, Stopwatch
    from kernelscope.hardware import Card
    from kernelscope.records import Device

    ABACUS = Device(config_name="abacus", name="Abacus 1", memory_bytes=1 << 30)


    def cards():
        return [Card(ABACUS, "abacus-0")]


    class Beads(Stopwatch):
        def __init__(self):
            self.times_us = []

        @contextmanager
        def lap(self):
            yield
            self.times_us.append(42.0)


    class backend(Backend):
        device, description, emulates = torch.device("cpu"), ABACUS, False

        def synchronize(self):
            pass

        def free_bytes(self):
            return 1 << 24

        def stopwatch(self):
            return nullcontext(Beads())
"""


def test_a_sweep_runs_on_the_ported_device(monkeypatch, tmp_path):
    write("abacus.py", PORT)
    submission("mine", "return data[0] + data[1]")
    monkeypatch.setenv("KERNELSCOPE_DEVICE", "abacus")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    run = kernelscope("sweep", *QUICK, "kernel=kernels", "shape=[64]")
    assert run.returncode == 0, run.stdout + run.stderr
    assert [(row["gpu"], row["timing"], row["time_us"]) for row in results()] == [
        ("abacus", "cold", 42.0)
    ] * 2


def test_a_misspelt_port_is_bad_usage(monkeypatch, capsys):
    monkeypatch.setenv("KERNELSCOPE_DEVICE", "abakus")
    assert main(["sweep"]) == 2
    assert "KERNELSCOPE_DEVICE=abakus cannot be imported" in capsys.readouterr().err
