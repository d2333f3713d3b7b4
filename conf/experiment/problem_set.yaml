# @package _global_
# The default where op= has only folders of problems: each of hundreds gets a few seconds.
defaults:
  - override /ncu: none
experiment:
  passes: 3
  max_rounds: 7
  noise_target: 0.01  # of the time on the device; fast_p goes by the wall clock, which has its own
