tidegate_library(runtime tidegate_actors spdlog::spdlog tomlplusplus::tomlplusplus)
