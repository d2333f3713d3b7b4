name: slurm
workloads_per_job: 8
parallel_jobs: 16
time_limit_min: 60
cpus: 4
memory_gb: 32
retries: 3  # after this many attempts in a row that finish nothing, a job's cases fail
options: {}  # further sbatch options, such as {account: research}
