passes: 3  # each sample is the median of one call of triton.testing.do_bench
min_rounds: 3
max_rounds: 3
noise_target: 0.002
time_cap_s: 60
