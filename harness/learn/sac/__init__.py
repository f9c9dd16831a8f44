"""Soft actor-critic, for benchmarks with continuous actions."""
