#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace tidegate {

/// Says when a live table's rows have waited long enough. Fewer commits give larger files, but someone who
/// tries a pipeline out should not wait a minute for its last rows. So input that has gone quiet is committed
/// early, a few times in a row, and then once more for each interval that passes.
class CommitSchedule {
 public:
  CommitSchedule(Duration interval, ArrivalTime now)
      : interval_(interval), committed_at_(now), changed_at_(now) {}

  void note_change(ArrivalTime now) {
    if (!has_changes_) oldest_change_ = now;
    has_changes_ = true;
    changed_at_ = now;
  }
  /// A watermark may move all the time, so it is no sign of activity.
  void note_progress(ArrivalTime now) {
    if (!has_changes_) note_change(now);
  }

  bool is_due(ArrivalTime now) const {
    return has_changes_ &&
           (oldest_change_ + interval_ <= now || (changed_at_ + quiet <= now && early_commits(now) >= 1));
  }

  void note_commit(ArrivalTime now) {
    early_commits_ = std::max(0.0, early_commits(now) - 1);
    committed_at_ = now;
    has_changes_ = false;
  }

 private:
  static constexpr Duration quiet = std::chrono::seconds{2};
  static constexpr double most_early_commits = 10;

  double early_commits(ArrivalTime now) const {
    return std::min(most_early_commits,
                    early_commits_ + std::chrono::duration<double>(now - committed_at_) / interval_);
  }

  Duration interval_;
  ArrivalTime committed_at_;
  ArrivalTime changed_at_;
  ArrivalTime oldest_change_;
  double early_commits_ = most_early_commits;
  bool has_changes_ = false;
};

}  // namespace tidegate
