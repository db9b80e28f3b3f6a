#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/text_map.hpp"
#include "messages/progress.hpp"
#include "storage/history/history.hpp"

namespace tidegate {

/// Finds a `-U` that has the time of the version that it names, and that no `+U` follows. It leaves its row
/// in place, though its producer most likely meant to take the row out. One such find is enough to say so.
class UnpairedRetractions {
 public:
  explicit UnpairedRetractions(bool sliced) : sliced_(sliced) {}

  void note(const RowView& row) {
    if (has_found_ || (row.stamp.op != Op::retract && waiting_.empty())) return;
    name_.assign(row.key).append(1, match_separator).append(row.identity);
    // Looking at one costs as much as its key has rows, so only a sample waits.
    constexpr std::size_t max_waiting = 64;
    if (row.stamp.op != Op::retract) {
      waiting_.erase(name_);
    } else if (waiting_.size() < max_waiting) {
      waiting_[name_] = {row.stamp};
    }
  }

  /// Call after each batch. A `+U` is overdue once its source has gone further, or has ended.
  std::optional<Stamp> find(const SourceProgress& progress, const History& history) {
    std::optional<Stamp> found;
    absl::erase_if(waiting_, [&](auto& entry) {
      const std::string_view name = entry.first;
      const std::string_view key = name.substr(0, name.find(match_separator));
      Waiting& waiting = entry.second;
      const EventTime watermark = progress.watermark(slice_of(key, sliced_));
      if (!waiting.watermark) waiting.watermark = watermark;
      if (!progress.ended() && watermark <= waiting.watermark) return false;
      if (stays(key, name.substr(key.size() + 1), waiting.stamp, history)) found = waiting.stamp;
      return true;
    });
    if (std::exchange(has_found_, has_found_ || found)) return std::nullopt;
    return found;
  }

 private:
  struct Waiting {
    Stamp stamp;
    std::optional<EventTime> watermark;  ///< After its batch.
  };

  static bool stays(std::string_view key, std::string_view identity, const Stamp& retraction,
                    const History& history) {
    bool is_named = false;
    bool is_replaced = false;
    history.visit_key(hash_text(key), key, [&](const RowView& row) {
      const Stamp& stamp = row.stamp;
      if (row.identity != identity || stamp.op == Op::retract || stamp.time < retraction.time) return;
      const bool named = stamp.op == Op::put && !stamp.foreign && stamp.time == retraction.time &&
                         stamp.digest == retraction.digest;
      (named ? is_named : is_replaced) = true;
    });
    return is_named && !is_replaced;
  }

  bool sliced_;
  TextMap<Waiting> waiting_;  ///< By key and primary key.
  std::string name_;
  bool has_found_ = false;
};

}  // namespace tidegate
