"""What kernel files compile and launch with: NVRTC, the CUDA driver, Triton and Helion."""
