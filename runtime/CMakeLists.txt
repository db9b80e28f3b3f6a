tidegate_library(runtime tidegate_actors absl::strings spdlog::spdlog tomlplusplus::tomlplusplus
  ${RDKAFKA_LIBRARY})
