# The main text of Ko & Ok.
include: [benchmark, two-augmentations, late-distillation, inda-timing]
report: [figure_01, figure_02, figure_03]
