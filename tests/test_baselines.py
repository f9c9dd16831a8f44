"""The field's methods against plain implementations, which share only the first weights with them."""

import math

import numpy as np
import pytest
import torch
from support import TINY, TINY_DQN, TINY_SAC, impala, plan
from torch.nn import functional as f

from harness import InputError
from harness.execute import runner
from harness.learn.agent import build_agent
from harness.learn.method import Spaces
from harness.learn.networks.modules import weighted_layers
from harness.learn.runtime.rng import Rng

NOISE, COUNT = 0.5, 6


@pytest.fixture
def fixed_draws(monkeypatch):
    """Every shift is by one pixel up and left, and CURL's two crops begin at 1 and at 5."""

    def constant(value):
        return lambda rng, shape=(): torch.full((len(rng.keys), *shape), value)

    def integers(rng, low, high, shape=()):
        return constant(1 if rng.keys[0] > 0 else 5)(rng, shape)

    for name, draw in (("normal", constant(NOISE)), ("fine_uniform", constant(0.5)), ("integers", integers)):
        monkeypatch.setattr(Rng, name, draw)
    monkeypatch.setattr("harness.learn.augment.applying.draw", lambda keys, counters: keys[:, None])


def leaves(module):
    return {
        name: value.detach().clone().contiguous().requires_grad_()
        for name, value in module.named_parameters()
    }


def under(weights, prefix):
    return [value for name, value in weights.items() if name.startswith(prefix)]


def dense(x, weights, prefix):
    layers = under(weights, prefix)
    for weight, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        x = f.linear(x, weight, bias).relu()
    return f.linear(x, *layers[-2:])


