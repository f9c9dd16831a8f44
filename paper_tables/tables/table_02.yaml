kind: scores
title: Random color and crop together
published: 2
games: [heist, chaser]
augmentation: random_color+crop
splits: [train, test_bg, test_lv]
methods: [ppo, drac, ucb_drac, inda, exda, ucb_inda, ucb_exda]
