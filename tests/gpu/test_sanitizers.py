"""compute-sanitizer finds nothing in any CUDA kernel, on small shapes that take each of its paths."""

import threading

import pytest

from kernelscope.devices import discovery
from kernelscope.ncu.tools import find_tool
from kernelscope.sweep.planning import make_plan
from kernelscope.sweep.sanitize import ENVIRONMENT, sanitizer_command
from kernelscope.sweep.workers.supervisor import Worker

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not find_tool("compute-sanitizer"), reason="no sanitizer")]

ROWS = "op=softmax,softmax_backward,layer_norm,rms_norm,rms_norm_backward,cross_entropy"
FMA_STEPS = "variant=naive,coalesced,tiled,blocktile_2d,vectorized,vectorized_transposed,warptile"
LAYOUTS = ["op.params.layout=nt,tn", "gate=timed_shapes"]
INT4 = ["op=int4_mm", "variant=streaming,wgmma", "gate=timed_shapes"]
ATTENTION = [
    "op=attention_forward,attention_backward",
    "variant=mma,wgmma,overlapped",
    "dtype=bf16",
    "gate=timed_shapes",
]
SWEEPS = {
    "elements": [
        ["op=vector_add", "variant=naive,vectorized", "dtype=fp32,fp16", "shape=[4099]"],
        ["op=softmax", "variant=naive", "dtype=fp16", "shape=[3,300]"],
        ["op=gelu,pow,lt,clamp", "dtype=fp16", "shape=[4099]"],
        ["op=rope", "dtype=fp16", "shape=[2,3,4,64]"],
    ],
    "rows": [
        [
            ROWS,
            "dtype=bf16",
            "shape=[5,24],[139,13],[37,61],[3,781],[3,4096],[2,20008],[3,50257],[1,1100001]",
            "gate=timed_shapes",
        ]
    ],
    "fma": [
        ["op=bmm", FMA_STEPS, "dtype=fp32", "shape=[2,136,72,264],[3,67,45,131]", "gate=timed_shapes"],
        [*LAYOUTS, "op=addmm", "variant=warptile", "dtype=fp32,fp16", "shape=[1544,72,1544],[67,45,131]"],
    ],
    "tensor cores": [
        ["op=bmm", "variant=tensor_core,wgmma,wgmma_persistent", "dtype=fp16,tf32", "shape=[2,136,520,264]"],
        ["op=addmm", "variant=wgmma_split,wgmma_persistent", "dtype=fp16", "shape=[5,1032,136]"],
        [
            "op=addmm",
            "variant=wgmma_deep_split",
            "dtype=fp16",
            "shape=[261,4107,257],[5,2056,136]",
            "gate=timed_shapes",
        ],
        ["op=mm", "dtype=bf16", "shape=[1100,136,8200],[200,1032,1000]", "gate=timed_shapes"],
    ],
    "attention": [
        [*ATTENTION, "shape=[1,2,300,128],[1,2,300,40]"],
        [*ATTENTION, "shape=[1,4,300,128],[1,4,300,64]", "op.params.causal=true", "op.params.group=2"],
    ],
    "quantized": [
        ["op=scaled_mm", "shape=[2100,272,4112],[261,259,257],[5,2064,136]", "gate=timed_shapes"],
        [*INT4, "shape=[1,2176,24],[19,640,136],[70,1024,14336],[3,4096,8456]"],
    ],
    "layouts": [
        [
            *LAYOUTS,
            "op=addmm",
            "variant=wgmma_split,wgmma_persistent",
            "dtype=bf16",
            "shape=[261,259,257],[5,520,136],[520,21,136]",
        ],
        [*LAYOUTS, "op=mm", "dtype=tf32", "shape=[261,259,257]"],
        ["op=swiglu_backward", "dtype=bf16", "shape=[4099]"],
        ["op=scale_rows", "dtype=bf16", "shape=[7,587]"],
    ],
}


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("family", SWEEPS)
def test_nothing_is_found(family, tool):
    plans = [make_plan(["framework=cuda", *overrides]) for overrides in SWEEPS[family]]
    worker = Worker(discovery.visible_gpus()[0], threading.Event(), sanitizer_command(tool), ENVIRONMENT)
    try:
        for task in (task for plan in plans for task in plan.tasks):
            worker.run("kernelscope.sweep.workers.jobs:exercise", task.only(*task.planned_cases[1:]))
            assert [
                result.reason for result in worker.settled.values() if result.status != "unsupported"
            ] == []
        status = worker.finish(60)
    finally:
        worker.close()
    assert status == 0, worker.whole_output()[-5000:]
    assert "SUMMARY: 0 " in worker.whole_output()