class PlainSac:
    def __init__(self, method, agent):
        self.method, self.is_v2 = method, method in ("drqv2", "sada")
        self.critic, self.target, self.actor = map(leaves, (agent.critic, agent.critic, agent.net))
        self.log_alpha = torch.tensor(math.log(0.1), requires_grad=True)
        lr = {"drqv2": 1e-4, "sada": 5e-4}.get(method, 1e-3)
        self.critic_adam = torch.optim.Adam(self.critic.values(), lr)
        self.actor_adam = torch.optim.Adam(under(self.actor, ("projection", "mlp")), lr)
        alpha = {"lr": 5e-4} if self.is_v2 else {"lr": 1e-4, "betas": (0.5, 0.999)}
        self.alpha_adam = torch.optim.Adam([self.log_alpha], **alpha)
        encoder = under(self.critic, ("convs", "projection"))
        self.more_adams = [torch.optim.Adam(encoder, 1e-3)]
        if method == "curl":
            self.similarity = agent.similarity.detach().clone().requires_grad_()
            self.more_adams.append(torch.optim.Adam([*encoder, self.similarity], 1e-3))
        if method == "sac_ae":
            self.decoder = leaves(agent.decoder)
            self.more_adams.append(torch.optim.Adam(self.decoder.values(), 1e-3, weight_decay=1e-7))

    def convs(self, frames, weights):
        x, layers = frames.permute(0, 3, 1, 2) / 255 - 0.5 * self.is_v2, under(weights, "convs")
        for number in range(0, len(layers), 2):
            x = f.conv2d(x.relu() if number else x, *layers[number : number + 2], stride=1 if number else 2)
        return (x if self.method == "svea" else x.relu()).permute(0, 2, 3, 1).flatten(1)

    def project(self, hidden, weights):
        x = dense(hidden, weights, "projection.linear")
        x = f.layer_norm(x, x.shape[1:], *under(weights, "projection.norm"))
        return x if self.method == "curl" else x.tanh()

    def q(self, hidden, actions, weights):
        x = torch.cat([self.project(hidden, weights), actions], 1)
        return torch.cat([dense(x, weights, f"twins.{twin}") for twin in (0, 1)], 1)

    def act(self, hidden):
        mean, raw = dense(self.project(hidden, self.actor), self.actor, "mlp").chunk(2, 1)
        if self.method == "drqv2":
            actions = mean.tanh() + min(NOISE, 0.3)
            return actions - actions.detach() + actions.detach().clamp(-1, 1), 0
        normal = torch.distributions.Normal(mean, (-10 + 6 * (raw.tanh() + 1)).exp())
        drawn = mean + NOISE * normal.scale
        slope = torch.distributions.TanhTransform().log_abs_det_jacobian(drawn, None)
        return drawn.tanh(), (normal.log_prob(drawn) - slope).sum(1)

    def view(self, frames, corner=1):
        if self.method == "curl":
            return frames[:, corner : corner + 84, corner : corner + 84]
        moved = (torch.arange(84) + 1).clamp(max=83)
        return frames if self.method == "sac_ae" else frames[:, moved][:, :, moved]

    def descend(self, loss, *adams):
        for adam in adams:
            adam.zero_grad()
        loss.backward()
        for adam in adams:
            adam.step()

    def update(self, frames, actions, rewards, discounts, next_frames):
        obs, next_obs, alpha = self.view(frames), self.view(next_frames), self.log_alpha.exp()
        with torch.no_grad():
            next_actions, log_density = self.act(online := self.convs(next_obs, self.critic))
            values = self.q(
                online if self.is_v2 else self.convs(next_obs, self.target), next_actions, self.target
            )
            targets = (rewards + discounts * (values.amin(1) - alpha * log_density))[:, None]
        views = [obs, obs.flip(2)] if self.method in ("svea", "sada") else [obs]
        hidden = [self.convs(view, self.critic) for view in views]
        errors = [((self.q(one, actions, self.critic) - targets) ** 2).mean(0).sum() for one in hidden]
        self.descend(loss := sum(errors) / len(errors) / (1 + (self.method == "sada")), self.critic_adam)

        hidden = [one.detach() for one in (hidden if self.is_v2 else [self.convs(obs, self.critic)])]
        chosen, log_density = self.act(torch.cat(hidden))
        values = self.q(hidden[0].repeat(len(hidden), 1), chosen, self.critic).amin(1)
        self.descend((alpha.detach() * log_density - values).mean(), self.actor_adam)
        if self.method != "drqv2":
            self.descend((alpha * (1 - log_density.detach())).mean(), self.alpha_adam)
        for name, value in self.target.items():
            value.data.lerp_(self.critic[name].data, 0.01 if self.is_v2 or "twins" in name else 0.05)
        if self.method in ("curl", "sac_ae"):
            self.descend(self.auxiliary_loss(frames), *self.more_adams)
        return loss.item()

    def auxiliary_loss(self, frames):
        features = self.project(self.convs(self.view(frames), self.critic), self.critic)
        if self.method == "curl":
            keys = self.project(self.convs(self.view(frames, 5), self.target), self.target).detach()
            return f.cross_entropy(features @ self.similarity @ keys.T, torch.arange(COUNT))
        x = dense(features, self.decoder, "linear").view(-1, 35, 35, 32).permute(0, 3, 1, 2).relu()
        for number in range(3):
            weight, bias = under(self.decoder, f"convs.{number}")
            x = f.conv_transpose2d(x, weight.transpose(0, 1).flip(2, 3), bias).relu()
        x = f.conv_transpose2d(x, *under(self.decoder, "last"), stride=2, output_padding=1)
        target = ((frames / 8).floor() + 0.5) / 32 - 0.5
        return f.mse_loss(x.permute(0, 2, 3, 1), target) + 1e-6 * (features**2).sum(1).mean() / 2


def assert_same_movement(first, ours, theirs):
    """Adam makes a full step of any tiny gradient, so whole tensors are compared."""
    for name, start in first.items():
        moved, expected = ours[name] - start, theirs[name] - start
        assert (moved - expected).norm() <= 0.08 * expected.norm(), name


