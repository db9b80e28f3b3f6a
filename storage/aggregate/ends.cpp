#include "storage/aggregate/ends.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/cells.hpp"
#include "base/failure.hpp"
#include "storage/aggregate/cell_rules.hpp"
#include "storage/aggregate/log_point.hpp"

namespace tidegate {
namespace {

/// A row's place in the order of versions.
struct VersionPlace {
  LogPoint point;
  Number revision;
};

/// It owns its text, since an index keeps it while the rows move.
struct PlacedValue {
  PlacedValue(const VersionPlace& at, const Value& cell)
      : place(at), kind(cell.kind), bits(cell.bits), text(cell.text) {}
  Value value() const { return {kind, bits, text}; }

  VersionPlace place;
  ValueKind kind;
  std::uint64_t bits;
  std::string text;
};

class EndsAccumulator final : public Accumulator {
 public:
  explicit EndsAccumulator(const AccumulatorPlan& plan)
      : limit_(plan.limit), has_revision_(plan.has_revision) {}

  void clear() override {
    oldest_.reset();
    newest_.clear();
    has_bad_value_ = false;
  }

  void add(const Value& cell, const Stamp& stamp) override {
    has_bad_value_ |= cell.kind == ValueKind::bad;
    if (cell.is_null() || cell.kind == ValueKind::bad || cell.kind == ValueKind::unchanged) return;
    const VersionPlace place{LogPoint::of(stamp), stamp.revision};
    offer_as_oldest(place, cell);
    offer_as_newest(place, cell);
  }

  void merge(const Accumulator& other) override {
    const auto& more = static_cast<const EndsAccumulator&>(other);
    has_bad_value_ |= more.has_bad_value_;
    if (more.oldest_) offer_as_oldest(more.oldest_->place, more.oldest_->value());
    if (more.newest_.empty() || !is_among_newest(more.latest_)) return;
    for (const PlacedValue& one : more.newest_) offer_as_newest(one.place, one.value());
  }

  Value finish(const AggregateCall& call, Bytes& spare) const override {
    if (call.function == AggregateFunction::first) return oldest_ ? oldest_->value() : Value{};
    std::vector<const PlacedValue*> sorted;
    sorted.reserve(newest_.size());
    for (const PlacedValue& one : newest_) sorted.push_back(&one);
    std::sort(sorted.begin(), sorted.end(), [&](const PlacedValue* one, const PlacedValue* other) {
      return is_newer(one->place, other->place);
    });
    if (!call.is_list) return sorted.empty() ? Value{} : sorted.front()->value();
    spare.clear();
    spare.append('[');
    for (std::size_t at = 0; at < std::min(sorted.size(), call.limit); ++at) {
      if (at > 0) spare.append(',');
      append_json(spare, sorted[at]->value());
    }
    spare.append(']');
    return Value::of_text(ValueKind::json, spare.view());
  }

  bool is_partial() const override { return has_bad_value_; }

  bool erase(const std::function<bool(const Value&)>& is_erased) override {
    const bool was_oldest = oldest_ && is_erased(oldest_->value());
    if (was_oldest) oldest_.reset();
    const std::vector<PlacedValue> before = std::exchange(newest_, {});
    for (const PlacedValue& one : before) {
      if (!is_erased(one.value())) offer_as_newest(one.place, one.value());
    }
    return was_oldest || newest_.size() < before.size();
  }

  void pack(Packer& out) const override {
    out.flag(has_bad_value_).flag(oldest_.has_value());
    if (oldest_) pack_one(out, *oldest_);
    out.count(newest_.size());
    for (const PlacedValue& one : newest_) pack_one(out, one);
  }

  void unpack(Unpacker& in, std::int64_t /*rows*/) override {
    has_bad_value_ = in.flag();
    if (in.flag()) oldest_ = unpack_one(in);
    for (auto left = in.count(); left > 0; --left) {
      const PlacedValue one = unpack_one(in);
      offer_as_newest(one.place, one.value());
    }
  }

 private:
  /// As `VersionOrder::newer`, for rows that are no deletes.
  bool is_newer(const VersionPlace& one, const VersionPlace& other) const {
    if (one.point.time != other.point.time) return one.point.time > other.point.time;
    if (one.revision != other.revision) return one.revision > other.revision;
    return has_revision_ ? one.point < other.point : one.point > other.point;
  }

  void offer_as_oldest(const VersionPlace& place, const Value& cell) {
    if (!oldest_ || is_newer(oldest_->place, place)) oldest_.emplace(place, cell);
  }

  bool is_among_newest(const VersionPlace& place) const {
    return newest_.size() < limit_ || (limit_ > 0 && is_newer(place, newest_.front().place));
  }

  void offer_as_newest(const VersionPlace& place, const Value& cell) {
    if (!is_among_newest(place)) return;
    if (newest_.empty() || is_newer(place, latest_)) latest_ = place;
    constexpr std::size_t most_at_first = 8;
    newest_.reserve(std::min(limit_, most_at_first));
    const auto by_age = [&](const PlacedValue& one, const PlacedValue& other) {
      return is_newer(one.place, other.place);
    };
    if (newest_.size() == limit_) {
      std::pop_heap(newest_.begin(), newest_.end(), by_age);
      newest_.pop_back();
    }
    newest_.emplace_back(place, cell);
    std::push_heap(newest_.begin(), newest_.end(), by_age);
  }

  static void pack_one(Packer& out, const PlacedValue& one) {
    const auto& [point, revision] = one.place;
    Bytes cell;
    append_cell(cell, one.value());
    out.time(point.time).count(point.partition).position(point.position).number(revision).text(cell.view());
  }

  static PlacedValue unpack_one(Unpacker& in) {
    const VersionPlace place{{in.event_time(), static_cast<std::uint32_t>(in.count()), in.position()},
                             in.number()};
    std::string_view bytes = in.text();
    const std::optional<Value> cell = take_cell(bytes);
    if (!cell || !is_cell_of(ColumnUse::value, *cell) || std::isnan(place.revision.nearest))
      throw Failure("the state is damaged: folded rows have a value that cannot be read");
    return {place, *cell};
  }

  std::size_t limit_;
  bool has_revision_;
  bool has_bad_value_ = false;
  std::optional<PlacedValue> oldest_;
  std::vector<PlacedValue> newest_;  ///< A heap, with the oldest of them first.
  VersionPlace latest_{};            ///< The newest of those, so that a merge of older rows ends at once.
};

}  // namespace

std::unique_ptr<Accumulator> make_ends_accumulator(const AccumulatorPlan& plan) {
  return std::make_unique<EndsAccumulator>(plan);
}

}  // namespace tidegate
