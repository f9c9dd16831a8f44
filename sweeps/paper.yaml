# All 27 tables and 24 figures of Ko & Ok.
include:
  - paper-main
  - harmful-augmentation
  - exda-teachers
  - exda-25m
  - more-augmentations
  - per-game
  - backgrounds
  - late-switch
  - exda-ablation
  - many-arms
  - inda-timing-all
  - exda-dmc
report: [figure_07, figure_08, figure_23]
