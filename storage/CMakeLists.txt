tidegate_library(storage tidegate_messages absl::btree absl::flat_hash_set ${LMDB_LIBRARY})
