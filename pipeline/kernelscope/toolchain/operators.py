"""Each op as a PyTorch operator, `torch.ops.kernelscope.<op>`, which tracing and autograd can see."""

import re
from ast import literal_eval
from collections.abc import Callable, Container, Sequence
from functools import cache, partial
from itertools import chain, count
from keyword import iskeyword
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from kernelscope.op import Op
from kernelscope.toolchain import catalog
from kernelscope.toolchain.arguments import examine, has_own_signature
from kernelscope.toolchain.gradients import (
    NAMESPACE,
    BackwardOp,
    Differentiable,
    Gradients,
    library,
    missing_gradient,
)
from kernelscope.toolchain.several_outputs import SeveralOutputs

if TYPE_CHECKING:
    from kernelscope.kernel import Config, Kernel

Result = Any  # a tensor, or a tuple of them
Options = tuple[str, bool, dict[str, Any]]  # the implementation, tf32, and the op's parameters
PLAIN_TENSORS = (Tensor, torch.nn.Parameter)
OWN_ARGUMENTS = {"implementation": "", "tf32": False, "config": ""}  # Inductor has taken "kernel"
SIMPLE_OPTION = re.compile(r"[a-z]\w*=(True|False|-?\d[\d.e+-]{0,17}|'\w*')", re.ASCII)
_names: set[str] = set()


class Operator:
    """`implementation` is a language, a module such as `softmax.cuda_online`, or "" for the fastest."""

    def __init__(self, op: Op) -> None:
        self.op, self.has_several_outputs = op, has_own_signature(op)
        self._kernels: dict[str, Kernel | SeveralOutputs] = {}
        name = _unused(
            op.name if catalog.is_built_in(op) else re.sub(r"(?a)\W", "_", f"user_{op.name}"), _names
        )
        _names.add(name)
        tags = [torch.Tag.pt2_compliant_tag, *[torch.Tag.nondeterministic_seeded] * op.is_random]
        library.define(name + _schema(op), tags=tags)
        library.impl(name, self._run, "CompositeExplicitAutograd")
        self.overload = getattr(getattr(torch.ops, NAMESPACE), name).default
        torch.library.register_fake(self.overload, self._fake, lib=library)
        torch.library.register_autograd(self.overload, self.backward, setup_context=self._set_up, lib=library)

    def add(self, kernel: "Kernel") -> str:
        """Returns the name by which a graph refers to it."""
        name = _unused(f"{kernel.file.parent.name}.{kernel.file.stem}", self._kernels)
        self._kernels[name] = kernel
        return name

    def find(self, name: str, first_input: Tensor, tf32: bool) -> "Kernel | SeveralOutputs":
        name = name or catalog.fastest_language(
            self.op.name, first_input.dtype, first_input.device, tf32, *first_input.shape[-1:]
        )
        if name not in self._kernels:
            module = catalog.best_kernels(self.op.name).get(name, name)
            if module in catalog.LANGUAGES:
                raise ValueError(f"{self.op.name} has no {name} kernel")
            if module not in self._kernels:
                imported = catalog.import_kernels(module)
                if self.has_several_outputs:
                    self._kernels[module] = SeveralOutputs(getattr(imported, self.op.name))
            self._kernels[name] = self._kernels[module]
        return self._kernels[name]

    def call(
        self,
        kernel: str,
        inputs: tuple[Tensor, ...],
        out: Result | None,
        tf32: bool,
        config: "Config | None",
        params: dict[str, Any],
    ) -> Result:
        """The dispatcher takes longer than a launch, so only a call that is being traced goes through it."""
        if len(inputs) != len(self.op.input_names):
            raise TypeError(
                f"{self.op.name} takes {', '.join(self.op.input_names)}, but got {len(inputs)} tensors"
            )
        if torch.compiler.is_compiling() or _is_intercepted(inputs):
            text = "" if config is None else repr(config)
            result = self.overload(*inputs, implementation=kernel, tf32=tf32, config=text, **params)
        else:
            run = self.find(kernel, inputs[0], tf32).run
            if torch.is_grad_enabled() and torch._C._any_requires_grad(*inputs):
                forward = partial(run, inputs, None, tf32, config, params)
                result = _apply_eagerly(self, forward, (kernel, tf32, params), *inputs)
            elif self.has_several_outputs:
                result = run(inputs, None, tf32, config, params)
            else:
                return run(inputs, out, tf32, config, params)
        if not self.has_several_outputs:
            return result if out is None else _copied(result, out)
        if out is not None and (isinstance(out, Tensor) or len(out) != len(result)):
            raise ValueError(f"{self.op.name}'s out must be a tuple of {len(result)} tensors")
        return tuple(result if out is None else map(_copied, result, out))

    def _run(
        self, *inputs: Tensor, implementation: str = "", tf32: bool = False, config: str = "", **params: Any
    ) -> Tensor | list[Tensor]:
        result = self.find(implementation, inputs[0], tf32).run(inputs, None, tf32, _parsed(config), params)
        return list(result) if isinstance(result, tuple) else result

    def _fake(
        self, *inputs: Tensor, implementation: str = "", tf32: bool = False, config: str = "", **params: Any
    ) -> Tensor | list[Tensor]:
        op, shape, precision = examine(self.op, inputs, tf32, params)
        if self.has_several_outputs:
            return [
                inputs[0].new_empty(x.shape, dtype=x.dtype) for x in op.signature(shape, precision).outputs
            ]
        return inputs[0].new_empty(op.output_shape(shape), dtype=op.output_dtype(precision))

    def _set_up(
        self, ctx: Any, inputs: Sequence[Tensor], keyword_only_inputs: dict[str, Any], output: Any
    ) -> None:
        params = {k: v for k, v in keyword_only_inputs.items() if k not in OWN_ARGUMENTS}
        self.save(
            ctx, inputs, (keyword_only_inputs["implementation"], keyword_only_inputs["tf32"], params), output
        )

    def save(self, ctx: Any, inputs: Sequence[Tensor], options: Options, output: Any) -> None:
        ctx.kernel, ctx.tf32, params = options
        ctx.needed, ctx.rule = [x.requires_grad for x in inputs], self._gradient_rule(params)
        if ctx.rule is None:
            ctx.layouts = [(x.shape, x.dtype) for x in inputs]
            return
        ctx.save_for_backward(*ctx.rule.saved(inputs, output, ctx.needed))
        if self.has_several_outputs:
            ctx.mark_non_differentiable(*output[1:])
            ctx.set_materialize_grads(False)  # or each of those would get a tensor of zeros

    def _gradient_rule(self, params: dict[str, Any]) -> Differentiable | None:
        if isinstance(op := self.op.with_params(**params), Differentiable):
            return op
        if catalog.is_built_in(op) and catalog.has_backward_op(op.name):
            return BackwardOp(f"{op.name}_backward", params)
        return None

    def backward(self, ctx: Any, grads: Any) -> Gradients:
        grad = grads[0] if self.has_several_outputs else grads
        if grad is None:
            return (None,) * len(ctx.needed)
        if ctx.rule is None:
            wanted = zip(ctx.needed, ctx.layouts, strict=True)
            return tuple(
                missing_gradient(grad, self.op.name, *of) if needed else None for needed, of in wanted
            )
        language = ctx.kernel.rpartition(".")[2].partition("_")[0]

        def run(name: str, *inputs: Tensor, tf32: bool = ctx.tf32, **params: Any) -> Any:
            if grad.is_meta:  # where a kernel would compile
                return built_in_operator(name).overload(*inputs, tf32=tf32, **params)
            kernel = language if language in catalog.best_kernels(name) else ""
            return built_in_operator(name).call(kernel, inputs, None, tf32, None, params)

        return tuple(ctx.rule.gradients(run, grad, ctx.saved_tensors, ctx.needed))


