tidegate_library(storage tidegate_messages absl::btree absl::flat_hash_set ${LMDB_LIBRARY})
tidegate_optimise(tidegate_storage)
