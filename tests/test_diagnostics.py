"""What training logs, against values worked out apart from the loops."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, TINY_DQN, TINY_SAC, carry_out, identical, merged, plan, weights, write

import harness
from harness.errors import describe
from harness.execute import runner
from harness.learn.ppo.method import COLUMNS
from harness.learn.runtime import diagnostics
from harness.learn.runtime.backend import Backend
from harness.plan.runs import plan_runs
from harness.store import Store, files


def test_ppos_diagnostics_of_a_single_update(store, backend):
    """Before the one update the policy has not moved, so each value follows from the rollout alone."""
    [run] = plan(*TINY, "ppo.minibatches=1", "ppo.num_envs=5")  # two slices of 20 steps
    learner = runner.build(run.stages[0], store, backend)
    before = {name: tensor.clone() for name, tensor in learner.agent.net.state_dict().items()}
    logged = learner.advance(40)
    table = dict(zip(COLUMNS, learner.context.table.T, strict=True))
    learner.agent.net.load_state_dict(before)
    output = learner.agent.net(learner.context.frames)
    entropy = torch.distributions.Categorical(logits=output.log_probs).entropy().mean()
    value_loss = ((output.value - table["returns"]) ** 2).mean() / 2
    advantages = (table["advantages"] - table["advantages"].mean()) / table["advantages"].std(correction=0)
    ratios = (output.log_probs[range(40), table["actions"].long()] - table["log_probs"]).exp()
    loss = 0.5 * value_loss - (ratios * advantages).mean() - 0.01 * entropy
    gradients = torch.autograd.grad(loss, list(learner.agent.net.parameters()))
    expected = {
        "entropy": entropy.item(),
        "value_loss": value_loss.item(),
        "grad_norm": math.hypot(*(gradient.norm() for gradient in gradients)),
        "explained_variance": float(1 - (table["returns"] - table["values"]).var() / table["returns"].var()),
        **dict.fromkeys(("policy_loss", "approx_kl", "clip_fraction"), 0),
    }
    assert {name: logged[name] for name in expected} == pytest.approx(expected, rel=2e-3, abs=1e-5)


def test_a_moved_policy_shows_in_the_kl_and_the_clip_fraction(store, backend):
    [run] = plan(*TINY)
    agent, ones = runner.build(run.stages[0], store, backend).agent, torch.ones(2)
    batch = type("Batch", (), dict.fromkeys(("values", "returns", "advantages"), ones))
    batch.actions, batch.log_probs = torch.zeros(2).long(), torch.tensor([0.25, 0.5]).log()
    output = type("Output", (), {"log_probs": torch.full((2, 2), 0.5).log(), "value": ones})
    with diagnostics.collecting() as logged:
        agent.ppo_loss(batch, output)
    (means := diagnostics.Diagnostics()).add(logged)
    by_hand = {"policy_loss": -1.1, "approx_kl": (1 - math.log(2)) / 2, "clip_fraction": 0.5}
    assert means.take() == pytest.approx(by_hand | {"value_loss": 0, "entropy": math.log(2)}, rel=1e-3)
    assert means.take() == {}


PPO = {
    "policy_loss",
    "value_loss",
    "entropy",
    "approx_kl",
    "clip_fraction",
    "explained_variance",
    "grad_norm",
}
CASES = {
    "drac_pagrad": (
        (*TINY, "steps=640", "augmentation=crop"),
        PPO | {"drac_policy_loss", "drac_value_loss", "gradient_cosine", "episode_length"},
    ),
    "rand_fm": (TINY, PPO | {"feature_matching_loss"}),
    "sac_state": (TINY_SAC, {"qf_loss", "q_values", "actor_loss", "alpha_loss", "alpha", "entropy"}),
    "dqn": (
        (*TINY_DQN, "steps=200", "dqn.warmup_agent_steps=110", "dqn.encoder=dqn"),
        {"td_loss", "q_values", "grad_norm", "epsilon", "episode_length"},
    ),
}


@pytest.mark.parametrize("method", CASES)
def test_each_algorithm_logs_its_terms_and_they_change_no_weight(method, store, monkeypatch):
    overrides, names = CASES[method]
    [run], backend = plan(*overrides, f"method={method}"), Backend()
    carry_out([run], store, backend)
    log = harness.metrics("chaser.yaml", overrides=merged(*overrides, f"method={method}"))
    assert names <= set(log) and set(log.phase) == {"training"} and log.step.is_monotonic_increasing
    if method == "sac_state":
        assert set(log.episode_length) == {5} and log.alpha.iloc[0] == pytest.approx(0.1, rel=0.01)
    elif method == "dqn":
        assert log.episode_length.sum() == log.step.iloc[-1]
    else:  # the episodes that have ended cannot be longer than all the steps
        assert (log.get("episode_length", 0) * log.get("episodes", 0) + 0 * log.step).sum() <= run.steps
    (silent := Store("silent")).create()
    monkeypatch.setattr(diagnostics.Diagnostics, "add", lambda *_: None)
    carry_out([run], silent, backend)
    assert identical(weights(run, store), weights(run, silent))


def test_a_plugin_logs_from_its_loss(store):
    plugin = """
        from harness import Method, register

        @register("talks")
        class Talks(Method):
            augments = False

            def loss(self, batch):
                logged = {"action": batch.actions, "two": 2, "step": 0, "nan": float("nan")}
                for name, values in logged.items():
                    self.log(name, values)
                return super().loss(batch)
    """
    write(plugin, "talks.py")
    overrides = merged(*TINY, "ppo.num_envs=9", "ppo.minibatches=1", "steps=72")  # three slices
    sweep = harness.load_sweep(write("plugins: talks.py\ngrid: {game: chaser, method: talks}"), overrides)
    [run] = plan_runs(sweep)
    carry_out([run], store, Backend(), plugins=sweep.catalog.plugins.values())
    learner = runner.build(run.stages[0], store, Backend())
    learner.advance(72)
    [record] = store.stage(run.stages[0].name).metrics()
    assert record["action"] == pytest.approx(learner.context.table[:, 0].mean().item(), rel=1e-3)
    assert (record["two"], record["step"]) == (2, 72) and "nan" not in record


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=60), st.integers(2, 30))
def test_a_sample_of_a_log_is_made_of_its_lines_from_first_to_last(tmp_path_factory, numbers, count):
    files.append_lines(path := tmp_path_factory.mktemp("log") / "log", enumerate(numbers))
    sample = list(files.parse_lines(files.sample_lines(path, count)))
    assert len(sample) <= count and all(numbers[place] == number for place, number in sample)
    assert (sample[0][0], sample[-1][0]) == (0, len(numbers) - 1) and np.all(
        np.diff(sample, axis=0)[:, 0] > 0
    )


def test_a_failure_keeps_its_whole_cause():
    error = RuntimeError("Error(s) in loading state_dict:\n\tsize mismatch for head\n\tand more")
    assert describe(error).endswith("and more")
    assert describe(error, brief=True).endswith("state_dict: size mismatch for head")
