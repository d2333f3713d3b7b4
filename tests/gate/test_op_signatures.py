"""An `Op` may declare several outputs, nested and plain arguments, strides, and inputs changed in place."""

import pytest
import torch
from catalog import bench_for

from kernelscope.errors import WrongResult
from kernelscope.gate import bench as bench_module
from kernelscope.gate import windows
from kernelscope.op import Op, Probe, Signature, TensorSpec


class Accumulate(Op):
    """total += scale * x, and the largest of each of its rows."""

    input_names = ("total", "x")

    def signature(self, shape, precision):
        total = TensorSpec("total", shape, precision.storage, role="in_place")
        x = TensorSpec("x", shape, precision.storage, strides=(1, shape[0]), offset=1)
        largest = TensorSpec("largest", shape[:1], precision.storage, role="output")
        return Signature((total, {"x": x, "scale": 2}), (total, {"largest": largest}))

    def window(self, inputs, first_row, rows):
        total, term = inputs
        return [total[first_row:][:rows], term | {"x": term["x"][first_row:][:rows]}]

    def reference(self, total, term):
        total += term["scale"] * term["x"]
        return total, {"largest": total.amax(-1)}

    def error_bound(self, inputs, reference, precision):
        return [2 * precision.roundoff * x.abs() for x in (reference[0], reference[1]["largest"])]

    def flops(self, shape):
        return None


def right(total, term, out):
    assert (term["x"].stride(), term["x"].storage_offset()) == ((1, 24), 1)
    total.add_(term["x"], alpha=term["scale"])
    torch.amax(total, -1, out=out[1]["largest"])
    return out


@pytest.fixture(params=[True, False], ids=["in windows", "whole"])
def bench(request, monkeypatch):
    monkeypatch.setattr(windows, "PIECE", 200)
    monkeypatch.setattr(bench_module, "SAMPLE", 100)
    op = Accumulate("accumulate")
    op.has_independent_rows = request.param
    return bench_for(op, "fp32", Probe("timed shape", (24, 40)))


def test_a_right_kernel_passes_again_and_again(bench):
    for _ in range(3):
        compared = bench.check_all(bench.prepare(right)())
        assert {name: each.elements for name, each in compared.items()} == {"total": 960, "largest": 24}
        bench.check_timed(bench.prepare(right)(), every_element=False)
        bench.refill()


@pytest.mark.parametrize(("room", "again"), [(2**20, 0), (1000, 5)])
def test_the_next_contender_reuses_every_windows_reference_if_there_is_room(monkeypatch, room, again):
    monkeypatch.setattr(windows, "PIECE", 200)
    monkeypatch.setattr(windows, "SPARE_BYTES", room)
    op, computed = Accumulate("accumulate"), []
    reference = op.reference
    op.reference = lambda *inputs: computed.append(1) or reference(*inputs)
    bench = bench_for(op, "fp32", Probe("timed shape", (24, 40)))
    for _ in range(2):
        bench.check_all(bench.prepare(right)())
    assert len(computed) == 5 + again


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda out, term: out[0][23, 39].add_(1), r"total: 1 of 960 elements .* at \[23, 39\]"),
        (lambda out, term: out[1]["largest"][22].add_(1), r"largest: 1 of 24 elements .* at \[22\]"),
        (lambda out, term: term["x"][0, 0].add_(1), "changed its input x"),
        (lambda out, term: out[1].clear(), r"out\[1\]: returned a dict of \[\]"),
    ],
)
def test_a_fault_in_any_tensor_is_named(bench, spoil, cause):
    def wrong(total, term, out):
        spoil(right(total, term, out), term)
        return out

    with pytest.raises(WrongResult, match=cause):
        bench.check_all(bench.prepare(wrong)())


def test_a_copy_does_not_stand_in_for_an_input_to_be_changed(bench):
    with pytest.raises(WrongResult, match="total, which it must change in place"):
        bench.check_all(bench.prepare(lambda total, term, out: bench.op.reference(total.clone(), term))())


def test_an_input_changed_in_place_is_read_and_written(bench):
    assert bench.op.bytes((24, 40), bench.precision) == 4 * (3 * 960 + 24)


def test_a_decoy_has_buffers_of_its_own_and_keeps_the_old_data(bench):
    decoy, before = bench.decoy(), bench.inputs[0].clone()
    bench.refill()
    for _ in range(2):
        total, _ = decoy.prepare(right)()
        assert torch.equal(total, before + 2 * decoy.inputs[1]["x"])
    bench.check_all(bench.prepare(right)())
