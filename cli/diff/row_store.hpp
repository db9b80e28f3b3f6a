#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/file_descriptor.hpp"
#include "cli/diff/row.hpp"

namespace tidegate::diff {

/// Keeps the rows of both sides in a temporary file, with 32 bytes of memory for each. The file has no name,
/// so nothing of it is left however the process ends. An I/O error throws a Failure.
class RowStore {
 public:
  RowStore();

  void add(std::size_t side, const Row& row);
  /// Visits the rows of each trigger and id together. Throws a Failure if one id has too many for that.
  void for_each_id(const std::function<void(BothSides<std::vector<Row>>)>& visit) &&;

 private:
  /// With 128 bits, no two ids have the same hash by chance.
  using Hash = std::pair<std::uint64_t, std::uint64_t>;
  struct Entry {
    Hash hash;
    std::uint64_t offset = 0;
    std::uint32_t size = 0;
    std::uint32_t side = 0;
  };

  void flush();
  void order_by_id();
  Row read(const Entry& entry);

  FileDescriptor file_;
  std::uint64_t written_ = 0;
  Bytes buffer_;
  std::deque<Entry> entries_;
};

}  // namespace tidegate::diff
