"""The simulators. Nothing here imports torch."""
