# The claims that the scorecard tests. `published` is the table whose cells `--published` tests them on.
- claim: ExDA keeps PPO's training score with random convolution
  published: 1
  games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
  augmentation: random_conv
  splits: train
  methods: [exda, ppo]
  ratio_above: 0.9
- claim: ExDA lifts test-bg above PPO with random convolution
  published: 1
  games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
  augmentation: random_conv
  splits: test_bg
  methods: [exda, ppo]
  ratio_above: 1
- claim: ExDA lifts test-bg above PPO with color jitter
  published: 1
  games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
  augmentation: color_jitter
  splits: test_bg
  methods: [exda, ppo]
  ratio_above: 1
- claim: ExDA trains better than InDA with random convolution
  published: 1
  games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
  augmentation: random_conv
  splits: train
  methods: [exda, inda]
  ratio_above: 1
- claim: ExDA trains better than DrAC with random convolution
  published: 1
  games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
  augmentation: random_conv
  splits: train
  methods: [exda, drac]
  ratio_above: 1
- claim: InDA with crop lifts test-lv above PPO
  published: 1
  games: [bigfish, chaser, dodgeball, heist, maze, plunder]
  augmentation: crop
  splits: test_lv
  methods: [inda, ppo]
  ratio_above: 1
- claim: With crop, InDA does better on test-lv than ExDA
  published: 1
  games: [bigfish, chaser, dodgeball, heist, maze, plunder]
  augmentation: crop
  splits: test_lv
  methods: [inda, exda]
  ratio_above: 1
- claim: With crop, InDA does better on test-lv than DrAC
  published: 1
  games: [bigfish, chaser, dodgeball, heist, maze, plunder]
  augmentation: crop
  splits: test_lv
  methods: [inda, drac]
  ratio_above: 1
- claim: PAGrad improves DrAC's training score with random convolution
  published: 1
  games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
  augmentation: random_conv
  splits: train
  methods: [drac_pagrad, drac]
  ratio_above: 1
- claim: UCB-ExDA lifts test-bg above PPO
  published: 2
  games: [heist, chaser]
  augmentation: random_color+crop
  splits: test_bg
  methods: [ucb_exda, ppo]
  ratio_above: 1
- claim: UCB-ExDA lifts test-lv above PPO
  published: 2
  games: [heist, chaser]
  augmentation: random_color+crop
  splits: test_lv
  methods: [ucb_exda, ppo]
  ratio_above: 1
- claim: UCB-InDA picks identity on Heist
  published: 2
  games: heist
  augmentation: random_color+crop
  methods: [ucb_inda]
  arm: identity
- claim: UCB-InDA picks crop on Chaser
  published: 2
  games: chaser
  augmentation: random_color+crop
  methods: [ucb_inda]
  arm: crop
