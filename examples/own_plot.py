"""From a finished sweep to a plot of your own: python examples/own_plot.py demo"""

import sys

import matplotlib.pyplot as plt

import harness

sweep = sys.argv[1]
scores, log = harness.results(sweep), harness.metrics(sweep).query("phase == 'training'")
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")

# How quickly each method's policy loses its entropy, averaged over games and seeds.
log.pivot_table("entropy", "step", "method", observed=True).plot(ax=left, title="Entropy", marker=".")

# The final scores on each split.
scores.pivot_table("score", "method", "split").plot.bar(ax=middle, title="Score", rot=0)

# What one trained agent makes of backgrounds that it has not seen.
first = scores.iloc[0]
agent, envs = harness.load_agent(first.run), harness.make_env(first.game, split="test_bg", num_envs=8)
frames, _ = envs.reset()
actions = []
for _ in range(50):
    actions.extend(chosen := agent.act(frames))
    frames, *_ = envs.step(chosen)
right.hist(actions, bins=range(16), rwidth=0.8)
right.set(title=f"Actions of {first.method} on {first.game}", xlabel="action")

figure.savefig("own_plot.png")
