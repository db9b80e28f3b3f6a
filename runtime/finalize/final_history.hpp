#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "messages/admin_response.hpp"

namespace tidegate {

/// What has happened to a table's final partitions besides their rows arriving in time. It is kept with the
/// table, for readers: as the file `_CHANGES`, or as a property.
struct FinalHistory {
  static constexpr const char* file = "_CHANGES";
  static constexpr const char* property_suffix = ".changes";
  /// Of each list, the newest are kept.
  static constexpr std::size_t most_entries = 500;

  /// Passes over whatever `json` would not have written.
  static FinalHistory parse(std::string_view text);
  Json json() const;
  bool empty() const { return changed.empty() && forced.empty(); }

  /// Its `changed_at` is made later than all the others, so that readers can go by the last that they saw.
  void add(ChangedPartition change);
  void add_forced(TimeSpan span);
  void merge(const FinalHistory& other);
  bool is_forced(TimeSpan partition) const;

  std::vector<ChangedPartition> changed;  ///< In the order of `changed_at`. Each partition occurs once.
  std::vector<TimeSpan> forced;
};

}  // namespace tidegate
