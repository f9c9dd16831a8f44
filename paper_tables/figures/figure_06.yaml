kind: arms
title: The arms that UCB-InDA chooses
games: [heist, chaser]
augmentation: random_color+crop
methods: [ucb_inda]
