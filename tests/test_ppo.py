"""PPO and its methods against plain calculations."""

import copy
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from support import TINY, carry_out, impala, plan
from torch.distributions import Categorical, kl_divergence
from torch.nn import functional

from harness import Rng, augmentation
from harness.execute import runner
from harness.learn.ppo.evaluator import episode_quotas, jensen_shannon
from harness.learn.ppo.method import Batch
from harness.learn.ppo.methods.bandit import Ucb
from harness.learn.ppo.methods.drac import project
from harness.learn.ppo.player import sample_actions
from harness.learn.ppo.returns import RewardNormaliser, generalised_advantages
from harness.learn.runtime.optimiser import Adam, Flat, clip_norm, flat_gradient

SEEDS = st.integers(0, 2**32)
ROWS = 12


def learner_of(store, backend, *overrides):
    [run] = plan(*TINY, "augmentation=crop", *overrides)
    learner = runner.build(run.stages[-1], store, backend)
    learner.agent.net.policy.weight.data *= 100  # far from uniform, so that every term matters
    return learner


def made_up_batch():
    generator = torch.Generator().manual_seed(0)
    frames = torch.randint(0, 256, (ROWS, 64, 64, 3), dtype=torch.uint8, generator=generator)
    log_probs, values, returns, advantages = torch.randn(4, ROWS, generator=generator)
    actions, keys = torch.randint(15, (ROWS,), generator=generator), torch.arange(ROWS)
    return Batch(frames, actions, log_probs * 0.3 - 2.7, values, returns, advantages, keys, keys % 2)


def plain_ppo_loss(batch, output):
    total = 0
    for row in range(ROWS):
        policy, value, old = Categorical(logits=output.log_probs[row]), output.value[row], batch.values[row]
        ratio, advantage = (
            torch.exp(policy.log_prob(batch.actions[row]) - batch.log_probs[row]),
            batch.advantages[row],
        )
        total -= min(ratio * advantage, min(max(ratio, 0.8), 1.2) * advantage)
        limited = old + min(max(value - old, -0.2), 0.2)
        total += 0.25 * max((value - batch.returns[row]) ** 2, (limited - batch.returns[row]) ** 2)
        total -= 0.01 * policy.entropy()
    return total / ROWS


def plain_consistency(first, second):
    divergence = kl_divergence(Categorical(logits=first.log_probs), Categorical(logits=second.log_probs))
    return divergence.mean() + functional.mse_loss(first.value, second.value)


def assert_same_loss(learner, got, expected):
    assert got.mean().item() == pytest.approx(expected.item(), rel=1e-4)
    ours, theirs = (flat_gradient(loss, learner.adam.parameters, True) for loss in (got.mean(), expected))
    assert (ours - theirs).norm() <= 1e-3 * theirs.norm()


def test_the_network_is_the_papers(backend):
    net, frames = impala(backend), made_up_batch().frames
    assert sum(parameter.numel() for parameter in net.parameters()) == 626_256
    assert net.value.weight.norm().item() == pytest.approx(1) and net.policy.weight[
        0
    ].norm().item() == pytest.approx(0.01)
    x = frames.permute(0, 3, 1, 2).double() / 255
    exact = copy.deepcopy(net).double()

    def convolve(layer, x):
        return functional.conv2d(x, layer.weight, layer.bias, padding=1)

    for stack in exact.stacks:
        x = functional.max_pool2d(
            functional.pad(convolve(stack.conv, x), (0, 1, 0, 1), value=-math.inf), 3, 2
        )
        for block in stack.blocks:
            x = x + convolve(block.second, convolve(block.first, x.relu()).relu())
    features = exact.linear(x.permute(0, 2, 3, 1).flatten(1).relu()).relu()
    assert torch.allclose(net(frames).value.double(), exact.value(features)[:, 0], atol=1e-4)


def test_advantages_by_hand():
    rewards, values = np.array([[1.0], [0.0], [2.0]]), np.array([[0.5], [1.0], [3.0], [4.0]])
    ended = np.array([[False], [True], [False]])
    # δ = 1 + 0.9 - 0.5, then 0 - 1, then 2 + 3.6 - 3.
    assert generalised_advantages(rewards, values, ended, 0.9, 0.5)[:, 0] == pytest.approx(
        [1.4 - 0.45, -1, 2.6]
    )


