"""SAC, DQN and their replay buffer against plain calculations, and their simulators against the real ones."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, TINY_DQN, TINY_SAC, carry_out, cli, plan, weights
from torch.distributions import Normal, TanhTransform, TransformedDistribution, kl_divergence

from harness import ENCODERS, Rng
from harness.benchmarks.atari.simulator import Atari
from harness.benchmarks.dmc.simulator import Dmc
from harness.benchmarks.stacked import Step
from harness.execute import runner
from harness.learn.off_policy.method import Batch
from harness.learn.off_policy.replay import Replay
from harness.learn.runtime.rng import compose
from harness.learn.sac.networks import Actor, gaussian_gap
from harness.learn.sac.spec import Sac


def filled(events, capacity, backend, after_each=lambda replay: None):
    """A buffer whose frames are numbered, and a list of the same transitions with whole stacks."""
    replay, plain, number = Replay(capacity, np.zeros(1, np.int64), 3, 1, backend), [], 0
    replay.begin_episode(np.array([0]))
    stack = [0] * 3
    for index, event in enumerate(events):
        step, number = (
            Step(float(index), event in ("death", "game over"), event in ("time-out", "game over")),
            number + 1,
        )
        replay.add(np.array([index]), step, np.array([number]))
        plain.append((stack, index, step, stack := [*stack[1:], number]))
        if step.over:
            replay.begin_episode(np.array([number := number + 1]))
            stack = [number] * 3
        after_each(replay)
    return replay, plain[len(plain) - len(replay) :]


EVENTS = st.lists(st.sampled_from(["step"] * 8 + ["death", "time-out", "game over"]), min_size=4, max_size=70)


@given(EVENTS, st.integers(8, 30), st.integers(1, 4))
def test_stacks_and_n_step_returns_at_episode_ends_and_where_the_buffer_wraps(backend, events, capacity, n):
    replay, plain = filled(events, capacity, backend)
    if events.count("time-out") + events.count("game over") <= 2:
        assert len(replay) == min(capacity, len(events))
    batch = replay.transitions(np.arange(len(replay) - n + 1), n, 0.5)
    for first, got in enumerate(zip(*(column.tolist() for column in batch), strict=True)):
        total, discount = 0, 1
        for *_, step, following in plain[first : first + n]:  # noqa: B007
            total, discount = total + discount * step.reward, discount * 0.5
            if step.terminal or step.over:
                break
        assert got == (plain[first][0], [plain[first][1]], total, 0 if step.terminal else discount, following)


@given(EVENTS, st.integers(1, 40))
def test_a_saved_buffer_comes_back_whole_and_no_frame_is_written_twice(
    backend, tmp_path_factory, events, period
):
    folder, counter = tmp_path_factory.mktemp("replay"), iter(range(1, 1000))
    replay, _ = filled(events, 12, backend, lambda replay: next(counter) % period or replay.save(folder))
    state, restored = replay.save(folder), Replay(12, np.zeros(1, np.int64), 3, 1, backend)
    restored.load(folder, state)
    offsets = np.arange(len(replay))
    assert all(map(torch.equal, replay.transitions(offsets, 1, 0.9), restored.transitions(offsets, 1, 0.9)))
    assert all(a["end"] == b["begin"] for a, b in zip(state["chunks"], state["chunks"][1:], strict=False))


def test_100k_pixel_transitions_take_under_2_5_gb(backend):
    assert Replay(100_000, np.zeros((84, 84, 3), np.uint8), 3, 6, backend).nbytes < 2.5e9


@pytest.mark.parametrize(
    ("encoder", "count"),
    [("dqn", 245_174), ("impala", 292_214), ("dreamer", 808_566), ("sac_ae", 1_990_518), ("d4pg", 2_445_622)],
)
def test_the_encoders_have_the_published_sizes(backend, encoder, count):
    actor = Actor(Sac(), ENCODERS[encoder].target, (84, 84, 9), 2, backend)
    assert sum(p.numel() for part in (actor.convs, actor.projection) for p in part.parameters()) == count
    assert actor(torch.zeros(1, 84, 84, 9, dtype=torch.uint8)).shape == (1, 4)


def squashed(gaussian):
    mean, log_std = gaussian.double().chunk(2, 1)
    return TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform(cache_size=1))


def test_the_tanh_correction_and_the_distillation_loss():
    torch.manual_seed(0)
    first, second, noise = (
        torch.randn(9, 4).double() / 2,
        torch.randn(9, 4).double() / 2,
        torch.randn(9, 2).double(),
    )
    actions, log_density = Actor.sample(first, noise)
    assert torch.allclose(log_density, squashed(first).log_prob(actions).sum(1))
    expected = kl_divergence(squashed(first).base_dist, squashed(second).base_dist).sum(1)
    assert torch.allclose(gaussian_gap(first, second), expected)


def warmed_up(store, backend, *overrides):
    [run] = plan(*overrides)
    learner = runner.build(run.stages[0], store, backend)
    while learner.position < run.segments[0].end:
        learner.advance(run.segments[0].end)
    return learner


@pytest.mark.parametrize(("k", "m"), [(1, 1), (2, 1), (3, 2)])
def test_drq_averages_k_targets_and_m_values(store, backend, k, m):
    sac = warmed_up(store, backend, *TINY_SAC, "steps=1600", f"drq.k={k}", f"drq.m={m}")
    batch, keys, alpha = (
        sac.replay.transitions(np.arange(8), 1, 0.99),
        torch.arange(8),
        sac.agent.context.log_alpha.exp(),
    )
    assert batch.discounts.tolist() == pytest.approx([0.99] * 8)  # the fifth step hits the time limit

    rng = Rng(keys)
    views = [compose(sac.agent.context.augmentations, batch.obs, rng) for _ in range(m)]
    following = [compose(sac.agent.context.augmentations, batch.next_obs, rng) for _ in range(k)]
    target = 0
    for view in following:
        actions, log_density = Actor.sample(sac.agent.net(view), rng.normal((1,)))
        q1, q2 = sac.agent.context.target(view, actions).T
        target += (batch.rewards + 0.99 * (torch.minimum(q1, q2) - alpha * log_density)) / k
    expected = (
        sum(
            ((q - target) ** 2).mean()
            for view in views
            for q in sac.agent.context.critic(view, batch.actions).T
        )
        / m
    )
    assert sac.agent.critic_loss(Batch(keys, *batch)).mean().item() == pytest.approx(
        expected.item(), rel=1e-4
    )

    actions, log_density = Actor.sample(sac.agent.net(views[0]), Rng(~keys).normal((1,)))
    actor = (alpha.detach() * log_density - sac.agent.context.critic(views[0], actions).min(1).values).mean()
    temperature = (alpha * (-log_density + 1).detach()).mean()
    ours = sac.agent.actor_loss(Batch(keys, *batch)).mean()
    for loss, parameter in ((actor, sac.agent.net.mlp[0].weight), (temperature, sac.agent.context.log_alpha)):
        got, wanted = (torch.autograd.grad(value, parameter, retain_graph=True)[0] for value in (ours, loss))
        assert torch.allclose(got, wanted, rtol=1e-3, atol=1e-6)
    sac.close()


def test_the_target_and_the_actor_move_every_second_step(store, backend):
    sac = warmed_up(store, backend, *TINY_SAC, "method=rad", "steps=1000")
    assert (
        sac.env.observation.shape == (100, 100, 9) and sac.agent.net.convs is sac.agent.context.critic.convs
    )
    for is_due in (False, True):
        before = {name: tensor.clone() for name, tensor in sac.agent.context.target.state_dict().items()}
        actor = sac.actor_adam.vector.clone()
        sac.advance(sac.position + 200)
        assert sac.actor_adam.vector.equal(actor) != is_due
        for name, tensor in sac.agent.context.target.state_dict().items():
            tau = is_due * (0.01 if name.startswith("twins") else 0.05)
            assert torch.allclose(
                tensor,
                (1 - tau) * before[name] + tau * sac.agent.context.critic.state_dict()[name],
                atol=1e-7,
            )
    sac.close()


def test_exda_on_sac_trains_the_whole_actor_on_the_replay_buffer(store, backend):
    teacher, both, ablated = plan(*TINY_SAC, "method=rad", "augmentation=none") + plan(
        *TINY_SAC, "method=exda", "augmentation=random_conv", "exda.clean_term=[true,false]"
    )
    carry_out([teacher, both, ablated], store, backend)
    assert both.stages[0].name == teacher.stages[0].name and (
        both.segments[1].stride,
        ablated.segments[1].stride,
    ) == (4, 2)
    before, after = weights(teacher, store), weights(both, store)
    assert not any(before[name].equal(after[name]) for name in before)


def test_the_dqn_target_is_double_and_the_loss_is_hubers(store, backend):
    dqn = warmed_up(store, backend, *TINY_DQN, "steps=26")
    batch, keys = dqn.replay.transitions(np.arange(6), 3, 0.99), torch.arange(6)
    batch = batch._replace(rewards=torch.linspace(-2, 2, 6))
    rng = Rng(keys)
    now, following = (
        dqn.agent.net(compose(dqn.agent.context.augmentations, view, rng)) for view in (batch[0], batch[4])
    )
    errors = (
        now[range(6), batch.actions[:, 0].long()]
        - batch.rewards
        - 0.99**3 * following[range(6), following.argmax(1)]
    )
    expected = [error**2 / 2 if abs(error) < 1 else abs(error) - 0.5 for error in errors.tolist()]
    assert dqn.agent.loss(Batch(keys, *batch)).tolist() == pytest.approx(expected, abs=1e-5)
    assert [augment.name for augment in dqn.agent.context.augmentations] == ["shift", "intensity"]
    assert (
        dqn.epsilon == pytest.approx(1 - 0.9 * 2 / 10) and dqn.remembered(Step(7.0, False, False)).reward == 1
    )


def test_a_task_sums_rewards_over_its_repeat():
    env = Dmc("cartpole_swingup", 8, 0)
    from dm_control import suite

    plain = suite.load("cartpole", "swingup", task_kwargs={"random": 3})
    env.reset(3), plain.reset()
    for number, action in enumerate(np.random.default_rng(0).uniform(-1, 1, (125, 1))):
        step = env.step(action)
        assert step == (pytest.approx(sum(plain.step(action).reward for _ in range(8))), False, number == 124)


@pytest.mark.parametrize(
    "game", ["reacher_easy", "ball_in_cup_catch", "cheetah_run", "walker_walk", "finger_spin"]
)
def test_a_task_is_restored_exactly(game):
    first, second = Dmc(game, 2, 0), Dmc(game, 2, 0)
    actions = np.random.default_rng(0).uniform(-1, 1, (60, first.actions)).astype(np.float32)
    first.reset(0), first.step(actions[0]), first.reset(1), second.reset(5)
    for action in actions[:30]:
        first.step(action)
    second.restore(first.state())
    for action in actions[30:]:
        assert first.step(action) == second.step(action) and np.array_equal(
            first.observation, second.observation
        )


def test_atari_agrees_with_gymnasiums_preprocessing_and_restores():
    from ale_py import AtariEnv

    ours, twin = Atari("breakout"), Atari("breakout")
    theirs = AtariEnv("breakout", obs_type="grayscale", frameskip=4, repeat_action_probability=0)
    ours.reset(0), theirs.reset(seed=0), twin.reset(0)
    lives, deaths, rng, over = 5, 0, np.random.default_rng(0), False
    while not over:
        action = rng.integers(4, size=1)
        twin.restore(ours.state())
        reward, terminal, over = step = ours.step(action)
        assert twin.step(action) == step and np.array_equal(twin.frames[-1], ours.frames[-1])
        screen, expected, ended, _, info = theirs.step(action[0])
        assert (reward, terminal, over) == (expected, info["lives"] < lives, ended)
        assert ours.frames[-1].mean() == pytest.approx(screen.mean(), abs=1)
        lives, deaths = info["lives"], deaths + terminal
    assert deaths == 5 and ours.observation.shape == (84, 84, 4)


@pytest.mark.slow
def test_sac_and_dqn_run_from_the_command_line_and_exit_quietly():
    for overrides, unit in ((TINY_SAC, "simulator steps"), ((*TINY_DQN, "dqn.encoder=der"), "agent steps")):
        arguments = (plan(*overrides) and "chaser.yaml", *overrides)
        assert "Exception" not in cli("run", *arguments)
        row = cli("results", *arguments).splitlines()[1].split(",")
        assert row[2] == "drq" and row[9] == unit and float(row[6]) >= 0
        assert "Wrote" in cli("play", row[-1], "--frames", "3")


def test_without_a_renderer_the_message_says_what_to_install(tmp_path):
    (tmp_path / "OpenGL.py").write_text("raise ImportError('no OpenGL here')")
    plan(*TINY_SAC)
    said = cli(
        "run", "chaser.yaml", *TINY_SAC, "method=[drq,sac_state]", env={"PYTHONPATH": str(tmp_path)}, expect=1
    )
    assert "Install libosmesa6" in said and "1 done, 1 failed" in said


def test_triton_loads_after_software_rendering():
    """Each brings its own LLVM. In the wrong order, the process dies of a segmentation fault."""
    pytest.importorskip("triton")
    script = (
        "from harness.benchmarks.dmc import rendering; rendering.prepare(None); "
        "from dm_control import suite; "
        "suite.load('cartpole', 'swingup').physics.render(16, 16); import triton"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
