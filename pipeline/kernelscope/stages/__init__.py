"""What happens to each case: correctness, timing, capture and extraction."""
