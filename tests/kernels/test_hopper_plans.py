"""The ways in which Triton and Helion divide a 16-bit product on Hopper."""

import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import pytest
import torch
from arena import DEVICE, ON_GPU
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelscope.devices.chips import CHIPS
from kernelscope.kernel import Problem
from kernelscope.kernels.matmul import helion_tiled, triton_tiled
from kernelscope.kernels.matmul.hopper_plans import has_plans, plans
from kernelscope.precision import PRECISIONS
from kernelscope.toolchain import helion as helion_toolchain
from kernelscope.toolchain.offline import _telling_helion

SIZES = st.integers(0, 18).flatmap(lambda octave: st.integers(2**octave, 2 ** (octave + 1)))
H100 = CHIPS["h100"]
needs_hopper = pytest.mark.skipif(
    ON_GPU and torch.cuda.get_device_capability() != (9, 0), reason="the plans are Hopper's"
)


def assert_multiplies(module, shape, is_wanted, sm_count=132):
    """With the first such configuration, into a C that lies between NaNs."""
    torch.manual_seed(0)
    batch, m, k, n = shape
    a, b = torch.randn(batch, m, k, device=DEVICE).half(), torch.randn(batch, n, k, device=DEVICE).half().mT
    problem = replace(module.bmm.problem_of(a, b), target=replace(H100, sm_count=sm_count))
    before, c, after = torch.full((3, batch, m, n), torch.nan, device=DEVICE).half()
    module.bmm.launch(a, b, c, problem, next(filter(is_wanted, module.candidates(problem))))
    torch.testing.assert_close(c.float(), a.float() @ b.float(), atol=1e-2, rtol=2e-3)
    assert before.isnan().all() and after.isnan().all()


@needs_hopper
@pytest.mark.parametrize(
    ("schedule", "shape", "is_split"),
    [
        ("persistent", (2, 200, 72, 264), False),
        ("halved", (1, 600, 136, 200), False),  # five tiles on four SMs
        ("tiles", (2, 130, 72, 136), False),
        ("tiles", (1, 70, 1032, 40), True),
        ("pointers", (1, 3, 1040, 48), True),
    ],
)
def test_each_of_tritons_schedules_gives_the_product(schedule, shape, is_split):
    is_wanted = lambda config: (config["SCHEDULE"], config["SPLITS"] > 1) == (schedule, is_split)
    assert_multiplies(triton_tiled, shape, is_wanted, sm_count=4)


@pytest.fixture
def helions_own_code(monkeypatch):
    """Its reference mode has no masks, so without a GPU the generated code goes to the interpreter."""
    if not ON_GPU:
        generate, launch = helion_toolchain._generate, lambda kernel, grid, *args, **_: kernel[grid](*args)
        monkeypatch.setattr(helion_toolchain, "_generate", lambda *x: partial(generate(*x), _launcher=launch))
        monkeypatch.setattr(helion_toolchain, "_generated", {})
        monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    with _telling_helion(H100):
        yield


@needs_hopper
@pytest.mark.usefixtures("helions_own_code")
@pytest.mark.parametrize(
    ("shape", "is_split"),
    [
        ((2, 130, 40, 136), False),
        ((1, 130, 1032, 40), True),
        ((2, 1, 64, 48), False),
        ((2, 1, 1040, 48), True),
    ],
)
def test_helion_moves_a_last_tile_and_doubles_a_single_row(shape, is_split):
    assert_multiplies(helion_tiled, shape, lambda config: (config.get("splits", 1) > 1) == is_split)


@needs_hopper
@pytest.mark.usefixtures("helions_own_code")
def test_helion_streams_a_weight_past_a_single_row_in_long_steps():
    is_wanted = lambda config: config["block_sizes"] == [16, 32, 256] and config["splits"] == 1
    assert_multiplies(helion_tiled, (1, 1, 1040, 112), is_wanted, sm_count=4)


@pytest.mark.parametrize(
    ("module", "dtype", "shape", "settings"),
    [
        (triton_tiled, "fp32", (48, 12000, 1536, 1536), {"TILE_M": 64, "TILE_N": 128}),
        (triton_tiled, "fp32", (1, 4096, 4096, 4096), {"TILE_M": 128, "TILE_N": 64}),
        (triton_tiled, "fp16", (1, 512, 4096, 11008), {"TILE_N": 128, "SCHEDULE": "persistent"}),
        (helion_tiled, "fp16", (1, 1, 11008, 4096), {"block_sizes": [16, 32, 256], "splits": 1}),
        (helion_tiled, "fp16", (1, 16, 11008, 4096), {"block_sizes": [16, 64, 128], "splits": 2}),
    ],
)
def test_the_defaults_keep_what_won_against_the_estimate(module, dtype, shape, settings):
    assert module.candidates(Problem(shape, PRECISIONS[dtype], H100))[0].items() >= settings.items()


@needs_hopper
@pytest.mark.usefixtures("helions_own_code")
@pytest.mark.parametrize("module", [triton_tiled, helion_tiled])
def test_a_tile_may_end_in_a_strip(module):
    is_wanted = lambda config: "strip" in config or config.get("TILE_N", 1).bit_count() > 1
    assert_multiplies(module, (1, 250, 520, 312), is_wanted, sm_count=4)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.tuples(st.sampled_from([1, 7, 512]), SIZES, SIZES, SIZES), st.sampled_from(["nn", "nt", "tn", "tt"])
)
def test_any_shape_has_a_configuration_that_fits(sizes, layout):
    problem = Problem((*sizes[:3], 8 * sizes[3]), PRECISIONS["bf16"], H100, (("layout", layout),))
    assert triton_tiled.candidates(problem) and helion_tiled.candidates(problem)
    for _, tile, _ in plans(problem) if has_plans(problem) else ():
        assert tile.stages * tile.stage_bytes < H100.shared_memory_bytes


@pytest.mark.parametrize(("language", "share"), [("cuda", 0.98), ("triton", 0.99)])
def test_on_recorded_races_that_it_was_not_fitted_to_the_estimate_picks_well(language, share):
    fitting = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "fit_plans.py")
    shares = fitting["shares_of_best"](language, fitting["HELD_OUT"])
    assert len(shares) >= 186
    assert round(geometric_mean(shares), 2) == share  # as docs/kernels.md has it
