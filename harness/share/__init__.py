"""Brings a store's contents elsewhere: to TensorBoard, to Weights & Biases, or into another store."""
