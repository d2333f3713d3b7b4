# Figures published in XAheli/Kernel-Profiling on GitHub, by Red Hat, under the BSD-3-Clause licence.
# `ms` is Nsight Compute's duration, and `sm_pct` its compute throughput. The shapes of Config G, Config H and
# FP16 Large are those of its scripts. The others read its "K" as 1,024, and are fp32 unless it says otherwise.
name: XAheli/Kernel-Profiling
owner: Red Hat
licence: BSD-3-Clause
gpu: h200
ops:
  vector_add:
    - {name: "Config A", dtype: fp32, shape: [32, 4096, 256],
       ms: {cuda: 0.10573, triton: 0.08842, helion: 0.088}}
    - {name: "Config B", dtype: fp32, shape: [64, 8192, 512],
       ms: {cuda: 0.83632, triton: 0.71251, helion: 0.70326}}
    - {name: "BF16", dtype: bf16, shape: [64, 8192, 1024],
       ms: {cuda: 1.67, triton: 0.734, helion: 0.71}}
    - {name: "FP32", dtype: fp32, shape: [64, 8192, 1024],
       ms: {cuda: 1.95, triton: 1.42, helion: 1.4}}
    - {name: "FP16", dtype: fp16, shape: [64, 8192, 1024],
       ms: {cuda: 2.33, triton: 1.97, helion: 1.75}}
    - {name: "Config G", dtype: fp32, shape: [48, 12000, 1536],
       ms: {cuda: 2.64, triton: 2.41, helion: 2.41}}
    - {name: "Config C", dtype: fp32, shape: [64, 16384, 1024],
       ms: {cuda: 4.58, triton: 3.98, helion: 4.09}}
    - {name: "FP16 Large", dtype: fp16, shape: [64, 16000, 2048],
       ms: {cuda: 5.1, triton: 2.85, helion: 2.85}}
    - {name: "Config H", dtype: fp32, shape: [24, 48000, 2048],
       ms: {cuda: 7.21, triton: 6.42, helion: 6.42}}
    - {name: "Config D", dtype: fp32, shape: [32, 32768, 2048],
       ms: {cuda: 8.78, triton: 6.71, helion: 6.98}}
    - {name: "Config E", dtype: fp32, shape: [16, 65536, 4096],
       ms: {cuda: 15.6, triton: 11.71, helion: 11.94}}
    - {name: "Config F", dtype: fp32, shape: [8, 131072, 8192],
       ms: {cuda: 31.2, triton: 23.47, helion: 23.9}}
  bmm:
    - {name: "Config A", dtype: fp32, shape: [32, 4096, 256, 256],
       ms: {cuda: 2.78, triton: 0.238, helion: 0.198}}
    - {name: "Config B", dtype: fp32, shape: [64, 8192, 512, 512],
       ms: {cuda: 44.19, triton: 7.95, helion: 2.44}}
    - {name: "FP32", dtype: fp32, shape: [64, 8192, 1024, 1024],
       ms: {cuda: 176.13, triton: 32.35, helion: 101.14}}
    - {name: "FP16", dtype: fp16, shape: [64, 8192, 1024, 1024],
       ms: {cuda: 174.52, triton: 2.8, helion: 2.27}}
    - {name: "Config G", dtype: fp32, shape: [48, 12000, 1536, 1536],
       ms: {cuda: 520.74, triton: 72.66, helion: 47.65}}
    - {name: "Config C", dtype: fp32, shape: [64, 16384, 1024, 1024],
       ms: {cuda: 352.45, triton: 65.47, helion: 17.83}}
    - {name: "FP16 Large", dtype: fp16, shape: [64, 16000, 2048, 2048],
       ms: {cuda: 1830, triton: 26.95, helion: 16.37}}
    - {name: "Config D", dtype: fp32, shape: [32, 32768, 2048, 2048],
       ms: {cuda: 1410, triton: 236.11, helion: 69.17}}
    - {name: "Config H", dtype: fp32, shape: [24, 48000, 2048, 2048],
       ms: {cuda: 2160, triton: 249.6, helion: 168.9}}
    - {name: "Config E", dtype: fp32, shape: [16, 65536, 4096, 4096],
       ms: {cuda: 5590, triton: 916.01, helion: 605.19}}
    - {name: "Config F", dtype: fp32, shape: [8, 131072, 8192, 8192],
       ms: {cuda: 22370, triton: 3640, helion: 2420}}
  softmax:
    - {name: "Batch (B=1)", dtype: fp32, shape: [1, 2048, 4096],
       ms: {cuda: 0.0494, triton: 0.0177, helion: 0.0174}}
    - {name: "Batch (B=8)", dtype: fp32, shape: [8, 2048, 4096],
       ms: {cuda: 0.3755, triton: 0.1322, helion: 0.1318}}
    - {name: "Batch (B=32)", dtype: fp32, shape: [32, 2048, 4096],
       ms: {cuda: 1.49, triton: 0.5309, helion: 0.5076}}
    - {name: "Batch (B=128)", dtype: fp32, shape: [128, 2048, 4096],
       ms: {cuda: 5.93, triton: 2.15, helion: 1.98}}
    - {name: "Data (32, 16K, 1024)", dtype: fp32, shape: [32, 16384, 1024],
       ms: {cuda: 14.23, triton: 2.02, helion: 1.99}}
    - {name: "Data (32, 4K, 256)", dtype: fp32, shape: [32, 4096, 256],
       ms: {cuda: 0.3867, triton: 0.1249, helion: 0.0622}}
    - {name: "Data (64, 8K, 1K)", dtype: fp32, shape: [64, 8192, 1024],
       ms: {cuda: 7.12, triton: 1.02, helion: 0.9964}}
    - {name: "Data (64, 8K, 1K, BF16)", dtype: bf16, shape: [64, 8192, 1024],
       ms: {cuda: 7.17, triton: 0.8622, helion: 0.5413}}
    - {name: "Data (64, 8K, 1K, FP16)", dtype: fp16, shape: [64, 8192, 1024],
       ms: {cuda: 7.16, triton: 0.7968, helion: 0.5054},
       sm_pct: {cuda: 69.83, triton: 93.53, helion: 78.99}}
    - {name: "Data (64, 8K, 512)", dtype: fp32, shape: [64, 8192, 512],
       ms: {cuda: 3.14, triton: 0.6206, helion: 0.4941}}
    - {name: "Hidden (32, 2K, 1K)", dtype: fp32, shape: [32, 2048, 1024],
       ms: {cuda: 0.892, triton: 0.131, helion: 0.1919}}
    - {name: "Hidden (32, 2K, 4K)", dtype: fp32, shape: [32, 2048, 4096],
       ms: {cuda: 1.49, triton: 0.5249, helion: 0.5159}}
    - {name: "Hidden (32, 2K, 8K)", dtype: fp32, shape: [32, 2048, 8192],
       ms: {cuda: 2.29, triton: 1.07, helion: 0.9963}}
    - {name: "Seq (32, 4K, 4K)", dtype: fp32, shape: [32, 4096, 4096],
       ms: {cuda: 2.97, triton: 1.05, helion: 0.9951}}
    - {name: "Seq (32, 8K, 4K)", dtype: fp32, shape: [32, 8192, 4096],
       ms: {cuda: 5.93, triton: 2.14, helion: 1.98}}
    - {name: "Seq (32, 16K, 4K)", dtype: fp32, shape: [32, 16384, 4096],
       ms: {cuda: 11.88, triton: 4.31, helion: 4.2}}
  softmax_backward:
    - {name: "Batch (B=1)", dtype: fp32, shape: [1, 2048, 4096],
       ms: {cuda: 0.0442, triton: 0.0289, helion: 0.0233}}
    - {name: "Batch (B=8)", dtype: fp32, shape: [8, 2048, 4096],
       ms: {cuda: 0.33, triton: 0.2394, helion: 0.1876}}
    - {name: "Batch (B=32)", dtype: fp32, shape: [32, 2048, 4096],
       ms: {cuda: 1.31, triton: 0.9745, helion: 0.7271}}
    - {name: "Batch (B=128)", dtype: fp32, shape: [128, 2048, 4096],
       ms: {cuda: 5.2, triton: 4.22, helion: 2.88}}
    - {name: "Data (32, 16K, 1024)", dtype: fp32, shape: [32, 16384, 1024],
       ms: {cuda: 9.22, triton: 3.13, helion: 2.87}}
    - {name: "Data (32, 4K, 256)", dtype: fp32, shape: [32, 4096, 256],
       ms: {cuda: 0.2556, triton: 0.1129, helion: 0.0881}}
    - {name: "Data (64, 8K, 1K)", dtype: fp32, shape: [64, 8192, 1024],
       ms: {cuda: 4.6, triton: 1.55, helion: 1.43}}
    - {name: "Data (64, 8K, 1K, BF16)", dtype: bf16, shape: [64, 8192, 1024],
       ms: {cuda: 4.51, triton: 0.7338, helion: 0.7287}}
    - {name: "Data (64, 8K, 1K, FP16)", dtype: fp16, shape: [64, 8192, 1024],
       ms: {cuda: 4.45, triton: 0.7295, helion: 0.7174}}
    - {name: "Data (64, 8K, 512)", dtype: fp32, shape: [64, 8192, 512],
       ms: {cuda: 2.12, triton: 0.7284, helion: 0.7222}}
    - {name: "Hidden (32, 2K, 1K)", dtype: fp32, shape: [32, 2048, 1024],
       ms: {cuda: 0.5773, triton: 0.1865, helion: 0.3209}}
    - {name: "Hidden (32, 2K, 4K)", dtype: fp32, shape: [32, 2048, 4096],
       ms: {cuda: 1.3, triton: 0.9757, helion: 0.7596}}
    - {name: "Hidden (32, 2K, 8K)", dtype: fp32, shape: [32, 2048, 8192],
       ms: {cuda: 2.3, triton: 1.59, helion: 1.45}}
    - {name: "Seq (32, 4K, 4K)", dtype: fp32, shape: [32, 4096, 4096],
       ms: {cuda: 2.58, triton: 1.97, helion: 1.5}}
    - {name: "Seq (32, 8K, 4K)", dtype: fp32, shape: [32, 8192, 4096],
       ms: {cuda: 5.21, triton: 4.2, helion: 2.88}}
    - {name: "Seq (32, 16K, 4K)", dtype: fp32, shape: [32, 16384, 4096],
       ms: {cuda: 10.43, triton: 7.96, helion: 13.88}}
