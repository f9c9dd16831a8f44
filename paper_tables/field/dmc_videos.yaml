kind: scores
title: DeepMind Control in front of videos, after 500k simulator steps
note: >-
  Published scores are from Table 1 of the SVEA paper. Its "500k frames" is taken for simulator steps; its code's
  default would be up to eight times as many.
games: [ball_in_cup_catch, cartpole_swingup, finger_spin, walker_stand, walker_walk]
where: eval.episodes=30
splits: video_easy
methods: [svea, svea augmentation=overlay, "published:svea", "published:svea_overlay", "published:soda_overlay"]
