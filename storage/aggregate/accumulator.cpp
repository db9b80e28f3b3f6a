#include "storage/aggregate/accumulator.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/failure.hpp"
#include "base/text_map.hpp"
#include "storage/aggregate/ends.hpp"
#include "storage/aggregate/moments.hpp"
#include "storage/aggregate/quantile.hpp"
#include "storage/aggregate/totals.hpp"

namespace tidegate {
namespace {

/// `count`, `sum`, `avg`, `min` and `max`.
class TotalsAccumulator : public Accumulator {
 public:
  void clear() override { totals_.clear(); }
  void add(const Value& cell, const Stamp& /*stamp*/) override { totals_.add(cell); }
  void merge(const Accumulator& other) override {
    totals_.merge(static_cast<const TotalsAccumulator&>(other).totals_);
  }
  Value finish(const AggregateCall& call, Bytes& spare) const override {
    return totals_.finish(call.function, spare);
  }
  bool is_partial() const override { return totals_.is_partial(); }
  void pack(Packer& out) const override { totals_.pack(out); }
  void unpack(Unpacker& in, std::int64_t rows) override { totals_.unpack(in, rows); }
  Totals* totals() override { return &totals_; }

 private:
  Totals totals_;
};

/// The same with `stddev` and `variance`.
class MomentsAccumulator final : public TotalsAccumulator {
 public:
  void clear() override {
    TotalsAccumulator::clear();
    moments_.clear();
  }
  void add(const Value& cell, const Stamp& stamp) override {
    TotalsAccumulator::add(cell, stamp);
    moments_.add(cell);
  }
  void merge(const Accumulator& other) override {
    TotalsAccumulator::merge(other);
    moments_.merge(static_cast<const MomentsAccumulator&>(other).moments_);
  }
  Value finish(const AggregateCall& call, Bytes& spare) const override {
    if (call.function == AggregateFunction::stddev) return moments_.stddev();
    if (call.function == AggregateFunction::variance) return moments_.variance();
    return TotalsAccumulator::finish(call, spare);
  }
  Totals* totals() override { return nullptr; }
  Moments* moments() override { return &moments_; }

 private:
  Moments moments_;
};

/// `quantile` and `median`. They need every number, so their rows are never folded.
class QuantileAccumulator final : public Accumulator {
 public:
  void clear() override { numbers_.clear(); }
  void add(const Value& cell, const Stamp& /*stamp*/) override {
    if (const std::optional<double> number = nearest_double(cell)) numbers_.push_back(*number);
  }
  void merge(const Accumulator& other) override {
    const std::vector<double>& more = static_cast<const QuantileAccumulator&>(other).numbers_;
    numbers_.insert(numbers_.end(), more.begin(), more.end());
  }
  Value finish(const AggregateCall& call, Bytes& /*spare*/) const override {
    return quantile_of(numbers_.size(), call.fraction, [&](std::size_t rank) {
      std::nth_element(numbers_.begin(), numbers_.begin() + static_cast<std::ptrdiff_t>(rank),
                       numbers_.end());
      return numbers_[rank];
    });
  }
  void pack(Packer& /*out*/) const override { ensure(false, "the rows of a quantile were folded"); }
  void unpack(Unpacker& /*in*/, std::int64_t /*rows*/) override {
    ensure(false, "the rows of a quantile were folded");
  }

 private:
  mutable std::vector<double> numbers_;  ///< In no order.
};

/// `distinct`. The texts of folded rows may be many, so the first set of them that is merged is not copied.
class DistinctAccumulator final : public Accumulator {
 public:
  explicit DistinctAccumulator(std::size_t limit) : limit_(limit) {}

  void clear() override {
    kept_.clear();
    merged_ = nullptr;
    seen_.clear();
  }
  void add(const Value& cell, const Stamp& /*stamp*/) override {
    if (is_span(cell.kind)) see(cell.text);
  }
  void keep(const Value& cell, const Stamp& /*stamp*/) override {
    if (is_span(cell.kind) && !is_full()) kept_.emplace(cell.text);
  }
  void merge(const Accumulator& other) override {
    const auto& more = static_cast<const DistinctAccumulator&>(other);
    if (merged_ == nullptr && seen_.empty()) merged_ = &more.kept_;
    more.for_each([&](std::string_view text) { see(text); }, merged_ != &more.kept_);
  }
  Value finish(const AggregateCall& call, Bytes& /*spare*/) const override {
    return Value::of_integer(static_cast<std::int64_t>(std::min(size(), call.limit)));
  }
  bool is_full() const override { return size() >= limit_; }

  bool erase(const std::function<bool(const Value&)>& is_erased) override {
    const std::size_t before = kept_.size();
    absl::erase_if(
        kept_, [&](const std::string& text) { return is_erased(Value::of_text(ValueKind::escaped, text)); });
    return kept_.size() < before;
  }
  void for_each_value(const std::function<void(const Value&)>& visit) const override {
    for_each([&](std::string_view text) { visit(Value::of_text(ValueKind::escaped, text)); }, true);
  }
  void pack(Packer& out) const override {
    out.count(size());
    for_each([&](std::string_view text) { out.text(text); }, true);
  }
  void unpack(Unpacker& in, std::int64_t /*rows*/) override {
    for (auto left = in.count(); left > 0; --left) keep(Value::of_text(ValueKind::escaped, in.text()), {});
  }

 private:
  std::size_t size() const {
    return kept_.size() + seen_.size() + (merged_ == nullptr ? 0 : merged_->size());
  }
  void see(std::string_view text) {
    if (!is_full() && (merged_ == nullptr || !merged_->contains(text))) seen_.insert(text);
  }
  template <class Visit>
  void for_each(Visit visit, bool with_kept) const {
    if (with_kept) std::ranges::for_each(kept_, visit);
    if (merged_ != nullptr) std::ranges::for_each(*merged_, visit);
    std::ranges::for_each(seen_, visit);
  }

  std::size_t limit_;
  /// An accumulator either keeps its cells or borrows them, so this or the next two are empty.
  TextSet kept_;
  const TextSet* merged_ = nullptr;
  absl::flat_hash_set<std::string_view, TextHash> seen_;
};

}  // namespace

AggregateCall::AggregateCall(const Aggregate& aggregate) : function(aggregate.function) {
  const std::string& text = aggregate.parameter;
  double parameter = 0;
  std::from_chars(text.data(), text.data() + text.size(), parameter);
  const auto count = static_cast<std::size_t>(std::clamp(parameter, 0.0, 0x1p62));
  if (function == AggregateFunction::quantile) fraction = std::clamp(parameter, 0.0, 1.0);
  if (function == AggregateFunction::distinct) limit = text.empty() ? no_limit : count;
  if (function != AggregateFunction::last) return;
  is_list = !text.empty();
  limit = is_list ? count : 1;
}

void AccumulatorPlan::serve(const AggregateCall& call) {
  limit = std::max(limit, call.limit);
  has_squares |= call.function == AggregateFunction::stddev || call.function == AggregateFunction::variance;
  has_every_number |= call.is_quantile();
}

std::unique_ptr<Accumulator> make_accumulator(const AccumulatorPlan& plan) {
  if (plan.use == ColumnUse::distinct) return std::make_unique<DistinctAccumulator>(plan.limit);
  if (plan.use == ColumnUse::value) return make_ends_accumulator(plan);
  if (plan.has_every_number) return std::make_unique<QuantileAccumulator>();
  if (plan.has_squares) return std::make_unique<MomentsAccumulator>();
  return std::make_unique<TotalsAccumulator>();
}

}  // namespace tidegate
