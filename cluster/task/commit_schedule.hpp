#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "cluster/task/shuffle.hpp"

namespace tidegate::cluster {

/// Says at which intervals a task commits. Every commit writes to every other task, so a cluster in which
/// nothing happens falls silent, and the first task that has work wakes the others.
class CommitSchedule {
 public:
  /// Call at each interval. Returns whether to commit.
  bool is_due(bool has_work, ArrivalTime now) {
    if (has_work) hear(Activity::busy);
    // The brokers forget a transactional id and a group's offsets that go unused for days.
    constexpr Duration longest_silence = std::chrono::minutes{5};
    if (commits_left_ == 0 && now < due_at_ + longest_silence) return false;
    commits_left_ = std::max(commits_left_ - 1, 0);
    due_at_ = now;
    return true;
  }

  bool is_awake() const { return commits_left_ > 0; }

  /// Takes any task's activity. Returns whether it has ended a silence, so that a commit is due at once.
  bool hear(Activity activity) {
    if (activity == Activity::starting) sent_.clear();
    // One commit is not enough, since it may come before the brokers have reported the partitions' ends.
    constexpr int commits_after_work = 3;
    return activity != Activity::quiet && std::exchange(commits_left_, commits_after_work) == 0;
  }

  /// Leaves out the slices that the other tasks have been told of as they are.
  Progress news_in(std::size_t source, const Progress& progress) {
    Progress& sent = sent_[{source, progress.partition}];
    return {progress.partition, progress.position, moved(progress.watermarks, sent.watermarks),
            progress.reader, moved(progress.seen, sent.seen)};
  }

 private:
  static Watermarks moved(const Watermarks& all, Watermarks& sent) {
    Watermarks news;
    news.advance_all(all.common());
    for (const auto& [slice, time] : all.slices()) {
      const auto known = sent.slices().find(slice);
      if (known == sent.slices().end() || known->second < time) news.advance(slice, time);
    }
    sent.advance(news);
    return news;
  }

  int commits_left_ = 0;
  ArrivalTime due_at_;
  std::map<std::pair<std::size_t, std::size_t>, Progress> sent_;  ///< By source and partition.
};

}  // namespace tidegate::cluster
