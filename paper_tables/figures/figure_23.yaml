kind: groups
title: Which games get which augmentation
note: The members of each group follow from the games that the paper runs with each augmentation.
