# Triton's interpreter and Helion's reference mode. CUDA is only compiled.
partition: null
gres: null