@pytest.mark.usefixtures("fixed_draws")
@pytest.mark.parametrize("method", ["curl", "sac_ae", "svea", "sada", "drqv2"])
def test_updates_on_sac(method, store, backend):
    strong = ("augmentation=flip", "flip.prob=1") if method in ("svea", "sada") else ()
    [run] = plan(*TINY_SAC, f"method={method}", f"sac.batch={COUNT}", *strong)
    learner, side = runner.build(run.stages[0], store, backend), run.stages[0].spec.render
    learner.close()
    agent, learner.agent.context.slice_size = learner.agent, 4
    plain, first = PlainSac(method, agent), PlainSac(method, agent)
    learner.key.fill_(1), torch.manual_seed(0)
    for _ in range(2):
        frames, next_frames = torch.randint(256, (2, COUNT, side, side, 9), dtype=torch.uint8)
        batch = (
            frames,
            torch.rand(COUNT, 1) * 2 - 1,
            torch.rand(COUNT),
            torch.full((COUNT,), 0.9),
            next_frames,
        )
        assert learner.learn(*batch).item() == pytest.approx(plain.update(*batch), rel=2e-3)
    ours = PlainSac(method, agent)
    assert_same_movement(first.critic, ours.critic, plain.critic)
    assert_same_movement({k: v for k, v in first.actor.items() if "convs" not in k}, ours.actor, plain.actor)
    assert agent.context.log_alpha.item() == pytest.approx(plain.log_alpha.item(), abs=1e-5)
    if method == "sac_ae":
        assert_same_movement(first.decoder, ours.decoder, plain.decoder)
    if method == "curl":
        assert_same_movement(*({"similarity": one.similarity} for one in (first, ours, plain)))


def test_a_deterministic_policy_is_no_teacher():
    with pytest.raises(InputError, match="drqv2 learns none"):
        plan("game=walker_run", "method=exda", "augmentation=shift", "exda.teacher=drqv2")


def test_drqv2s_defaults_follow_the_task():
    easy, walker = (run.stages[0].spec for run in plan("game=[cartpole_swingup, walker_run]", "method=drqv2"))
    assert (easy.sac.n_step, easy.sac.batch, easy.repeat) == (3, 256, 2)
    assert (walker.sac.n_step, walker.sac.batch, walker.method.settings["decay_agent_steps"]) == (
        1,
        512,
        500_000,
    )
    assert {"sac.alpha_lr", "drq.m"}.isdisjoint(plan("game=walker_run", "method=drqv2")[0].used)
    assert easy.replay_bytes(2_000_000) < 25e9


@pytest.mark.parametrize("method", ["der", "otrainbow"])
def test_rainbows_loss(method, store, backend):
    [run] = plan(*TINY_DQN, f"method={method}", "dqn.batch=4", "rainbow.hidden=16", "dqn.encoder=der")
    learner = runner.build(run.stages[0], store, backend)
    agent, support = learner.agent, torch.linspace(-10, 10, 51)
    torch.manual_seed(0)
    for parameter in (*agent.net.streams.parameters(), *agent.target.streams.parameters()):
        parameter.data += torch.randn_like(parameter) / 4
    agent.before_step()

    def chances(net, frames):
        def layer(one, x):
            if method == "otrainbow":
                return one(x)
            weight = one.weight + one.weight_scale * one.noise_out.outer(one.noise_in)
            return f.linear(x, weight, one.bias + one.bias_scale * one.noise_out)

        logits, *value = (
            layer(s[2], layer(s[0], net.convs(frames)).relu()).view(4, -1, 51) for s in net.streams
        )
        return (logits - logits.mean(1, keepdim=True) + value[0] if method == "der" else logits).softmax(2)

    obs, next_obs = torch.randint(256, (2, 4, 84, 84, 4), dtype=torch.uint8)
    rewards, discounts = torch.tensor([0, 1.3, -2, 30]), torch.tensor([0.9, 0, 0.8, 0.9])
    following = chances(agent.target, next_obs)
    best = ((chances(agent.net, next_obs) if method == "der" else following) @ support).argmax(1)
    wanted = torch.zeros(4, 51)
    for row, atom in np.ndindex(4, 51):
        place = (float((rewards[row] + discounts[row] * support[atom]).clamp(-10, 10)) + 10) / 0.4
        low = min(int(place), 49)
        wanted[row, low : low + 2] += following[row, best[row], atom] * torch.tensor(
            [low + 1 - place, place - low]
        )
    expected = -(wanted * chances(agent.net, obs)[range(4), range(4)].log()).sum(1)
    agent.weights.copy_(torch.tensor([1, 0.5, 0.25, 1]))
    batch = learner.batch_of([obs, torch.arange(4.0)[:, None], rewards, discounts, next_obs])
    torch.testing.assert_close(agent.loss(batch), agent.weights * expected, rtol=1e-3, atol=1e-4)


