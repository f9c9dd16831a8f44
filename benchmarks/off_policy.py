"""SAC, DrQ and DQN, end to end: acting, simulating, rendering and updating."""

from benchmarks.common import ON_GPU, harness, steady_rate, trained


def dmc(*methods: str) -> None:
    # A rate is taken between ends of episodes, so on a CPU a long action repeat keeps them short.
    repeat, episodes = (8, 6) if ON_GPU else (250, 3)
    common = {"game": "cartpole_swingup", "steps": 1000 * episodes, "sac__action_repeat": repeat}
    for method in methods:
        with trained(method=method, sac__warmup_agent_steps=2, **common) as (store, _):
            print(f"{method} at its default batch size: {steady_rate(store, 'sac') / repeat:.2f} updates/s")


def off_policy() -> None:
    dmc("sac_state", "sac")
    for method in ("dqn", "drq"):
        steps = 5000 if ON_GPU else 450
        with trained(
            game="breakout", method=method, steps=steps, dqn__warmup_agent_steps=20, dqn__eval_epsilon=1
        ) as (store, _):
            print(f"{method} on Breakout: {steady_rate(store, 'dqn'):.1f} updates/s")


def sac_learns() -> None:
    """SAC from states, made small enough for a CPU, should pass 700 on cartpole_swingup."""
    print(harness("run", "sac-learns").output, harness("results", "sac-learns").output, sep="")
