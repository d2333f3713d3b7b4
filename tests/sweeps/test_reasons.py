"""A failure's one line names its cause."""

import pytest
import torch

from kernelscope.sweep.workers.failures import judge


def judged(action):
    with pytest.raises(RuntimeError) as caught:
        action()
    return judge(caught.value, None)


@pytest.mark.parametrize(
    ("error", "status"), [(KeyError("tile"), "error"), (torch.OutOfMemoryError("no room"), "out_of_memory")]
)
def test_what_the_compiler_behind_torch_compile_raised(error, status):
    def compiler(graph, inputs):
        raise error

    torch.compiler.reset()
    assert judged(lambda: torch.compile(torch.neg, backend=compiler)(torch.ones(3))) == (
        status,
        f"BackendCompilerFailed: backend='compiler' raised: {type(error).__name__}: {error}",
    )


def test_a_message_that_opens_with_a_heading():
    _, reason = judged(lambda: torch.nn.Linear(2, 2, bias=False).load_state_dict({}))
    assert reason.strip().endswith('for Linear: Missing key(s) in state_dict: "weight".')