def test_prioritised_replay_samples_in_proportion_after_the_buffer_has_wrapped(store, backend):
    [run] = plan(*TINY_DQN, "method=der", "dqn.batch=10", "dqn.replay=4", "rainbow.hidden=4")
    agent, replay = runner.build(run.stages[0], store, backend).agent, type("Replay", (), {"first": 5})
    agent.priorities[:], agent.known, agent.highest = torch.tensor([0, 1, 2, 3]), 8, 4
    offsets = agent.choose(replay, 4, np.random.default_rng(0))
    assert np.bincount(offsets).tolist() == [1, 2, 3, 4]
    assert agent.weights.tolist() == pytest.approx((offsets + 1.0) ** -0.4)


def test_ppgs_two_phases(store, backend):
    overrides = "method=ppg", "ppo.minibatches=1", "ppg.interval=2", "ppg.epochs=2", "ppg.trajectories=4"
    learner = runner.build(plan(*TINY, *overrides)[0].stages[0], store, backend)
    actor, critic = impala(backend), impala(backend)
    actor.load_state_dict(learner.agent.net.actor.state_dict())
    critic.load_state_dict(learner.agent.net.critic.state_dict())
    norms = [float(layer.weight[0].detach().norm()) for layer in weighted_layers(actor)]
    assert norms == pytest.approx([1, 0.639, 0.639, 0.639, 0.639] * 3 + [1.4, 0.1, 0.1], abs=1e-3)
    first = [leaves(actor), leaves(critic)]
    policy_adam, joint_adam = (
        torch.optim.Adam([*actor.parameters(), *critic.parameters()], 5e-4) for _ in "pj"
    )
    learner.advance(16), learner.advance(32)
    frames, table = learner.context.frames, learner.context.table
    for seen, rows in zip(frames.split(16), table.split(16), strict=True):
        actions, old, _, returns, advantages = rows.T
        assert (advantages.mean(), advantages.std(correction=0)) == pytest.approx((0, 1), abs=1e-4)
        policy = torch.distributions.Categorical(logits=actor(seen).log_probs)
        ratio = (policy.log_prob(actions) - old).exp()
        gain = torch.minimum(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages) + 0.01 * policy.entropy()
        PlainSac.descend(None, f.mse_loss(critic(seen).value, returns) / 2 - gain.mean(), policy_adam)
    before = actor(frames).log_probs.detach()
    for _ in range(2):
        errors = sum(f.mse_loss(net(frames).value, table[:, 3]) for net in (actor, critic)) / 2
        gap = f.kl_div(actor(frames).log_probs, before, reduction="batchmean", log_target=True)
        PlainSac.descend(None, errors + gap, joint_adam)
    for start, ours, theirs in zip(first, learner.agent.net.children(), (actor, critic), strict=True):
        assert_same_movement(start, leaves(ours), leaves(theirs))
    assert learner.agent.order_steps(np.random.default_rng(0)).reshape(2, 8).std(1).tolist() == [21**0.5] * 2


@pytest.mark.parametrize(
    ("encoder", "width", "count"),
    [("impala", 2, 1_441_680), ("impala", 4, 3_653_136), ("impoola", 1, 110_160), ("impoola", 3, 902_352)],
)
def test_the_published_numbers_of_parameters(encoder, width, count, store, backend):
    [run] = plan(*TINY, f"ppo.encoder={encoder}", f"ppo.width={width}")
    net = build_agent(run.stages[0], store, backend, Spaces((64, 64, 3), 15)).net
    assert sum(map(torch.Tensor.numel, net.parameters())) == count
