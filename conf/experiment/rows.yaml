# @package _global_
# Written by tests/benchmarks/row_widths.py. The widths from 8 to 262,144 are cut into 20 equal ranges on a
# log scale, and one is drawn from each with seed 0. Every other one is odd. A call moves at least 512 MiB.
experiment:
  max_rounds: 3
  framework: [torch_compile, cuda, triton, helion]
  workloads:
    - op: [softmax, softmax_backward, layer_norm, rms_norm]
      dtype: [bf16]
      shapes:
        - [11184811, 12]
        - [7064091, 19]
        - [4793491, 28]
        - [3121343, 43]
        - [1636802, 82]
        - [1009156, 133]
        - [493448, 272]
        - [375961, 357]
        - [205226, 654]
        - [115011, 1167]
        - [57853, 2320]
        - [42381, 3167]
        - [28305, 4742]
        - [13153, 10205]
        - [8402, 15976]
        - [6048, 22193]
        - [2553, 52582]
        - [1462, 91857]
        - [951, 141226]
        - [539, 249145]
