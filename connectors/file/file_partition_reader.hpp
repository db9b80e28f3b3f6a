#pragma once

#include "connectors/partition_reader.hpp"

namespace tidegate {

/// Reads a regular file, which it may be following.
class FilePartitionReader : public PartitionReader {
 public:
  /// From now on, the end of the file is the end of the partition.
  virtual void stop_following() = 0;
};

}  // namespace tidegate
