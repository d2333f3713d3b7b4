"""Draws the workloads of `experiment=rows`. The row kernels' rules were tuned on other widths.

python tests/benchmarks/row_widths.py > conf/experiment/rows.yaml
"""

import math
import random

COUNT, NARROWEST, WIDEST = 20, 8, 262_144
ELEMENTS = 2**27  # in bf16, reading and writing so many moves 512 MiB
HEADER = """\
# @package _global_
# Written by tests/benchmarks/row_widths.py. The widths from 8 to 262,144 are cut into 20 equal ranges on a
# log scale, and one is drawn from each with seed 0. Every other one is odd. A call moves at least 512 MiB.
experiment:
  max_rounds: 3
  framework: [torch_compile, cuda, triton, helion]
  workloads:
    - op: [softmax, softmax_backward, layer_norm, rms_norm]
      dtype: [bf16]
      shapes:"""


def widths():
    draw = random.Random(0)
    for step in range(COUNT):
        width = NARROWEST * (WIDEST / NARROWEST) ** ((step + draw.random()) / COUNT)
        yield int(width) // 2 * 2 + step % 2


def experiment():
    return "\n".join([HEADER, *(f"        - [{math.ceil(ELEMENTS / width)}, {width}]" for width in widths())])


if __name__ == "__main__":
    print(experiment())
