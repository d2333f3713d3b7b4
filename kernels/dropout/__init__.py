"""Each element becomes 0 with probability p, and x / (1 - p) otherwise"""
