"""`@kernel` turns a launcher into a function that checks its arguments and picks its configuration."""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import get_ident
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from kernelscope.devices.chips import Chip
from kernelscope.devices.target import assumed_target, target_of
from kernelscope.errors import Unsupported
from kernelscope.op import Op, Params, Shape
from kernelscope.precision import PRECISIONS, Precision
from kernelscope.signature import tensors_in
from kernelscope.toolchain.arguments import examine
from kernelscope.toolchain.catalog import is_built_in
from kernelscope.toolchain.observed import is_observed
from kernelscope.toolchain.operators import operator_of

if TYPE_CHECKING:
    from kernelscope.toolchain.replay import Replay
    from kernelscope.toolchain.tuned import Choice

Config = dict[str, Any]
VECTOR_BYTES = 16  # the widest access of a GPU thread, which must be aligned to its size


@dataclass(frozen=True)
class Problem:
    """All that the choice of a configuration may depend on."""

    shape: Shape
    precision: Precision
    target: Chip
    params: Params = ()

    def param(self, name: str) -> Any:
        return dict(self.params)[name]

    @property
    def itemsize(self) -> int:
        return self.precision.storage.itemsize


@dataclass(slots=True)
class _Call:
    """What calls with the same shapes and strides share. Finding it out takes as long as a launch."""

    problem: Problem
    shape: Shape  # this and the next two are the output's
    dtype: torch.dtype
    device: torch.device
    spans: list[int]  # of each input, in bytes
    needs_copies: bool
    launches: int = 0
    replay: "Replay | None" = None


@dataclass
class Kernel:
    op: Op
    launch: Callable[..., object]  # (*inputs, out, problem, config)
    candidates: Callable[[Problem], list[Config]]  # all valid for the problem; the first is the default
    file: Path
    reads_in_place: Callable[[Tensor], bool] = Tensor.is_contiguous  # any other input is copied first
    _choices: dict[Problem, "Choice"] = field(default_factory=dict, init=False, repr=False)
    _calls: dict[tuple[object, ...], _Call] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self._operator = operator_of(self.op)
        self._name = self._operator.add(self)

    def __deepcopy__(self, memo: object) -> "Kernel":
        return self  # as a function does, so that a model which holds one can be copied

    def __reduce__(self) -> tuple[object, ...]:
        """Another process gets none of this one's operators and launches."""
        return Kernel, (self.op, self.launch, self.candidates, self.file, self.reads_in_place)

    def __call__(
        self,
        *inputs: Tensor,
        out: Tensor | None = None,
        tf32: bool = False,
        config: Config | None = None,
        **params: Any,
    ) -> Tensor:
        """Run the kernel. `tf32` lets fp32 matrices be multiplied in TF32; `params` are the op's own."""
        return self._operator.call(self._name, inputs, out, tf32, config, params)

    def run(
        self,
        inputs: Sequence[Tensor],
        out: Tensor | None,
        tf32: bool,
        config: Config | None,
        params: dict[str, Any],
    ) -> Tensor:
        """The call itself, below tracing and autograd."""
        layouts = [(x.shape, x.stride(), x.dtype, x.device) for x in inputs]
        place = get_ident() if inputs[0].is_cuda else assumed_target()  # a replay belongs to its thread
        key = (place, tf32, None if config is None else repr(config), *params.items(), *layouts)
        call = self._calls.get(key) or self._calls.setdefault(key, self._examine(inputs, tf32, params))
        addresses = [x.data_ptr() for x in inputs]
        if call.needs_copies or math.gcd(VECTOR_BYTES, *addresses) < VECTOR_BYTES:
            return self.run([self._readable(x) for x in inputs], out, tf32, config, params)
        if out is not None:
            _check_out(out, call, addresses)
        if call.replay and call.replay.gpu == torch._C._cuda_getDevice() and not is_observed():
            return call.replay(addresses, out)
        if out is None:
            out = torch.empty(call.shape, dtype=call.dtype, device=call.device)
        if all(call.spans):
            with torch.cuda.device_of(out):
                self._launch(
                    call, [*inputs, out], self.choice(call.problem).config if config is None else config
                )
        else:
            self.op.write_empty_sum(*inputs, out=out)
        return out

    def _launch(self, call: _Call, tensors: list[Tensor], config: Config) -> None:
        """The first call compiles. The second is recorded, if its launcher is ours and so keeps no state."""
        if is_observed():  # perhaps as another build, such as one for a debugger
            call.launches, call.replay = 0, None
        call.launches += 1
        if call.launches == 2 and tensors[0].is_cuda and torch.version.cuda and is_built_in(self.launch):
            from kernelscope.toolchain.replay import record  # which a script of one case goes without

            call.replay = record(lambda *tensors: self.launch(*tensors, call.problem, config), tensors)
        else:
            self.launch(*tensors, call.problem, config)

    def _examine(self, inputs: Sequence[Tensor], tf32: bool, params: dict[str, Any]) -> _Call:
        problem, op = self.problem_of(*inputs, tf32=tf32, **params), self.op.with_params(**params)
        output = op.output_shape(problem.shape), op.output_dtype(problem.precision), inputs[0].device
        return _Call(problem, *output, list(map(_span, inputs)), not all(map(self.reads_in_place, inputs)))

    def _readable(self, x: Tensor) -> Tensor:
        if self.reads_in_place(x) and x.data_ptr() % VECTOR_BYTES == 0:
            return x
        return x.clone(memory_format=torch.contiguous_format)

    def problem_of(self, *inputs: Tensor, tf32: bool = False, **params: Any) -> Problem:
        op, shape, precision = examine(self.op, inputs, tf32, params)
        op = op.with_params(**op.params_of(*inputs) | params)
        return Problem(shape, precision, target_of(inputs[0].device), tuple(op.params.items()))

    def choice(self, problem: Problem) -> "Choice":
        if problem not in self._choices:
            # Only here, since a script of one case comes with its configuration and without this module.
            from kernelscope.toolchain.tuned import choose, entries_for

            entries = entries_for(self.file, self.op.name, problem.precision.name, problem.target.gpu)
            configs = self.candidates(problem)
            # Where the kernel's own rule tells two shapes apart, what suits one is no guide to the other.
            entries = [(own, e) for own, e in entries if self._default_at(problem, e.shape) == configs[0]]
            place = (problem.shape, dict(problem.params))
            self._choices[problem] = choose(self.file, entries, *place, configs, self.op.params)
        return self._choices[problem]

    def _default_at(self, problem: Problem, shape: Shape) -> Config | None:
        with suppress(Unsupported):
            return self.candidates(replace(problem, shape=shape))[0]
        return None


