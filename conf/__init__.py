"""Hydra finds packaged configuration only in a regular package."""
