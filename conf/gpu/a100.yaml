# Where launcher=slurm finds this card.
partition: null
gres: gpu:a100:1
