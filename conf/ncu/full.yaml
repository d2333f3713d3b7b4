defaults: [sections, _self_]

set: full
timeout_s: 300
cases_per_report: 16
