tidegate_library(base absl::flat_hash_map absl::strings absl::time fmt::fmt simdjson::simdjson spdlog::spdlog
  ${XXHASH_LIBRARY})
tidegate_optimise(tidegate_base)
target_include_directories(tidegate_base SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
