description: 32-bit integers, with exact results
