"""Searches for configurations: the candidates of a kernel race each other through the gate and the timer."""
