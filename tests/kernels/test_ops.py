"""The kernels inside a model: gradients, tracing and empty tensors."""

import copy
import io
from pathlib import Path

import cloudpickle
import pytest
import torch
from arena import DEVICE, ON_GPU
from catalog import kernels_that_run
from torch._subclasses import FakeTensorMode

import kernelscope
from kernelscope import ops
from kernelscope.kernel import kernel
from kernelscope.kernels.matmul.cuda_best import mm as cuda_mm
from kernelscope.kernels.softmax.op import Softmax
from kernelscope.kernels.softmax.triton_online import softmax as triton_softmax
from kernelscope.sweep.planning import make_plan
from kernelscope.toolchain.catalog import built_in_op

DIFFERENTIABLE = {
    "mm": (24, 40, 16),
    "bmm": (2, 24, 40, 16),
    "addmm": (24, 40, 16),
    "vector_add": (5, 33),
    "softmax": (5, 33),
    "swiglu": (5, 33),
    "rope": (2, 3, 2, 8),
    "rms_norm": (5, 32),
}
OTHERS = {"clamp": (5, 32), "eq": (7,), "max_pool2d": (1, 6, 6, 8)}
BACKEND = "inductor" if ON_GPU else "aot_eager"  # Inductor's C++ build takes long


def inputs_of(name, shape, requires_grad=False):
    torch.manual_seed(0)
    shapes = built_in_op(name).input_shapes(shape)
    return [torch.randn(sizes, device=DEVICE, requires_grad=requires_grad) for sizes in shapes]


def with_gradients(function, inputs):
    result = function(*inputs)
    weights = torch.arange(result.numel(), device=DEVICE).view_as(result).cos().to(result.dtype)
    return result, *torch.autograd.grad(result, inputs, weights)


def assert_close(got, expected):
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)


def test_every_op_has_a_function():
    declared = {path.stem for path in (Path(kernelscope.__file__).parent / "conf" / "op").glob("*.yaml")}
    assert {name for name, value in vars(ops).items() if isinstance(value, ops.Function)} == declared


def test_the_transformer_experiment_has_every_language_for_its_six_ops():
    cases = [
        planned.case for task in make_plan(["experiment=transformer"]).tasks for planned in task.planned_cases
    ]
    assert len({case.op for case in cases}) == 6
    assert len({(case.op, case.framework) for case in cases if case.variant != "none"}) == 6 * 5


def test_the_transformer_pages_example_runs():
    page = (Path(__file__).parents[2] / "docs" / "transformer.md").read_text()
    exec(page.partition("```python")[2].partition("```")[0], names := {})
    assert names["logits"].grad.any(1).tolist() == [True, True, False, True]


def test_kernels_can_be_copied_and_sent_to_another_process():
    (x,) = inputs_of("softmax", (5, 33))
    for function in (ops.softmax, triton_softmax):
        assert copy.deepcopy(function) is function
        assert_close(cloudpickle.loads(cloudpickle.dumps(function))(x), x.softmax(-1))


@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_are_pytorchs(name, language):
    inputs = inputs_of(name, DIFFERENTIABLE[name], requires_grad=True)
    got = with_gradients(lambda *xs: getattr(ops, name)(*xs, language=language), inputs)
    assert_close(got, with_gradients(built_in_op(name).reference, inputs))


def test_a_linear_layers_weight_gets_a_gradient_in_its_own_layout():
    x, w = (torch.randn(rows, 40, device=DEVICE, requires_grad=True) for rows in (24, 16))
    got = with_gradients(lambda x, w: ops.mm(x, w.T), [x, w])
    assert_close(got, with_gradients(torch.nn.functional.linear, [x, w]))
    assert got[2].is_contiguous()
    assert_close(with_gradients(lambda x: ops.mm(x, w.detach().T), [x])[1], got[1])


def test_out_carries_the_gradient():
    (x,) = inputs_of("softmax", (5, 33), requires_grad=True)
    got = with_gradients(lambda x: triton_softmax(x, out=torch.empty_like(x)), [x])
    assert_close(got, with_gradients(lambda x: x.softmax(-1), [x]))


@pytest.mark.parametrize("compiled", [False, True])
def test_an_op_with_no_gradient_runs_forward_and_raises_in_backward(compiled):
    inputs = inputs_of("layer_norm", (5, 32), requires_grad=True)
    norm = lambda x, w, b: ops.layer_norm(x, w, b, eps=0.5)
    result = (torch.compile(norm, fullgraph=True, backend=BACKEND) if compiled else norm)(*inputs)
    assert_close(result, torch.layer_norm(inputs[0], [32], *inputs[1:], eps=0.5))
    with pytest.raises(NotImplementedError, match="layer_norm has no gradient"):
        result.sum().backward()


