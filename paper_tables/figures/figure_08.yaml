kind: augmentations
title: The augmentations
