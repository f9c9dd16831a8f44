"""DrQ-v2: DDPG with twin critics, n-step returns and scheduled noise, on SAC's loop and networks."""

from typing import Annotated, Any

from harness.lazy import Tensor, np
from harness.learn.entries import register
from harness.learn.off_policy.method import Batch
from harness.learn.runtime.rng import Rng
from harness.learn.sac.method import SacMethod
from harness.learn.sac.methods.presets import ONE_VIEW, sac_defaults
from harness.settings.values import Count, Weight

DRQV2 = ONE_VIEW | sac_defaults(
    encoder="drqv2", batch=256, update_period=2, warmup_agent_steps=2000, replay=1_000_000, action_repeat=2
)
_MEDIUM = (
    *("acrobot_swingup", "cartpole_swingup_sparse", "cheetah_run", "finger_turn_easy", "finger_turn_hard"),
    *("hopper_hop", "quadruped_run", "quadruped_walk", "reacher_easy", "reacher_hard", "walker_run"),
)
_TASKS: dict[str, dict[str, Any]] = {task: {"drqv2.decay_agent_steps": 500_000} for task in _MEDIUM}
_TASKS["quadruped_run"] |= sac_defaults(replay=100_000)
for _task in ("walker_stand", "walker_walk", "walker_run"):
    _TASKS[_task] = _TASKS.get(_task, {}) | sac_defaults(n_step=1, batch=512)


@register(
    "drqv2",
    "DrQ-v2",
    defaults={"augmentation": ("shift",)} | DRQV2 | sac_defaults(lr=1e-4, n_step=3),
    game_defaults=_TASKS,
    graph_depends_on=(),
    colour="#332288",
)
class DrqV2(SacMethod):
    """Of the actor's outputs it uses only the mean."""

    _ignores = ("alpha_lr", "alpha_beta1", "log_std_min", "m")
    has_target_convs = learns_noise = False
    first_std: Annotated[Weight, "The deviation of the noise on actions at first."] = 1.0
    last_std: Annotated[Weight, "The deviation of that noise, once it has fallen."] = 0.1
    decay_agent_steps: Annotated[Count, "The steps over which it falls."] = 100_000
    noise_clip: Annotated[Weight, "In the losses, the noise is cut at this size."] = 0.3

    def setup_training(self) -> None:
        self.std = self.context.backend.scalar(self.first_std)

    def scheduled_std(self) -> float:
        progress = min(1, self.context.agent_steps / self.decay_agent_steps)
        return self.first_std + (self.last_std - self.first_std) * progress

    def before_update(self) -> None:
        self.std.fill_(self.scheduled_std())

    def explore(self, outputs: "np.ndarray", noise: "np.ndarray") -> "np.ndarray":
        return np.clip(np.tanh(outputs[: len(noise)]) + self.scheduled_std() * noise, -1, 1)

    def sample(self, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient passes through the last clamp as if it were absent. There is no entropy term."""
        mean = outputs[:, : noise.shape[1]].tanh()
        actions = mean + (self.std * noise).clamp(-self.noise_clip, self.noise_clip)
        return actions + (actions.clamp(-1, 1) - actions).detach(), noise.new_zeros(len(noise))

    def critic_loss(self, batch: Batch) -> Tensor:
        batch.keep("hidden", hidden := self.critic.convs(self.views(batch.obs, batch.rng)))
        self.log("q_values", q_values := self.critic.head(hidden, batch.actions))
        return ((q_values - self.target_values(batch)[:, None]) ** 2).sum(1)

    def actor_loss(self, batch: Batch) -> Tensor:
        """On the convolutions' output from before the critic's step."""
        hidden = batch.kept("hidden")
        actions, _ = self.sample(self.net.head(hidden), Rng(~batch.keys).normal(batch.actions.shape[1:]))
        self.log("actor_loss", losses := -self.critic.head(hidden, actions).amin(1))
        return losses
