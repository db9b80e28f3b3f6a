#include "storage/history/versions.hpp"

#include <algorithm>
#include <tuple>

namespace tidegate {

bool VersionOrder::logged_before(const Stamp& left, const Stamp& right) {
  if (left.time != right.time) return left.time < right.time;
  if (left.revision != right.revision) return left.revision < right.revision;
  return std::tie(left.partition, left.position) < std::tie(right.partition, right.position);
}

bool VersionOrder::visible_before(const Stamp& left, const Stamp& right) {
  const EventTime left_from = std::max(left.time, left.visible);
  const EventTime right_from = std::max(right.time, right.visible);
  return left_from != right_from ? left_from < right_from : logged_before(left, right);
}

bool VersionOrder::newer(const Stamp& left, const Stamp& right) const {
  if (!has_revision || !tied(left, right)) return logged_before(right, left);
  const bool left_deletes = left.op == Op::erase;
  return left_deletes != (right.op == Op::erase) ? left_deletes : logged_before(left, right);
}

std::size_t Versions::count_up_to(EventTime time) const {
  // Most reads are near the end.
  if (versions_.empty() || versions_.back().stamp.time <= time) return versions_.size();
  return static_cast<std::size_t>(
      std::partition_point(versions_.begin(), versions_.end(),
                           [&](const Version& v) { return v.stamp.time <= time; }) -
      versions_.begin());
}

Version* Versions::add(const Stamp& stamp, std::string_view payload) {
  auto* place = versions_.end();
  if (!versions_.empty() && !VersionOrder::logged_before(versions_.back().stamp, stamp)) {
    place = std::partition_point(versions_.begin(), place, [&](const Version& version) {
      return VersionOrder::logged_before(version.stamp, stamp);
    });
    if (!VersionOrder::logged_before(stamp, place->stamp)) return nullptr;
  }
  return versions_.insert(place, Version{stamp, Payload(payload)});
}

/// Each `-U` retracts one equal version of its time and revision: the first that is still standing.
bool Versions::is_retracted(std::size_t index, std::size_t tie_begin, std::size_t tie_end,
                            const View& view) const {
  const Stamp& candidate = versions_[index].stamp;
  if (candidate.digest == 0 || candidate.op != Op::put) return false;
  std::int64_t retractions_left = 0;
  for (std::size_t at = tie_begin; at < tie_end; ++at) {
    const Stamp& other = versions_[at].stamp;
    if (other.digest != candidate.digest || !view.sees(other)) continue;
    if (other.op == Op::retract) ++retractions_left;
    if (other.op == Op::put && at < index) --retractions_left;
  }
  return retractions_left > 0;
}

const Version* Versions::newest(const View& view, VersionOrder order) const {
  const auto counts = [&](const Stamp& stamp) { return stamp.op != Op::retract && view.sees(stamp); };
  const std::size_t end = count_up_to(view.last);
  std::size_t found = end;
  while (found > 0 && !counts(versions_[found - 1].stamp)) --found;
  if (found == 0) return nullptr;
  const Version* best = &versions_[found - 1];
  for (std::size_t at = found; order.retractions_remove && at < end; ++at) {
    if (versions_[at].stamp.time > best->stamp.time && view.sees(versions_[at].stamp)) return &versions_[at];
  }
  if (!order.has_revision && best->stamp.digest == 0) return best;

  std::size_t tie_begin = found - 1;
  while (tie_begin > 0 && VersionOrder::tied(versions_[tie_begin - 1].stamp, best->stamp)) --tie_begin;
  std::size_t tie_end = found;
  while (tie_end < end && VersionOrder::tied(versions_[tie_end].stamp, best->stamp)) ++tie_end;
  bool best_retracted = is_retracted(found - 1, tie_begin, tie_end, view);
  for (std::size_t at = found - 1; at-- > tie_begin;) {
    if (!counts(versions_[at].stamp)) continue;
    const bool retracted = is_retracted(at, tie_begin, tie_end, view);
    if (retracted != best_retracted ? best_retracted : order.newer(versions_[at].stamp, best->stamp)) {
      best = &versions_[at];
      best_retracted = retracted;
    }
  }
  return best;
}

std::size_t Versions::prune(const View& horizon) {
  // Everything older than the newest version that all future reads see goes, but for those tied with it.
  std::size_t needless = count_up_to(horizon.last);
  while (needless > 0 &&
         (versions_[needless - 1].stamp.op == Op::retract || !horizon.sees(versions_[needless - 1].stamp))) {
    --needless;
  }
  if (needless > 0) {
    const Stamp& settled = versions_[--needless].stamp;
    while (needless > 0 && VersionOrder::tied(versions_[needless - 1].stamp, settled)) --needless;
  }
  while (needless < versions_.size() && versions_[needless].stamp.time < horizon.first) ++needless;
  if (needless > 0) versions_.erase(versions_.begin(), versions_.begin() + needless);
  return needless;
}

Versions::Copies Versions::copies_in(const View& view) const {
  Copies copies;
  std::size_t removals = 0;
  for (const Version& version : versions_) {
    if (!view.sees(version.stamp)) continue;
    if (version.stamp.op == Op::put) {
      copies.additions.push_back(&version);
    } else {
      ++removals;
    }
  }
  copies.pairs = std::min(copies.additions.size(), removals);
  if (!std::ranges::is_sorted(copies.additions, VersionOrder::visible_before, &Version::stamp))
    std::ranges::sort(copies.additions, VersionOrder::visible_before, &Version::stamp);
  return copies;
}

std::size_t Versions::cancel_pairs(const View& horizon) {
  const Copies copies = copies_in(horizon);
  if (copies.pairs == 0) return 0;
  const Stamp last_cancelled = copies.additions[copies.pairs - 1]->stamp;
  std::size_t removals = copies.pairs;
  std::size_t kept = 0;
  for (Version& version : versions_) {
    const Stamp& stamp = version.stamp;
    const bool is_paired =
        stamp.op == Op::put ? !VersionOrder::visible_before(last_cancelled, stamp) : removals > 0;
    if (!is_paired || !horizon.sees(stamp)) {
      std::swap(versions_[kept++], version);
    } else if (stamp.op != Op::put) {
      --removals;
    }
  }
  versions_.erase(versions_.begin() + kept, versions_.end());
  return 2 * copies.pairs;
}

}  // namespace tidegate
