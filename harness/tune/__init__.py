"""Searches over settings with Optuna. A trial is an ordinary sweep, so trials share stages and results."""
