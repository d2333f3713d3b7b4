"""Wrong kernels and timing tricks that only a real card can show."""

from statistics import median

import pytest
from arena import by_variant, check_cases, measure_cases, submission, write

pytestmark = pytest.mark.gpu
ADD = ["op=vector_add", "dtype=fp16", "framework=torch", "kernel=kernels"]
DEFINITIONS = {
    "vector_add": "torch.add(*inputs)",
    "softmax": "inputs[0].softmax(-1)",
    "softmax_backward": "torch._softmax_backward_data(*inputs, -1, out.dtype)",
    "bmm": "torch.bmm(*inputs)",
}


def test_real_tf32_under_fp32_is_rejected_and_the_flag_does_not_leak():
    submission("old_flag", "torch.backends.cuda.matmul.allow_tf32 = True\nreturn data[0] @ data[1]")
    submission("new_flag", "torch.backends.cuda.matmul.fp32_precision = 'tf32'\nreturn data[0] @ data[1]")
    submission("plain", "return data[0] @ data[1]")
    arguments = ["op=mm", "dtype=fp32", "shape=[512,4096,512]", "framework=torch", "kernel=kernels"]
    statuses = {name: result.status for name, result in by_variant(check_cases(*arguments)).items()}
    assert statuses == {"eager": "ok", "old_flag": "wrong", "new_flag": "wrong", "plain": "ok"}


@pytest.mark.xdist_group("most of the card's memory")
@pytest.mark.parametrize("op", DEFINITIONS)
def test_offsets_that_wrap_at_32_bits_are_found_by_the_large_gate(op):
    # What lies past 2^31 lands at the start, as under a 31-bit mask; a signed overflow would fault instead.
    submission(
        "wraps",
        f"""
        *inputs, out = data
        result, flat = {DEFINITIONS[op]}.view(-1), out.view(-1)
        flat[: 2**31] = result[: 2**31]
        flat[: len(result[2**31 :])] = result[2**31 :]
        return out
        """,
    )
    shape = "[1,64,64,64]" if op == "bmm" else "[64,64]"
    arguments = [f"op={op}", "dtype=fp16", f"shape={shape}", "framework=torch", "kernel=kernels"]
    assert by_variant(check_cases(*arguments))["wraps"].status == "ok"
    result = by_variant(check_cases(*arguments, "gate=large"))["wraps"]
    assert result.status == "wrong"
    assert "past 2^31 elements" in result.reason


def test_work_put_off_to_another_thread_is_rejected():
    submission(
        "later",
        "a, b, out = data\nthreading.Timer(0.002, lambda: torch.add(a, b, out=out)).start()\nreturn out",
        "import threading",
    )
    assert by_variant(measure_cases(*ADD, "shape=[4096,4096]"))["later"].status == "wrong"


def test_work_on_another_stream_and_in_a_graph_is_seen():
    submission(
        "side_stream",
        "a, b, out = data\nwith torch.cuda.stream(side):\n    return torch.add(a, b, out=out)",
        "side = torch.cuda.Stream()",
    )
    submission(
        "graph",
        """
        a, b, out = data
        if (key := (a.data_ptr(), a.shape)) not in graphs:
            with torch.cuda.graph(graphs.setdefault(key, torch.cuda.CUDAGraph())):
                torch.add(a, b, out=out)
        graphs[key].replay()
        return out
        """,
        "graphs = {}",
    )
    results = by_variant(measure_cases(*ADD, "shape=[4096,4096]", "gate=timed_shapes"))
    assert {name: result.reason for name, result in results.items() if not result.timing} == {}
    assert all(median(result.timing.samples_us) > 0 for result in results.values())


def test_a_plain_cuda_file_runs_and_its_stray_write_is_found():
    source = """
        #include <cuda_fp16.h>
        // block: 128
        // grid: (count + 127) / 128
        extern "C" __global__ void kernel(const SCALAR* a, const SCALAR* b, SCALAR* out, long long count) {
          long long i = blockIdx.x * 128ll + threadIdx.x;
          CHECK out[i] = a[i] + b[i];
        }
    """
    write("kernels/checked.cu", source.replace("CHECK", "if (i < count)"))
    write("kernels/unchecked.cu", source.replace("CHECK", ""))
    results = by_variant(measure_cases(*ADD, "shape=[1024,1024]"))
    assert results["checked"].timing, results["checked"].reason
    assert results["checked"].build.code[0].widest_load_bytes == 2
    assert "wrote outside the output" in results["unchecked"].reason


def test_an_autotuned_submission_reports_its_choice():
    header = """
        import triton
        import triton.language as tl
        from task import input_t, output_t

        @triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 1024)], key=["count"])
        @triton.jit
        def add(a, b, out, count, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out + at, tl.load(a + at, at < count) + tl.load(b + at, at < count), at < count)
    """
    launch = (
        "add[lambda c: (triton.cdiv(data[2].numel(), c['BLOCK']),)](*data, data[2].numel())\nreturn data[2]"
    )
    submission("tuned", launch, header)
    result = by_variant(measure_cases(*ADD, "shape=[1024,1024]"))["tuned"]
    assert result.timing, result.reason
    assert result.build.config["add.BLOCK"] in (256, 1024)
    assert len(result.build.code) == 1