@given(SEEDS)
def test_advantages_are_discounted_sums_of_errors(seed):
    rng = np.random.default_rng(seed)
    rewards, values, ended = rng.normal(size=(9, 1)), rng.normal(size=(10, 1)), rng.random((9, 1)) < 0.2
    for start, got in enumerate(generalised_advantages(rewards, values, ended, 0.99, 0.9)[:, 0]):
        total = 0
        for t in range(start, 9):
            total += (0.99 * 0.9) ** (t - start) * (
                rewards[t, 0] + 0.99 * values[t + 1, 0] * (not ended[t, 0]) - values[t, 0]
            )
            if ended[t, 0]:
                break
        assert got == pytest.approx(total)


@given(SEEDS)
def test_rewards_are_divided_by_the_spread_of_all_returns_so_far(seed):
    rng, normaliser, returns, seen = np.random.default_rng(seed), RewardNormaliser(4, 0.99), np.zeros(4), []
    for steps in (5, 1, 6):
        rewards, ended = rng.normal(1, 3, (steps, 4)), rng.random((steps, 4)) < 0.3
        for scaled, reward, end in zip(normaliser(rewards, ended), rewards, ended, strict=True):
            returns = 0.99 * returns + reward
            seen += list(returns)
            count = len(seen) + 1e-4  # the prior has mean 0 and variance 1
            variance = (np.sum(np.square(seen)) + 1e-4) / count - (np.sum(seen) / count) ** 2
            assert scaled == pytest.approx(np.clip(reward / np.sqrt(variance + 1e-8), -10, 10))
            returns[end] = 0


def test_actions_are_sampled_in_proportion():
    log_probs = np.log(np.tile([0.1, 0.6, 0.3], (1000, 1)))
    assert np.bincount(sample_actions(log_probs, (np.arange(1000) + 0.5) / 1000)).tolist() == [100, 600, 300]


def test_adam_and_clipping_match_torchs():
    ours = torch.nn.Conv2d(2, 3, 3)
    theirs, x = copy.deepcopy(ours), torch.randn(4, 2, 5, 5)
    adam, reference = (
        Adam(Flat(ours.parameters()), 0.01, eps=1e-5),
        torch.optim.Adam(theirs.parameters(), 0.01, eps=1e-5),
    )
    for _ in range(10):
        adam.step(clip_norm(flat_gradient(ours(x).square().sum(), adam.parameters), 0.5))
        reference.zero_grad()
        theirs(x).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-5) and torch.allclose(
        ours.bias, theirs.bias, atol=1e-5
    )


def test_slices_add_up_to_the_whole_gradient(backend):
    net, frames = impala(backend), made_up_batch().frames
    parameters = Flat(net.parameters()).parameters
    ([whole], loss), ([sliced], same) = (
        backend.gradients(lambda part: net(part).value ** 2, parameters, frames, size=size)
        for size in (None, 5)
    )
    assert (whole - sliced).norm() < 1e-4 * whole.norm() and loss.item() == pytest.approx(
        same.item(), rel=1e-5
    )


def test_ppo_loss(store, backend):
    learner, batch = learner_of(store, backend), made_up_batch()
    assert_same_loss(
        learner, learner.agent.loss(batch), plain_ppo_loss(batch, learner.agent.net(batch.frames))
    )


def test_the_update_sees_what_the_agent_saw_and_standardises_each_minibatch(store, backend):
    learner, seen = learner_of(store, backend, "method=inda", "da.interval=3", "ppo.lr=1e-12"), []
    loss = learner.agent.loss
    learner.agent.loss = lambda batch: (seen.append(batch), loss(batch))[1]
    learner.advance(64), learner.advance(64)
    assert len(seen) == 4 and len({key for batch in seen for key in batch.frame_keys.tolist()}) == 32
    for batch in seen:
        output = learner.agent.net(batch.frames)
        assert torch.allclose(output.log_probs[range(8), batch.actions], batch.log_probs, atol=1e-4)
        assert torch.allclose(output.value, batch.values, atol=1e-4)
        assert (batch.advantages.mean().item(), batch.advantages.std(correction=0).item()) == pytest.approx(
            (0, 1), abs=1e-4
        )


