#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/display_text.hpp"
#include "base/json_text.hpp"

namespace tidegate {

/// What the comparison with a backfill leaves out: where a repair may have left rows that the backfill lacks,
/// or has only from another time on.
struct RepairedScope {
  struct Slice {
    std::string source;
    std::optional<std::string> name;  ///< Absent for a source without slices.
  };
  std::vector<Slice> slices;
  /// The sources in which `max_ahead` rejected records, so that their late records and rejects differ too.
  std::set<std::string, std::less<>> ahead_of_clock;

  /// `slice_json` is a record's slice, or empty if it has none.
  bool covers(std::string_view source, std::string_view slice_json) const {
    for (const Slice& slice : slices) {
      if (slice.source == source &&
          (!slice.name || (!slice_json.empty() && display_key(key_text(slice_json)) == *slice.name)))
        return true;
    }
    return false;
  }
};

}  // namespace tidegate
