"""A user's own files of methods, augmentations and encoders."""
