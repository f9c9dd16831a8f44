"""Distillation with augmented observations: InDA's phase, and ExDA as a stage of its own."""
