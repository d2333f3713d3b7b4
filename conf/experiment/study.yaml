# @package _global_
# The configurations of XAheli/Kernel-Profiling (Red Hat, BSD-3-Clause), under its names.
# Its figures are in conf/published/. fp32 matmuls run both as IEEE and as TF32.
ncu:
  longest_call_ms: 100
  cases_per_report: 76  # all of vector_add and bmm, so that G, H and FP16 Large share a file
  labels: [  # every width and dtype; the others repeat these kernels on more rows
    Config A, Config B, BF16, FP32, FP16, Config G, Config H, FP16 Large,
    "Data (32, 4K, 256)", "Data (64, 8K, 512)", "Data (64, 8K, 1K)", "Data (64, 8K, 1K, BF16)",
    "Data (64, 8K, 1K, FP16)", "Hidden (32, 2K, 4K)", "Hidden (32, 2K, 8K)",
  ]
experiment:
  max_rounds: 3
  time_cap_s: 5
  workloads:
    - {op: [vector_add], labels: ["Config A"], dtype: [fp32], shapes: [[32, 4096, 256]]}
    - {op: [vector_add], labels: ["Config B"], dtype: [fp32], shapes: [[64, 8192, 512]]}
    - {op: [vector_add], labels: ["BF16"], dtype: [bf16], shapes: [[64, 8192, 1024]]}
    - {op: [vector_add], labels: ["FP32"], dtype: [fp32], shapes: [[64, 8192, 1024]]}
    - {op: [vector_add], labels: ["FP16"], dtype: [fp16], shapes: [[64, 8192, 1024]]}
    - {op: [vector_add], labels: ["Config G"], dtype: [fp32], shapes: [[48, 12000, 1536]]}
    - {op: [vector_add], labels: ["Config C"], dtype: [fp32], shapes: [[64, 16384, 1024]]}
    - {op: [vector_add], labels: ["FP16 Large"], dtype: [fp16], shapes: [[64, 16000, 2048]]}
    - {op: [vector_add], labels: ["Config H"], dtype: [fp32], shapes: [[24, 48000, 2048]]}
    - {op: [vector_add], labels: ["Config D"], dtype: [fp32], shapes: [[32, 32768, 2048]]}
    - {op: [vector_add], labels: ["Config E"], dtype: [fp32], shapes: [[16, 65536, 4096]]}
    - {op: [vector_add], labels: ["Config F"], dtype: [fp32], shapes: [[8, 131072, 8192]]}

    - {op: [bmm], labels: ["Config A"], dtype: [fp32, tf32], shapes: [[32, 4096, 256, 256]]}
    - {op: [bmm], labels: ["Config B"], dtype: [fp32, tf32], shapes: [[64, 8192, 512, 512]]}
    - {op: [bmm], labels: ["FP32"], dtype: [fp32, tf32], shapes: [[64, 8192, 1024, 1024]]}
    - {op: [bmm], labels: ["FP16"], dtype: [fp16], shapes: [[64, 8192, 1024, 1024]]}
    - {op: [bmm], labels: ["Config G"], dtype: [fp32, tf32], shapes: [[48, 12000, 1536, 1536]]}
    - {op: [bmm], labels: ["Config C"], dtype: [fp32, tf32], shapes: [[64, 16384, 1024, 1024]]}
    - {op: [bmm], labels: ["FP16 Large"], dtype: [fp16], shapes: [[64, 16000, 2048, 2048]]}
    - {op: [bmm], labels: ["Config D"], dtype: [fp32, tf32], shapes: [[32, 32768, 2048, 2048]]}
    - {op: [bmm], labels: ["Config H"], dtype: [fp32, tf32], shapes: [[24, 48000, 2048, 2048]]}
    - {op: [bmm], labels: ["Config E"], dtype: [fp32, tf32], shapes: [[16, 65536, 4096, 4096]]}
    - {op: [bmm], labels: ["Config F"], dtype: [fp32, tf32], shapes: [[8, 131072, 8192, 8192]]}

    - {op: [softmax], labels: ["Batch (B=1)"], dtype: [fp32], shapes: [[1, 2048, 4096]]}
    - {op: [softmax], labels: ["Batch (B=8)"], dtype: [fp32], shapes: [[8, 2048, 4096]]}
    - {op: [softmax], labels: ["Batch (B=32)"], dtype: [fp32], shapes: [[32, 2048, 4096]]}
    - {op: [softmax], labels: ["Batch (B=128)"], dtype: [fp32], shapes: [[128, 2048, 4096]]}
    - {op: [softmax], labels: ["Data (32, 16K, 1024)"], dtype: [fp32], shapes: [[32, 16384, 1024]]}
    - {op: [softmax], labels: ["Data (32, 4K, 256)"], dtype: [fp32], shapes: [[32, 4096, 256]]}
    - {op: [softmax], labels: ["Data (64, 8K, 1K)"], dtype: [fp32], shapes: [[64, 8192, 1024]]}
    - {op: [softmax], labels: ["Data (64, 8K, 1K, BF16)"], dtype: [bf16], shapes: [[64, 8192, 1024]]}
    - {op: [softmax], labels: ["Data (64, 8K, 1K, FP16)"], dtype: [fp16], shapes: [[64, 8192, 1024]]}
    - {op: [softmax], labels: ["Data (64, 8K, 512)"], dtype: [fp32], shapes: [[64, 8192, 512]]}
    - {op: [softmax], labels: ["Hidden (32, 2K, 1K)"], dtype: [fp32], shapes: [[32, 2048, 1024]]}
    - {op: [softmax], labels: ["Hidden (32, 2K, 4K)"], dtype: [fp32], shapes: [[32, 2048, 4096]]}
    - {op: [softmax], labels: ["Hidden (32, 2K, 8K)"], dtype: [fp32], shapes: [[32, 2048, 8192]]}
    - {op: [softmax], labels: ["Seq (32, 4K, 4K)"], dtype: [fp32], shapes: [[32, 4096, 4096]]}
    - {op: [softmax], labels: ["Seq (32, 8K, 4K)"], dtype: [fp32], shapes: [[32, 8192, 4096]]}
    - {op: [softmax], labels: ["Seq (32, 16K, 4K)"], dtype: [fp32], shapes: [[32, 16384, 4096]]}

    - {op: [softmax_backward], labels: ["Batch (B=1)"], dtype: [fp32], shapes: [[1, 2048, 4096]]}
    - {op: [softmax_backward], labels: ["Batch (B=8)"], dtype: [fp32], shapes: [[8, 2048, 4096]]}
    - {op: [softmax_backward], labels: ["Batch (B=32)"], dtype: [fp32], shapes: [[32, 2048, 4096]]}
    - {op: [softmax_backward], labels: ["Batch (B=128)"], dtype: [fp32], shapes: [[128, 2048, 4096]]}
    - {op: [softmax_backward], labels: ["Data (32, 16K, 1024)"], dtype: [fp32], shapes: [[32, 16384, 1024]]}
    - {op: [softmax_backward], labels: ["Data (32, 4K, 256)"], dtype: [fp32], shapes: [[32, 4096, 256]]}
    - {op: [softmax_backward], labels: ["Data (64, 8K, 1K)"], dtype: [fp32], shapes: [[64, 8192, 1024]]}
    - {op: [softmax_backward], labels: ["Data (64, 8K, 1K, BF16)"], dtype: [bf16], shapes: [[64, 8192, 1024]]}
    - {op: [softmax_backward], labels: ["Data (64, 8K, 1K, FP16)"], dtype: [fp16], shapes: [[64, 8192, 1024]]}
    - {op: [softmax_backward], labels: ["Data (64, 8K, 512)"], dtype: [fp32], shapes: [[64, 8192, 512]]}
    - {op: [softmax_backward], labels: ["Hidden (32, 2K, 1K)"], dtype: [fp32], shapes: [[32, 2048, 1024]]}
    - {op: [softmax_backward], labels: ["Hidden (32, 2K, 4K)"], dtype: [fp32], shapes: [[32, 2048, 4096]]}
    - {op: [softmax_backward], labels: ["Hidden (32, 2K, 8K)"], dtype: [fp32], shapes: [[32, 2048, 8192]]}
    - {op: [softmax_backward], labels: ["Seq (32, 4K, 4K)"], dtype: [fp32], shapes: [[32, 4096, 4096]]}
    - {op: [softmax_backward], labels: ["Seq (32, 8K, 4K)"], dtype: [fp32], shapes: [[32, 8192, 4096]]}
    - {op: [softmax_backward], labels: ["Seq (32, 16K, 4K)"], dtype: [fp32], shapes: [[32, 16384, 4096]]}
