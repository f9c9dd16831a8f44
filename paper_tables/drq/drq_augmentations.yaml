kind: curves
title: DrQ with other augmentations
note: The augmentations' parameters, the tasks, budget and seeds are inferred.
games: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
where: drq.k=1 drq.m=1
methods:
  shift: drq augmentation=shift
  none: drq augmentation=none
  cutout: drq augmentation=erase
  horizontal flip: drq augmentation=flip
  vertical flip: drq augmentation=flip_vertical
  rotation: drq augmentation=tilt
  intensity: drq augmentation=intensity
