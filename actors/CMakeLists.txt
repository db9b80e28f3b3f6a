tidegate_library(actors tidegate_storage ${CAF_CORE_LIBRARY} Threads::Threads)
