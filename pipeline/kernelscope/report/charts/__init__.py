"""Figures, drawn with matplotlib as SVG. They know frameworks and numbers, and nothing of sweeps."""
