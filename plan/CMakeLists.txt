tidegate_library(plan tidegate_base ${RE2_LIBRARY})
