kind: schedules
title: When InDA and ExDA distil
