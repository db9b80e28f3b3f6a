#include "storage/timeline.hpp"

#include <algorithm>

#include "storage/deferred_inserts.hpp"

namespace tidegate {

std::size_t Timeline::count_up_to(EventTime time) const {
  if (points_.empty() || points_.back().time <= time) return points_.size();
  const auto end = std::partition_point(points_.begin(), points_.end(),
                                        [&](const Point& point) { return point.time <= time; });
  return static_cast<std::size_t>(end - points_.begin());
}

void Timeline::add(EventTime time, std::string_view cells) {
  const std::size_t place = count_up_to(time);
  points_.insert(points_.begin() + static_cast<std::ptrdiff_t>(place), Point{time, Payload(cells)});
  forget_summaries_from(place);
}

void Timeline::merge(std::span<Point> more) {
  forget_summaries_from(merge_sorted(
      points_, more, [](const Point& left, const Point& right) { return left.time < right.time; }));
}

void Timeline::forget_summaries_from(std::size_t place) {
  if (!levels_) return;
  // Rows arrive after the watermark and complete reads end before it, so this seldom drops a node.
  for (std::vector<Summary>& level : *levels_) {
    place /= fan_out;
    if (level.size() > place) level.erase(level.begin() + static_cast<std::ptrdiff_t>(place), level.end());
  }
}

void Timeline::drop_first(std::size_t count) {
  if (count == 0) return;
  points_.erase(points_.begin(), points_.begin() + static_cast<std::ptrdiff_t>(count));
  levels_.reset();
}

void Timeline::shrink() {
  if (4 * points_.size() <= points_.capacity()) points_.shrink_to_fit();
}

void Timeline::build_up_to(std::size_t end, const std::vector<Column>& columns) {
  if (!levels_) levels_ = std::make_unique<Levels>();
  for (std::size_t height = 0; (end /= fan_out) > 0; ++height) {
    if (levels_->size() == height) levels_->emplace_back();
    std::vector<Summary>& level = (*levels_)[height];
    while (level.size() < end) {
      const std::size_t begin = level.size() * fan_out;
      Summary& node = level.emplace_back(columns.size());
      for (std::size_t child = begin; child < begin + fan_out; ++child) {
        if (height == 0) {
          node.add(points_[child].time, points_[child].cells.view(), columns);
        } else {
          node.merge((*levels_)[height - 1][child]);
        }
      }
    }
  }
}

void Timeline::fold(EventTime first, EventTime last, Aggregator& aggregator) {
  std::size_t begin = count_up_to(first - Duration{1});
  std::size_t end = std::max(begin, count_up_to(last));
  const auto add_point = [&](std::size_t at) { aggregator.add(points_[at].time, points_[at].cells.view()); };
  if (aggregator.needs_rows() || end - begin < 4 * fan_out) {
    while (begin < end) add_point(begin++);
    return;
  }
  build_up_to(end, aggregator.columns());
  // At each level, take the ends of the range that do not fill a node of the level above.
  const auto trim = [&](const auto& add_one) {
    while (begin < end && begin % fan_out != 0) add_one(begin++);
    while (begin < end && end % fan_out != 0) add_one(--end);
    begin /= fan_out;
    end /= fan_out;
    return begin < end;
  };
  bool has_more = trim(add_point);
  for (std::size_t height = 0; has_more; ++height) {
    has_more = trim([&](std::size_t at) { aggregator.add((*levels_)[height][at]); });
  }
}

}  // namespace tidegate
