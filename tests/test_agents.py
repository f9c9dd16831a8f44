"""`load_agent` in `make_env`, as a user plays them."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from support import TINY, TINY_DQN, TINY_SAC, carry_out, cli, identical, merged, plan, weights, write

import harness
from harness.execute import runner
from harness.learn.ppo import evaluator
from harness.learn.runtime.backend import Backend
from harness.plan.runs import plan_runs
from harness.store.launches import Launch

# It always pushes one way, if its change to the network reaches the loaded agent.
PUSHER = """
    import torch
    from harness import Method, register

    @register("pusher")
    class Pusher(Method):
        augments = False

        def setup(self):
            push = 50 * (torch.arange(15) == 3)
            self.net.policy.register_forward_hook(lambda layer, inputs, logits: logits + push)
"""


def trained(runs, store, **options):
    Launch.create(store, {}).add_runs(run.record() for run in runs)
    carry_out(runs, store, Backend(), **options)
    return runs


def first_returns(agent, envs):
    (frames, _), returns, playing = envs.reset(), np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while playing.any():
        frames, rewards, terminated, truncated, _ = envs.step(agent.act(frames))
        returns += rewards * playing
        playing &= ~(terminated | truncated)
    return returns


@pytest.mark.parametrize(
    ("overrides", "options"),
    [
        ((*TINY, "method=exda", "augmentation=crop", "eval.episodes=32", "eval.splits=train"), {}),
        ((*TINY_SAC, "method=rad", "eval.episodes=6"), {"action_repeat": 200, "side": 100}),
        ((*TINY_DQN, "dqn.encoder=dqn", "eval.episodes=6"), {}),
    ],
    ids=["procgen", "dmc", "atari"],
)
@pytest.mark.slow
def test_the_loaded_agent_gets_the_stored_score(overrides, options, store):
    [run] = trained(plan(*overrides), store, evaluate=True)
    [stored] = store.stage(run.finals[0].stage.name).scores().values()
    torch.set_num_threads(2)
    agent = harness.load_agent(run.name)
    assert torch.get_num_threads() == 2 and identical(agent.net.state_dict(), weights(run, store))
    with closing(harness.make_env(run.game, num_envs=stored["episodes"], seed=1, **options)) as envs:
        returns = first_returns(agent, envs)
        assert agent.act(envs.reset()[0][0]) in envs.single_action_space
    error = np.hypot(stored["std"], returns.std()) / np.sqrt(len(returns))
    assert abs(returns.mean() - stored["score"]) <= 3 * error and stored["score"] > 0
    newest = max(store.stage(run.stages[-1].name).path.glob("weights-*"))
    assert identical(torch.load(newest)["weights"], weights(run, store))
    assert re.search(r"^final weights +[1-9]", cli("clean"), re.MULTILINE)


def test_the_film_of_an_episode_of_one_step_is_its_first_frame(store, backend, monkeypatch):
    [run] = plan(*TINY, "game=maze", "levels.first=11", "levels.count=1", "eval.splits=train")
    monkeypatch.setattr(evaluator, "sample_actions", lambda *_: np.array([-1]))  # which ends an episode
    film = list(runner.build(run.finals[0].stage, store, backend).film())
    assert np.array_equal(film, harness.make_env("maze", levels=range(11, 12)).reset()[0])


def test_a_plugins_agent_at_an_earlier_step_before_any_evaluation(store):
    write(PUSHER, "pusher.py")
    overrides = merged(*TINY, "steps=80", "eval.curves=train", "eval.curve_every=16")
    sweep = harness.load_sweep(write("plugins: pusher.py\ngrid: {game: chaser, method: pusher}"), overrides)
    trained(plan_runs(sweep), store, plugins=sweep.catalog.plugins.values())
    Path("pusher.py").unlink()
    early, final = harness.load_agent("pusher", step=32), harness.load_agent("pusher")
    frames = np.zeros((20, 64, 64, 3), np.uint8)
    assert set(early.act(frames)) == {3} and not identical(early.net.state_dict(), final.net.state_dict())
    final.net(torch.from_numpy(frames)).value.sum().backward()
    assert final.net.value.bias.grad == 20
    for wrong, message in ((frames[..., :1], "shape"), (frames / 255, "uint8")):
        with pytest.raises(harness.InputError, match=message):
            final.act(wrong)
    with pytest.raises(harness.InputError, match="at the steps 16, 32, 48, 64, 80"):
        harness.load_agent("pusher", step=20)


def test_the_other_benchmarks_environments():
    with closing(harness.make_env("Cartpole-Swingup", num_envs=2, side=0, action_repeat=500)) as envs:
        first, again = (envs.reset(seed=3)[0] for _ in range(2))
        assert first.shape == (2, 5) and (first == again).all() and (first[0] != first[1]).any()
        ends = [envs.step(np.zeros((2, 1)))[2:4] for _ in range(2)]
        assert np.array(ends)[..., 0].tolist() == [[False, False], [False, True]]  # cut off, not terminal
    with pytest.raises(harness.InputError, match="expected an action"):
        (envs := harness.make_env("pong")).reset(), envs.step([6])
