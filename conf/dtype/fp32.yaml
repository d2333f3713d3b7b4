description: IEEE arithmetic in every framework and in the baseline
