import pytest

from kernelscope.analysis.techniques import find_techniques

PYTHON = [
    ("autotuning", "tuner = triton.autotune(configs, key=['n'])"),
    ("warps", "add[grid](x, num_warps=8)"),
    ("stages", "config = {'num_stages': 3}"),
    ("TMA", "tiles = tl.make_tensor_descriptor(x)"),
    ("tensor cores", "total = tl.dot(a, b, total)"),
    ("tensor cores", "total = torch.addmm(total, a[tile_m, tile_k], b[tile_k, tile_n])"),
    ("cache hints", "x = tl.load(p, eviction_policy='evict_last')"),
]
CUDA = [
    ("warps", "constexpr int WARPS = 8;"),
    ("stages", "#define STAGES 4"),
    ("vector width", "float4 v = source[i];"),
    ("vector width", "struct alignas(N * sizeof(T)) Pack { T at[N]; };"),
    ("TMA", 'asm("cp.async.bulk.tensor.2d [%0];");'),
    ("tensor cores", 'asm("wgmma.mma_async.sync.aligned;");'),
    ("cache hints", "x = __ldcs(p);"),
]


def cited(name, source, dtype="fp16"):
    return [(found.name, found.line) for found in find_techniques({name: source}, dtype)]


@pytest.mark.parametrize(("technique", "line"), PYTHON)
def test_python_is_cited_by_its_code_alone(technique, line):
    prose = f'"""Größe: {line}\n"""\nµ = 1  # {line}\nprint("try {line}")\n'
    assert cited("k.py", prose) == []
    assert cited("k.py", prose + line) == [(technique, 5)]


@pytest.mark.parametrize(("technique", "line"), CUDA)
def test_cuda_is_cited_by_its_code_alone(technique, line):
    prose = f"__global__ void k(); // {line}\n/*\n{line} */\n#if 0\n{line}\n#endif\n#define N 1 // {line}\n"
    assert cited("k.cu", prose) == []
    assert cited("k.cu", prose + line) == [(technique, 8)]
    assert cited("inline.py", f"SOURCE = r'''\n{prose}'''") == []
    assert cited("inline.py", f"SOURCE = r'''\n{prose}{line}\n'''") == [(technique, 9)]


def test_no_claim_without_grounds():
    assert cited("k.py", "tl.dot(a, b)", dtype="fp32") == []
    assert cited("k.py", "torch.bmm(a, b)") == []
    assert cited("k.py", "helion.kernel(autotune_effort='none')") == []
    assert cited("k.py", "def broken(:  # num_warps=4") == []