class SignatureKernel(Kernel):
    """For an op with a `signature` of its own. Its launcher gets the arguments as they are."""

    def __post_init__(self) -> None:
        """PyTorch's operators take no such arguments, so it is called directly."""

    def __reduce__(self) -> tuple[object, ...]:
        return SignatureKernel, super().__reduce__()[1]

    def __call__(
        self, *inputs: Any, out: Any = None, tf32: bool = False, config: Config | None = None, **params: Any
    ) -> Any:
        problem, tensors = self.problem_of(*inputs, tf32=tf32, **params), tensors_in(inputs)
        if out is None:
            signature = self.op.with_params(**params).signature(problem.shape, problem.precision)
            given = dict(zip(signature.inputs, tensors, strict=True))
            _, out = signature.filled(
                lambda spec: given[spec] if spec in given else spec.empty(tensors[0].device)
            )
        with torch.cuda.device_of(tensors[0]):
            self.launch(*inputs, out, problem, self.choice(problem).config if config is None else config)
        return out

    def problem_of(self, *inputs: Any, tf32: bool = False, **params: Any) -> Problem:
        op, tensors = self.op.with_params(**params), tensors_in(inputs)
        shape, layouts = op.shape_of(*inputs), [(tuple(x.shape), x.dtype, x.stride()) for x in tensors]
        for precision in (each for each in PRECISIONS.values() if (each.name == "tf32") == tf32):
            if layouts == [(x.shape, x.dtype, x.stride) for x in op.signature(shape, precision).inputs]:
                return Problem(shape, precision, target_of(tensors[0].device), tuple(op.params.items()))
        raise ValueError(f"{op.name} cannot take these shapes, dtypes and strides: {layouts}")


def kernel(
    op: Op,
    candidates: Callable[[Problem], list[Config]] = lambda problem: [{}],
    reads_in_place: Callable[[Tensor], bool] = Tensor.is_contiguous,
) -> Callable[[Callable[..., object]], Kernel]:
    kind = Kernel if type(op).signature is Op.signature else SignatureKernel
    return lambda launch: kind(op, launch, candidates, Path(inspect.getfile(launch)), reads_in_place)


def _span(x: Tensor) -> int:
    """The bytes from its first element to the end of its last."""
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return (last + 1) * x.itemsize if x.numel() else 0


def _check_out(out: Tensor, call: _Call, input_addresses: list[int]) -> None:
    start, wanted = out.data_ptr(), (call.shape, call.dtype, call.device)
    if (out.shape, out.dtype, out.device) != wanted or not out.is_contiguous() or start % VECTOR_BYTES:
        raise ValueError(
            f"out must be a contiguous, 16-byte aligned {call.dtype} {list(call.shape)} on {call.device}"
        )
    end = start + out.nbytes
    for address, span in zip(input_addresses, call.spans, strict=True):
        if address < end and start < address + span and not out.is_meta:
            raise ValueError("out must not overlap an input")


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def next_power_of_2(count: int) -> int:
    return 1 << (count - 1).bit_length()
