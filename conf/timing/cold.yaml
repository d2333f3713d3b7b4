passes: ${oc.select:experiment.passes,7}  # in a round; a pass calls each contender once, in a shuffled order
min_rounds: 3
max_rounds: ${oc.select:experiment.max_rounds,30}
# Half the width of each speed-up's confidence interval, as a share of it.
noise_target: ${oc.select:experiment.noise_target,0.002}
time_cap_s: ${oc.select:experiment.time_cap_s,20}  # for a workload
