# DrQ's studies on DeepMind Control. `atari-100k` has its results on Atari.
include: [drq-benchmark, drq-states, drq-encoders, drq-k-and-m, drq-augmentations]