@pytest.mark.parametrize("name", DIFFERENTIABLE | OTHERS)
def test_opcheck(name):
    inputs = inputs_of(name, (DIFFERENTIABLE | OTHERS)[name], requires_grad=name in DIFFERENTIABLE)
    torch.library.opcheck(getattr(torch.ops.kernelscope, name).default, tuple(inputs))


def test_opcheck_with_several_outputs():
    logits, target = torch.randn(3, 8, device=DEVICE).half(), torch.tensor([0, -100, 7], device=DEVICE)
    torch.library.opcheck(torch.ops.kernelscope.cross_entropy.default, (logits.requires_grad_(), target))


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(16, 32, device=DEVICE))

    def forward(self, x):
        return triton_softmax(ops.mm(x, self.weight.T), config={"ROWS": 2, "COLUMNS": 16, "num_warps": 1})


def test_compiling_and_exporting_for_any_number_of_rows():
    layer, examples = Layer(), [torch.randn(rows, 32, device=DEVICE, requires_grad=True) for rows in (4, 9)]
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=BACKEND)
    saved = io.BytesIO()
    torch.export.save(
        torch.export.export(layer, (examples[0],), dynamic_shapes=[{0: torch.export.Dim("rows")}]), saved
    )
    for model in (compiled, torch.export.load(saved).module()):
        for x in examples:
            expected = with_gradients(lambda x: (x @ layer.weight.T).softmax(-1), [x])
            assert_close(with_gradients(model, [x]), expected)


def test_fake_and_meta_tensors_get_shapes_and_errors():
    with FakeTensorMode():
        a = torch.empty(8, 4, dtype=torch.bfloat16, device="cuda")
        assert cuda_mm(a, a.T).shape == (8, 8)
        assert ops.eq(a, a).dtype == torch.bool
        with pytest.raises(ValueError, match="cannot take shapes"):
            ops.mm(a, a)
    x = torch.empty(3, 5, device="meta", requires_grad=True)
    assert torch.autograd.grad(ops.softmax(x, language="triton").sum(), x)[0].shape == (3, 5)


def test_a_users_op_may_share_a_name_and_have_any_parameters():
    op = Softmax("softmax", kernel=3, window=(1, 2), limit=float("inf"), mode="a 'b'", **{"lambda": 1.0})
    op.__class__ = type("Mine", (Softmax,), {})
    double = kernel(op)(lambda x, out, problem, config: torch.mul(x, problem.param("kernel"), out=out))
    x = torch.ones(2, 3, device=DEVICE)
    assert_close(double(x, kernel=2), 2 * x)
    assert_close(torch.compile(lambda x: double(x), fullgraph=True, backend="eager")(x), 3 * x)


def test_a_missing_language_is_named():
    with pytest.raises(ValueError, match="dropout is written in triton, helion, and not in cuda"):
        ops.dropout(*inputs_of("dropout", (4,)), language="cuda")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *(("addmm", shape) for shape in [(3, 0, 4), (0, 3, 4), (3, 4, 0)]),
        *(("bmm", shape) for shape in [(0, 2, 3, 4), (2, 3, 0, 4)]),
        *(
            (name, shape)
            for name in ("softmax", "rms_norm", "layer_norm", "swiglu", "eq")
            for shape in [(0, 4), (4, 0)]
        ),
        *((name, ()) for name in ("vector_add", "gelu")),
        ("mm", (3, 0, 4)),
        ("rope", (2, 0, 2, 8)),
        ("attention", (1, 2, 0, 16)),
        ("conv2d", (0, 4, 4, 2, 3, 3, 3)),
        ("max_pool2d", (0, 4, 4, 2)),
        ("dropout", (0,)),
    ],
)
def test_empty_tensors_and_scalars_give_what_pytorch_gives(name, shape):
    inputs = inputs_of(name, shape, requires_grad=name in DIFFERENTIABLE)
    run = with_gradients if name in DIFFERENTIABLE else lambda function, inputs: function(*inputs)
    assert_close(run(getattr(ops, name), inputs), run(built_in_op(name).reference, inputs))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap_calls_the_kernel_for_each_slice():
    x = torch.randn(3, 4, 40, device=DEVICE)
    torch.testing.assert_close(torch.vmap(ops.softmax)(x), x.softmax(-1))
