enabled: true
set: null  # null: the sections and metrics that kernelscope reads
sections: []  # further sections, such as [MemoryWorkloadAnalysis]
metrics: []  # further metrics, such as [lts__t_sectors.sum]
kernels: null  # a regular expression; only kernels whose names match are captured
labels: null  # a list; only cases with one of these labels are captured
source: false  # embed SASS and source lines, for ncu-ui
timeout_s: 120  # for one case
max_mb: 256  # for one report
cases_per_report: 64
longest_call_ms: 200  # a call is replayed dozens of times, so slower ones are not captured
