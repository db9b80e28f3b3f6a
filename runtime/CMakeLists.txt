tidegate_library(runtime tidegate_actors absl::strings spdlog::spdlog tomlplusplus::tomlplusplus
  ${HIREDIS_LIBRARY} ${PROTOBUF_LITE_LIBRARY} ${RDKAFKA_LIBRARY})