def cropped(batch, rng=None):
    return augmentation("crop")(batch.frames, Rng((rng or Rng(batch.frame_keys)).bits(1)[:, 0]))


@pytest.mark.parametrize("setting", ["drac.kl=aug_clean", "drac.kl=clean_aug", "drac.stop_grad=true"])
def test_drac_loss(store, backend, setting):
    learner, batch = learner_of(store, backend, "method=drac", setting), made_up_batch()
    clean, changed = learner.agent.net(batch.frames), learner.agent.net(cropped(batch))
    anchor = type(clean)(*(part.detach() for part in clean)) if "stop_grad" in setting else clean
    term = (
        plain_consistency(anchor, changed) if "clean_aug" in setting else plain_consistency(changed, anchor)
    )
    assert_same_loss(learner, learner.agent.loss(batch), plain_ppo_loss(batch, clean) + 0.1 * term)


def test_the_losses_of_pagrad_and_exdrac(store, backend):
    learner, batch = learner_of(store, backend, "method=drac_pagrad"), made_up_batch()
    clean, changed = learner.agent.net(batch.frames), learner.agent.net(cropped(batch))
    main, auxiliary = learner.agent.loss(batch)
    assert_same_loss(learner, main, plain_ppo_loss(batch, clean))
    assert_same_loss(learner, auxiliary, 0.1 * plain_consistency(changed, clean))
    assert learner_of(store, backend, "method=exdrac").agent.loss(made_up_batch()).equal(auxiliary)


@pytest.mark.parametrize(
    ("main", "auxiliary", "expected"),
    [
        ([2, 0], [-1, 3], [2, 3]),
        ([2, 0], [1, 3], [3, 3]),
        ([0, 0], [-1, 3], [-1, 3]),
        ([2, 0], [0, 0], [2, 0]),
    ],
    ids=["conflicting", "agreeing", "no main", "no auxiliary"],
)
def test_pagrad_by_hand(main, auxiliary, expected):
    assert project(torch.tensor(main).float(), torch.tensor(auxiliary).float()).tolist() == expected


@given(SEEDS)
def test_pagrad_never_works_against_ppo(seed):
    main, auxiliary = torch.from_numpy(np.random.default_rng(seed).normal(size=(2, 6)))
    assert project(main, auxiliary).dot(main) == pytest.approx(main.dot(main) + max(0, auxiliary.dot(main)))


def test_rad_replaces_frames_after_the_rollout(store, backend):
    learner, batch = learner_of(store, backend, "method=rad", "rad.prob=0.5"), made_up_batch()
    rng = Rng(batch.frame_keys)
    coins = rng.chance(0.5)
    frames = torch.stack(
        [
            new if coin else old
            for coin, new, old in zip(coins, cropped(batch, rng), batch.frames, strict=True)
        ]
    )
    assert_same_loss(learner, learner.agent.loss(batch), plain_ppo_loss(batch, learner.agent.net(frames)))
    assert learner.agent.observe(batch.frames, rng) is batch.frames
    shares = {
        run.augmentation: run.stages[0].spec.method.settings["prob"]
        for run in plan("method=rad", "augmentation=[crop,grayscale]")
    }
    assert shares == {"crop": 1, "grayscale": 0.5}


def test_rad_while_acting_trains_on_what_it_saw(store, backend):
    learner, batch = learner_of(store, backend, "method=rad", "rad.when=while_acting"), made_up_batch()
    seen = learner.agent.observe(batch.frames, Rng(batch.env_keys))
    assert not seen.equal(batch.frames)
    assert_same_loss(learner, learner.agent.loss(batch), plain_ppo_loss(batch, learner.agent.net(seen)))


@pytest.mark.parametrize("is_clean", [False, True])
def test_rand_fm_loss(store, backend, is_clean):
    learner, batch = learner_of(store, backend, "method=rand_fm", "randfm.beta=2"), made_up_batch()
    learner.agent.clean = is_clean
    images = functional.conv2d(batch.frames.permute(0, 3, 1, 2) / 255, learner.agent.kernel, padding=1)
    clean, changed = learner.agent.net(batch.frames), learner.agent.net(images.permute(0, 2, 3, 1) * 255)
    expected = plain_ppo_loss(batch, clean if is_clean else changed)
    expected += 2 * functional.mse_loss(changed.features, clean.features.detach())
    assert_same_loss(learner, learner.agent.loss(batch), expected)


