kind: losses
title: The consistency losses of DrAC and of DA
