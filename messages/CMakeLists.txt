tidegate_library(messages absl::flat_hash_map absl::time fmt::fmt simdjson::simdjson ${XXHASH_LIBRARY})