def test_rand_fm_redraws_its_kernel_and_keeps_a_tenth_of_rollouts_clean(store, backend):
    method, kernels, clean = learner_of(store, backend, "method=rand_fm").agent, set(), 0
    for method.context.step in range(400):
        method.before_rollout()
        kernels.add(method.kernel.sum().item())
        clean += method.clean
    assert len(kernels) == 400 and 25 < clean < 55


def test_the_ucb_rule_gives_the_test_vector():
    bandit, arms, weights = Ucb(arms=3, window=3, first_arm=0, adapt_rounds=90), [], []
    for _ in range(12):
        arms.append(bandit.play((1, 2, 1.5)[bandit.arm]))
        weights.append(bandit.c)
    assert arms == [1, 2, 1, 2, 0, 1, 2, 1, 0, 1, 2, 1]
    assert weights[:4] == pytest.approx([4.1419, 6.5799, 6.6110, 6.1356], abs=1e-4)


def test_inda_distils_after_every_interval_and_ucb_skips_it_on_identity(store, backend):
    runs = plan(*TINY, "steps=128", "method=[inda,ucb_inda]", "augmentation=random_color+crop")
    carry_out(runs, store, backend)
    inda, ucb = (store.stage(run.stages[0].name).metrics() for run in runs)
    assert [record["step"] for record in inda if "da_loss" in record] == [32, 64, 96, 128]
    chosen = [(record["arm"], "da_loss" in record) for record in ucb if "arm" in record]
    assert len(chosen) == 4 and "identity" in dict(chosen)
    assert all(distilled == (arm != "identity") for arm, distilled in chosen)


def test_the_evaluation_protocol():
    assert episode_quotas(1000).tolist() == [5] * 200 and episode_quotas(2500).tolist() == [5] * 500
    assert all(episode_quotas(count).sum() == count for count in (1, 7, 201, 1234, 9999))
    assert [final.stage.spec.episodes for final in plan()[0].finals] == [1000, 1000, 2500]
    p, q = torch.rand(2, 5, 15).softmax(2)
    assert jensen_shannon(p.log(), q.log()).numpy() == pytest.approx(
        jensenshannon(p, q, axis=1) ** 2, abs=1e-6
    )


def test_an_evaluation_counts_each_environments_first_episodes(store, backend, monkeypatch):
    """Against a plain loop that never drops an environment, with a uniform policy."""
    from harness.benchmarks.procgen import worlds
    from harness.benchmarks.procgen.simulator import Procgen
    from harness.learn.ppo import evaluator as evaluation
    from harness.learn.runtime.rng import host_rng, random_key

    monkeypatch.setattr(evaluation, "episode_quotas", lambda episodes: np.full(6, 2))
    evaluator = runner.build(plan()[0].finals[0].stage, store, backend)
    evaluator._outputs = lambda frames, keys: torch.zeros(len(frames), 16)
    envs, rng = (
        Procgen(worlds.world("chaser", "easybg", "train"), 6, random_key(0, "test")),
        host_rng(0, "evaluate"),
    )
    returns = [[0.0] for _ in range(6)]
    while min(map(len, returns)) <= 2:
        rng.integers(2**62)
        for own, reward, ended in zip(returns, *envs.step((rng.random(6) * 15).astype(int)), strict=True):
            own[-1:] = [own[-1] + reward, 0.0] if ended else [own[-1] + reward]
    result = evaluator.score()
    assert result["episodes"] == 12 and result["score"] == pytest.approx(
        np.mean([own[:2] for own in returns])
    )


@pytest.mark.slow
def test_ppo_learns(store, backend):
    """One level of Maze, which takes a random agent about 300 steps and a good one a few."""
    [run] = plan(
        "game=maze",
        "levels.first=11",
        "levels.count=1",
        "steps=3072",
        "ppo.num_envs=16",
        "ppo.rollout=16",
        "ppo.minibatches=4",
        "ppo.gamma=0.9",
    )
    carry_out([run], store, backend)
    solved = [
        record.get("episodes", 0) * record.get("return", 0) / 10
        for record in store.stage(run.stages[0].name).metrics()
    ]
    assert sum(solved[-3:]) > 4 * max(sum(solved[:3]), 1), solved
