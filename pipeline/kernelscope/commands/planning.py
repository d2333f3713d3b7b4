"""The Hydra overrides, which several commands share."""

import argparse

EXAMPLES = """\
axes (each takes a comma list, and the first five glob(*) too):
  op=softmax  framework=cuda,triton  dtype=fp16,bf16  gpu=auto|cpu|h100  timing=cold|sustained|do_bench
  shape=[8,512,256]  variant=NAME  kernel=FILE_OR_FOLDER
settings:
  experiment=NAME  ncu=none|sections|full  report=none|pdf  gate=timed_shapes|awkward|large
  launcher=local|slurm  timeout_s=N  budget_s=N  plan=true  debug=true  sanitizer=memcheck  ops_dir=FOLDER
"""


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.epilog, parser.formatter_class = EXAMPLES, argparse.RawDescriptionHelpFormatter
