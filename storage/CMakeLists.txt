tidegate_library(storage tidegate_messages absl::btree absl::flat_hash_set absl::node_hash_map ${LMDB_LIBRARY})
tidegate_optimise(tidegate_storage)
