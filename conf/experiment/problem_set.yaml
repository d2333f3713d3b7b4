# @package _global_
# The default where op= has only folders of problems: each of hundreds gets a few seconds.
defaults:
  - override /ncu: none
experiment:
  max_rounds: 3
