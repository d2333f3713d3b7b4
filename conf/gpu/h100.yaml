# Where launcher=slurm finds this card.
partition: null
gres: gpu:h100:1
