#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"

namespace tidegate {

/// One step of `erase`. Each can be repeated. All the tasks of a cluster take one before any takes the next.
struct ErasureRequest {
  enum class Step : std::uint8_t {
    remember,  ///< From now on, the value's old rows are dropped as they arrive.
    count,     ///< Only counts the held triggers that have it.
    remove,    ///< Stores, topics and memory lose it.
    compact,   ///< The state is written anew, since freed pages keep their bytes.
  };

  Step step = Step::remember;
  std::string field;
  std::string value;  ///< Plain text.

  TIDEGATE_FIELDS(step, field, value)
};

struct ErasureReport {
  std::uint64_t rows = 0;                 ///< Rows and folded totals that are gone.
  std::uint64_t values = 0;               ///< Those of other keys that have lost the value.
  std::uint64_t stored_keys = 0;          ///< Deleted from stores.
  std::uint64_t tombstones = 0;           ///< Sent to topics.
  std::uint64_t held_triggers = 0;        ///< They keep the value in their events until they are decided.
  std::vector<std::string> out_of_reach;  ///< Sentences.

  void add(const ErasureReport& more) {
    rows += more.rows;
    values += more.values;
    stored_keys += more.stored_keys;
    tombstones += more.tombstones;
    held_triggers += more.held_triggers;
    for (const std::string& text : more.out_of_reach) {
      if (std::ranges::count(out_of_reach, text) == 0) out_of_reach.push_back(text);
    }
  }

  TIDEGATE_FIELDS(rows, values, stored_keys, tombstones, held_triggers, out_of_reach)
};

}  // namespace tidegate
