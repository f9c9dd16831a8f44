"""Shortens the episodes of evaluation on Procgen, in every process that has this folder in PYTHONPATH.

An untrained agent plays for hundreds of steps, which would be most of a test's time. Here it gives up after
about 20. The engine ends an episode on the action -1, and the choice uses the evaluator's own random numbers.
"""

import sys
from importlib.machinery import PathFinder

EVALUATOR = "harness.learn.ppo.evaluator"


def giving_up(sample_actions):
    def sample(log_probs, uniforms):
        actions = sample_actions(log_probs, uniforms)
        actions[uniforms > 0.95] = -1
        return actions

    return sample


class AfterImport:
    """Importing the evaluator at start-up would bring torch into commands that do without it."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name != EVALUATOR:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_patch(module):
            execute(module)
            module.sample_actions = giving_up(module.sample_actions)

        spec.loader.exec_module = execute_and_patch
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, AfterImport)
