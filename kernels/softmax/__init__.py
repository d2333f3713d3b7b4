"""y = exp(x - max(x)) / sum(exp(x - max(x))), along the last dimension"""
