"""Each row of a matrix times its own fp32 factor. This is cross entropy's backward pass."""
