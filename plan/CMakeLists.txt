tidegate_library(plan tidegate_base)
