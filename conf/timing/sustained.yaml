passes: 7
min_rounds: 3
max_rounds: 3
noise_target: 0.002
time_cap_s: 120
settle_s: 1.0  # a large GEMM reaches the power limit within a second
