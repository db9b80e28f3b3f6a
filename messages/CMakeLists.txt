tidegate_library(messages absl::flat_hash_map absl::time fmt::fmt simdjson::simdjson spdlog::spdlog
  ${XXHASH_LIBRARY})
tidegate_optimise(tidegate_messages)
