#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/pack.hpp"

namespace tidegate {

/// Which rows a table has, as runs of positions in each partition of each origin. It is committed with the
/// rows, so that a run that does any work again, even from a backup, adds none of them twice.
class CoveredRows {
 public:
  /// From the first position to the last, by the first.
  using Runs = std::map<std::int64_t, std::int64_t>;

  void add(std::string_view origin, std::uint32_t partition, std::int64_t first, std::int64_t last);
  /// Adds every position up to `last` but these.
  void add_through(std::string_view origin, std::uint32_t partition, std::int64_t last,
                   std::vector<std::int64_t> except = {});
  void add(const CoveredRows& other);

  /// Null if it has no row of the partition.
  const Runs* find(std::string_view origin, std::uint32_t partition) const;
  static bool contains(const Runs& runs, std::int64_t position);

  void pack(Packer& out) const;
  static CoveredRows unpack(Unpacker& in);

  bool operator==(const CoveredRows&) const = default;

 private:
  std::map<std::pair<std::string, std::uint32_t>, Runs> runs_;
};

}  // namespace tidegate
