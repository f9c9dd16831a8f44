"""Encoders, and the layers and kernels that they are made of."""
