"""Runs tasks in worker processes, here or on a cluster, and commits what they measure."""
