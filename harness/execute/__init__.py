"""Doing the missing work, on this machine or on Slurm. Only `worker` imports torch."""
