kind: scores
title: Scores on unseen backgrounds by ExDA's teacher and initialisation (easy, random convolution)
published: 5
games: [climber, jumper, ninja]
mode: easy
augmentation: random_conv
splits: test_bg
methods: [ppo, inda, exda, exda_reinit, exda_inda, exda_inda_reinit]
