kind: projection
title: How PAGrad combines two gradients
