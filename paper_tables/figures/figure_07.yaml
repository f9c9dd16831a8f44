kind: splits
title: The three splits
