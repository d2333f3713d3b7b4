"""Rotary position embedding: element i of each head turns with element i + D/2, by an angle per token."""
