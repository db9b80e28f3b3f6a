#include "storage/aggregate/timeline.hpp"

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <queue>
#include <utility>
#include <vector>

#include "base/text_map.hpp"
#include "storage/aggregate/quantile.hpp"
#include "storage/aggregate/ranked_set.hpp"
#include "storage/aggregate/wavelet_trie.hpp"

namespace tidegate {
namespace {

/// The spans of one value are joined where they overlap. The count at a point is then the number of spans
/// that have begun less the number that have ended.
class DistinctTimeline final : public Timeline {
 public:
  void add(LogPoint first, EventTime last, const Value& cell) override {
    if (!is_span(cell.kind) || last < first.time) return;
    const std::size_t value = numbers_.try_emplace(cell.text, numbers_.size()).first->second;
    auto next = spans_.upper_bound({value, first});
    if (ends_in_time(next, value, first.time)) {
      if ((--next)->second >= last) return;
      first = next->first.second;
    }
    for (; next != spans_.end() && next->first.first == value && next->first.second.time <= last;
         next = spans_.erase(next)) {
      last = std::max(last, next->second);
      firsts_.erase(next->first.second);
      lasts_.erase(next->second);
    }
    spans_.insert(next, {{value, first}, last});
    firsts_.insert(first);
    lasts_.insert(last);
  }

  void seek(LogPoint point) override {
    point_ = point;
    included_.clear();
  }

  void include(const Value& cell) override {
    if (!is_span(cell.kind)) return;
    const auto known = numbers_.find(cell.text);
    if (known == numbers_.end() ||
        !ends_in_time(spans_.upper_bound({known->second, point_}), known->second, point_.time))
      included_.insert(cell.text);
  }

  Value finish(const AggregateCall& call) override {
    const std::size_t begun = firsts_.count_while([&](const LogPoint& first) { return first <= point_; });
    const std::size_t ended = lasts_.count_while([&](EventTime last) { return last < point_.time; });
    return Value::of_integer(
        static_cast<std::int64_t>(std::min(begun - ended + included_.size(), call.limit)));
  }

 private:
  /// The last time of each span, by its value's number and its first point.
  using Spans = absl::btree_map<std::pair<std::size_t, LogPoint>, EventTime>;

  /// Whether the span before `next` is this value's, and lasts until this time.
  bool ends_in_time(Spans::const_iterator next, std::size_t value, EventTime time) const {
    if (next == spans_.begin()) return false;
    --next;
    return next->first.first == value && next->second >= time;
  }

  TextMap<std::size_t> numbers_;
  Spans spans_;
  RankedSet<LogPoint> firsts_;
  RankedSet<EventTime> lasts_;
  LogPoint point_;
  absl::flat_hash_set<std::string_view, TextHash> included_;
};

/// Integers in the order of their points. They join the trie only when a read has passed them, by when few
/// can still turn up that belong before them.
class PointSequence {
 public:
  void add(LogPoint point, std::uint64_t integer) { waiting_.push({point, integer}); }

  /// Adds the integers up to this point to the sum.
  void add_to(WaveletTrie::Sum& sum, LogPoint point, std::int64_t weight) {
    if (!waiting_.empty() && waiting_.top().point <= point) {
      const std::size_t kept = count_up_to(waiting_.top().point);
      for (; placed_.size() > kept; placed_.pop_back()) waiting_.push(placed_.back());
      trie_.truncate(kept);
      for (; !waiting_.empty() && waiting_.top().point <= point; waiting_.pop())
        trie_.push_back(placed_.emplace_back(waiting_.top()).integer);
    }
    sum.add_prefix(trie_, count_up_to(point), weight);
  }

 private:
  struct Entry {
    LogPoint point;
    std::uint64_t integer;
  };
  struct IsLater {
    bool operator()(const Entry& one, const Entry& other) const { return one.point > other.point; }
  };

  std::size_t count_up_to(LogPoint point) const {
    if (placed_.empty() || placed_.back().point <= point) return placed_.size();
    const auto is_reached = [&](const Entry& entry) { return entry.point <= point; };
    return static_cast<std::size_t>(std::partition_point(placed_.begin(), placed_.end(), is_reached) -
                                    placed_.begin());
  }

  std::priority_queue<Entry, std::vector<Entry>, IsLater> waiting_;
  std::vector<Entry> placed_;
  WaveletTrie trie_;
};

/// The numbers at a point are those whose spans have begun, less those whose spans have ended.
class QuantileTimeline final : public Timeline {
 public:
  void add(LogPoint first, EventTime last, const Value& cell) override {
    const std::optional<double> number = nearest_double(cell);
    if (!number || last < first.time) return;
    begun_.add(first, ordered_bits(*number));
    if (last != EventTime::max()) ended_.add({last + Duration{1}}, ordered_bits(*number));
  }

  void seek(LogPoint point) override {
    numbers_.clear();
    begun_.add_to(numbers_, point, 1);
    ended_.add_to(numbers_, point, -1);
  }

  void include(const Value& cell) override {
    if (const std::optional<double> number = nearest_double(cell)) numbers_.add(ordered_bits(*number));
  }

  Value finish(const AggregateCall& call) override {
    return quantile_of(numbers_.size(), call.fraction, [&](std::size_t rank) {
      spare_ = numbers_;
      return from_ordered_bits(spare_.take(rank));
    });
  }

 private:
  static constexpr std::uint64_t sign = std::uint64_t{1} << 63U;

  /// An integer whose order is that of the numbers.
  static std::uint64_t ordered_bits(double number) {
    const auto bits = std::bit_cast<std::uint64_t>(number);
    return (bits & sign) != 0 ? ~bits : bits | sign;
  }
  static double from_ordered_bits(std::uint64_t bits) {
    return std::bit_cast<double>((bits & sign) != 0 ? bits & ~sign : ~bits);
  }

  PointSequence begun_;
  PointSequence ended_;
  WaveletTrie::Sum numbers_;
  WaveletTrie::Sum spare_;
};

}  // namespace

std::unique_ptr<Timeline> make_timeline(ColumnUse use) {
  if (use == ColumnUse::distinct) return std::make_unique<DistinctTimeline>();
  return std::make_unique<QuantileTimeline>();
}

}  // namespace tidegate
