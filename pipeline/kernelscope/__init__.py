"""Check, time and profile GPU kernels written in CUDA, Triton and Helion."""
