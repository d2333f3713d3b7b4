"""The fastest built-in kernel of each op, for use in a model: `from kernelscope.ops import mm, softmax`.

docs/models.md has the rules, and docs/catalog.md each op's inputs and parameters.
"""

from typing import Any

import torch
from torch import Tensor

from kernelscope.toolchain.catalog import best_kernels
from kernelscope.toolchain.operators import Result, built_in_operator


class Function:
    def __init__(self, name: str) -> None:
        self.__name__, self.languages = name, tuple(best_kernels(name))
        self._operator = built_in_operator(name)

    def __call__(
        self,
        *inputs: Tensor,
        language: str | None = None,
        out: Result | None = None,
        tf32: bool = False,
        **params: Any,
    ) -> Result:
        """`language` is "cuda", "triton" or "helion", in place of the fastest. `params` are the op's own."""
        if language is not None and language not in self.languages:
            raise ValueError(
                f"{self.__name__} is written in {', '.join(self.languages)}, and not in {language}"
            )
        if inputs and getattr(inputs[0], "is_meta", False):  # where a kernel would compile
            result = self._operator.overload(*inputs, tf32=tf32, **params)
            return tuple(result) if self._operator.has_several_outputs else result
        return self._operator.call(language or "", inputs, out, tf32, None, params)

    def __repr__(self) -> str:
        return f"kernelscope.ops.{self.__name__}({', '.join(self._operator.op.input_names)})"

    def __reduce__(self) -> str:
        """By name, so that a module which holds one can be copied and saved."""
        return self.__name__


class FunctionWithForward(Function):
    """Where a gradient is needed, `forward` runs instead. Its further results are for the backward pass."""

    def __init__(self, name: str, forward: Function) -> None:
        super().__init__(name)
        self._forward = forward

    def __call__(self, *inputs: Tensor, out: Result | None = None, **options: Any) -> Result:
        if out is None and torch.is_grad_enabled() and any(x.requires_grad for x in inputs):
            return self._forward(*inputs, **options)[0]
        return super().__call__(*inputs, out=out, **options)


# Matrix products
mm = Function("mm")
bmm = Function("bmm")
addmm = Function("addmm")
scaled_mm = Function("scaled_mm")
int4_mm = Function("int4_mm")

# Along rows
softmax = Function("softmax")
softmax_backward = Function("softmax_backward")
layer_norm = Function("layer_norm")
rms_norm = Function("rms_norm")
rms_norm_backward = Function("rms_norm_backward")
cross_entropy = Function("cross_entropy")
scale_rows = Function("scale_rows")
rope = Function("rope")

# Attention
attention_forward = Function("attention_forward")
attention_backward = Function("attention_backward")
attention = FunctionWithForward("attention", attention_forward)

# Others
conv2d = Function("conv2d")
max_pool2d = Function("max_pool2d")
dropout = Function("dropout")

# Elementwise
abs = Function("abs")
bitwise_and = Function("bitwise_and")
bitwise_not = Function("bitwise_not")
bitwise_or = Function("bitwise_or")
clamp = Function("clamp")
cos = Function("cos")
div = Function("div")
eq = Function("eq")
exp = Function("exp")
ge = Function("ge")
gelu = Function("gelu")
gt = Function("gt")
isinf = Function("isinf")
isnan = Function("isnan")
le = Function("le")
lt = Function("lt")
mul = Function("mul")
ne = Function("ne")
neg = Function("neg")
pow = Function("pow")
relu = Function("relu")
rsqrt = Function("rsqrt")
sigmoid = Function("sigmoid")
silu = Function("silu")
sin = Function("sin")
sub = Function("sub")
swiglu = Function("swiglu")
swiglu_backward = Function("swiglu_backward")
tanh = Function("tanh")
vector_add = Function("vector_add")
