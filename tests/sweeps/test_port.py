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


def test_a_long_call_is_made_only_once_more_than_it_is_timed(monkeypatch, tmp_path):
    slow_device = """
        def synchronize(self):
            import time

            if torch.add.pending:
                torch.add.pending = False
                print("a call", file=open("calls", "a"))
                time.sleep(0.15)
    """
    counting = """

    def add(*args, real=torch.add, **kwargs):
        add.pending |= "out" in kwargs
        return real(*args, **kwargs)


    torch.add, add.pending = add, False
    """
    idle = "\n        def synchronize(self):\n            pass\n"
    write("abacus.py", PORT.replace(idle, slow_device.rstrip(" ")) + counting)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("KERNELSCOPE_DEVICE", "abacus")
    run = kernelscope(
        "sweep", *QUICK, "shape=[64]", "gate=timed_shapes", "timing.passes=1", "timing.max_rounds=3"
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert (tmp_path / "calls").read_text().count("a call") == 1 + 3