class _Eager(torch.autograd.Function):
    """An operator's gradients, without the dispatcher."""

    @staticmethod
    def forward(
        ctx: Any, operator: Operator, run: Callable[[], Result], options: Options, *inputs: Tensor
    ) -> Result:
        ctx.operator, output = operator, run()
        operator.save(ctx, inputs, options, output)
        return output

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Gradients:
        return None, None, None, *ctx.operator.backward(ctx, grads if len(grads) > 1 else grads[0])


# `Function.apply` first spends microseconds on torch.func's transforms, which never get this far.
_apply_eagerly = super(torch.autograd.Function, _Eager).apply


def _copied(result: Tensor, out: Tensor) -> Tensor:
    if (out.shape, out.dtype, out.device) != (result.shape, result.dtype, result.device):
        raise ValueError(f"out must be a {result.dtype} {list(result.shape)} on {result.device}")
    return out.copy_(result)


_operators: dict[int, Operator] = {}


def operator_of(op: Op) -> Operator:
    if id(op) not in _operators:
        _operators[id(op)] = Operator(op)
    return _operators[id(op)]


@cache
def built_in_operator(name: str) -> Operator:
    return operator_of(catalog.built_in_op(name))


def _is_intercepted(inputs: tuple[Tensor, ...]) -> bool:
    """By a subclass such as FakeTensor, by a mode such as make_fx's, or by a transform such as vmap."""
    for x in inputs:
        if type(x) not in PLAIN_TENSORS:
            return True
    return torch._C._len_torch_dispatch_stack() > 0 or torch._C._are_functorch_transforms_active()


def _schema(op: Op) -> str:
    """A parameter that a schema cannot describe keeps its default in a graph."""
    names = op.input_names if catalog.is_built_in(op) else [f"x{i}" for i in range(len(op.input_names))]
    options = [
        f"{type(default).__name__} {name}={default!r}"
        for name, default in (op.params | OWN_ARGUMENTS).items()
        if type(default) in (bool, int, float, str)
        and SIMPLE_OPTION.fullmatch(f"{name}={default!r}")
        and not iskeyword(name)
    ]
    result = "Tensor[]" if has_own_signature(op) else "Tensor"
    return f"({', '.join([*(f'Tensor {name}' for name in names), '*', *options])}) -> {result}"


def _unused(name: str, taken: Container[str]) -> str:
    return next(new for new in chain([name], (f"{name}_{n}" for n in count(2))) if new not in taken)


@cache
def _parsed(config: str) -> "Config | None":
    return literal_eval(config) if config else None
