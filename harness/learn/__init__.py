"""Everything that needs torch: networks, augmentations, the training loops and evaluation."""
