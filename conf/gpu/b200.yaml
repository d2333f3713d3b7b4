# Where launcher=slurm finds this card.
partition: null
gres: gpu:b200:1
