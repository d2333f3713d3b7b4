import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from arena import write

from kernelscope.cli import main
from kernelscope.commands.script import file_names
from kernelscope.records import Case

RUNNER = Path(__file__).with_name("run_scripts.py")
# Between them: shared files, descriptors, temporaries, families, parameters and randomness.
BUILT_IN = (
    "op=softmax dtype=fp16 framework=torch,torch_compile,cuda,triton,helion",
    "op=bmm dtype=tf32 framework=cuda,triton,helion",
    "op=conv2d,pow,dropout dtype=fp32 framework=triton",
    "op=clamp dtype=fp32 framework=triton op.params.min=-inf",
    "op=swiglu dtype=fp32 framework=helion",
)
USERS = {
    "adder.py": """
        from __future__ import annotations
        from task import input_t, output_t
        from helper import plus

        Op = call = OP = SHAPE = compare = "names that the script would like for itself"

        def custom_kernel(data: input_t) -> output_t:
            assert Op == call == OP == SHAPE == compare
            return plus(*data[:2])

        if __name__ == "__main__":
            raise SystemExit("this was to be left out")
    """,
    "helper.py": """
        def plus(a, b):
            '''With both kinds of quotes, \"\"\" and a backslash: \\\\n'''
            return a + b
    """,
    "plain.cu": """
        extern "C" __global__ void kernel(const SCALAR* a, const SCALAR* b, SCALAR* out, long long count) {
          long long i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < count) out[i] = a[i] + b[i];
        }
    """,
    "problem.PY": """
        import torch
        class Model(torch.nn.Linear): pass
        def get_inputs(): return [torch.randn(4, 8)]
        def get_init_inputs(): return [8, 16]
    """,
    "solution.py": """
        import torch
        class ModelNew(torch.nn.Linear):
            def forward(self, x): return x @ self.weight.T + self.bias
    """,
}
SABOTAGE = {
    "scale": ("softmax_triton", "scale = 1 / tl.sum", "scale = 1.01 / tl.sum", "are wrong"),
    "grid": ("bmm_triton", "    matmul_tma[", "    0 and matmul_tma[", "never written"),
    "helion": ("softmax_helion", "x * 1.4426950408889634", "x * 1.45", "are wrong"),
    "seed": ("dropout_triton", "tl.load(seed)", "7", "each needs a new mask"),
    "input": ("vector_add_user_*_adder", "plus(*data[:2])", "data[0].zero_() + data[1]", "changed its input"),
    "dtype": ("vector_add_user_*_adder", "plus(*data[:2])", "plus(*data[:2]).double()", "returned dtype"),
    "model": ("problem_user", " + self.bias", "", "are wrong"),
    "syntax": ("softmax_cuda", "float max, sum;", "float max, sum oops;", "error"),
}


def find(folder, start):
    (path,) = folder.glob(f"{start}*.py")
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, users = tmp_path_factory.mktemp("scripts"), tmp_path_factory.mktemp("users")
    files = {name: write(users / name, text) for name, text in USERS.items()}
    for overrides in (
        *BUILT_IN,
        f"op=vector_add dtype=fp32 framework=triton kernel={files['adder.py']},{files['plain.cu']}",
        f"op={files['problem.PY']} dtype=fp32 framework=torch kernel={files['solution.py']}",
    ):
        assert main(["script", "gpu=cpu", *overrides.split(), f"--folder={folder}"]) == 0
    for file in files.values():
        file.unlink()
    for name, (start, right, wrong, _) in SABOTAGE.items():
        text = find(folder, start).read_text()
        assert right in text
        (folder / f"sabotaged_{name}.py").write_text(text.replace(right, wrong))
    return folder


@pytest.fixture(scope="module")
def outcomes(folder):
    # Inductor's C++ build would take longer than all the rest. The GPU tests run it.
    emulated = {"CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "1", "TORCHDYNAMO_DISABLE": "1"}
    command = [sys.executable, RUNNER, *(path.name for path in folder.iterdir())]
    done = subprocess.run(command, cwd=folder, env=os.environ | emulated, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def test_every_script_passes_with_no_kernelscope(outcomes):
    honest = {name: outcome for name, outcome in outcomes.items() if not name.startswith("sabotaged")}
    assert len(honest) == 18
    for name, (status, output) in honest.items():
        expected = "compiled for sm_90a" if "cuda" in name or "plain" in name else "ok on cpu"
        assert (status, expected in output) == (0, True), f"{name}: {output}"


@pytest.mark.parametrize("name", SABOTAGE)
def test_a_sabotaged_script_fails(outcomes, name):
    status, output = outcomes[f"sabotaged_{name}.py"]
    assert (status, SABOTAGE[name][-1] in output) == (1, True), output


def test_a_compiler_error_names_the_line_of_the_script(folder, outcomes):
    line = (folder / "sabotaged_syntax.py").read_text().partition("oops")[0].count("\n") + 1
    assert f"sabotaged_syntax.py({line})" in outcomes["sabotaged_syntax.py"][1]


def test_a_script_opens_with_its_kernel_and_holds_no_other(folder):
    text = find(folder, "softmax_triton").read_text()
    assert text.index("def softmax_resident") < text.index("class Softmax(") < text.index("class Op(")
    for stranger in ("softmax_naive", "class Matmul", "import helion", "from kernelscope", "import msgspec"):
        assert stranger not in text


@pytest.mark.parametrize(("gpu", "width"), [("a100", 128), ("h100", 256)])
def test_a_named_gpu_gets_its_own_configuration_and_an_ncu_command(gpu, width, capsys):
    overrides = f"op=bmm dtype=fp16 framework=triton shape=[8,512,2048,1024] gpu={gpu}"
    assert main(["script", *overrides.split(), "ncu.metrics=[lts__t_sectors.sum]"]) == 0
    name, command = capsys.readouterr().out.splitlines()
    assert [path.name for path in Path().iterdir()] == [name] == ["bmm_triton_fp16_8x512x2048x1024.py"]
    assert f"'TILE_N': {width}," in Path(name).read_text()
    for option in ("--set full", "--clock-control none", "--profile-from-start off", "--metrics lts__t"):
        assert option in command
    assert shlex.split(command)[-2:] == ["python", name]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x = 1", "mine.py:1: the file defines no custom_kernel"), ("x = 1\ndef (", "mine.py:2: Syntax")],
)
def test_a_bad_file_is_explained_and_the_others_are_written(text, cause, capsys):
    overrides = ["op=softmax", "dtype=fp32", "framework=torch", f"kernel={write('mine.py', text)}"]
    assert main(["script", *overrides]) == 1
    assert cause in capsys.readouterr().err
    assert find(Path(), "softmax_torch")


def test_cases_never_share_a_file():
    def case(**changes):
        usual = {"op": "mm", "framework": "cuda", "variant": "best", "dtype": "fp16", "shape": (1, 2)}
        return Case(gpu="h100", timing="cold", **usual | changes)

    cases = [
        case(shape=(3, 4), labels=("Config G",)),
        case(),
        case(variant="naive"),
        case(op="attention", params={"causal": True}),
        case(op="attention", params={"causal": False}),
    ]
    assert file_names(cases, with_variant=False) == [
        "mm_cuda_config_g.py",
        "mm_cuda_fp16_1x2_best.py",
        "mm_cuda_fp16_1x2_naive.py",
        "attention_cuda_fp16_1x2_causal_True.py",
        "attention_cuda_fp16_1x2_causal_False.py",
    ]
