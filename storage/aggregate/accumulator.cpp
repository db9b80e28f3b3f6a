#include "storage/aggregate/accumulator.hpp"

#include <absl/container/flat_hash_set.h>

#include "base/text_map.hpp"
#include "storage/aggregate/totals.hpp"

namespace tidegate {
namespace {

/// `count`, `sum`, `avg`, `min` and `max`.
class TotalsAccumulator final : public Accumulator {
 public:
  void clear() override { totals_.clear(); }
  void add(const Value& cell) override { totals_.add(cell); }
  void merge(const Accumulator& other) override {
    totals_.merge(static_cast<const TotalsAccumulator&>(other).totals_);
  }
  Value finish(AggregateFunction function, Bytes& spare) const override {
    return totals_.finish(function, spare);
  }
  bool is_partial() const override { return totals_.is_partial(); }
  void pack(Packer& out) const override { totals_.pack(out); }
  void unpack(Unpacker& in, std::int64_t rows) override { totals_.unpack(in, rows); }
  Totals* totals() override { return &totals_; }

 private:
  Totals totals_;
};

/// `distinct`. The texts of folded rows may be many, so the first set of them that is merged is not copied.
class DistinctAccumulator final : public Accumulator {
 public:
  void clear() override {
    kept_.clear();
    merged_ = nullptr;
    seen_.clear();
  }
  void add(const Value& cell) override {
    if (is_span(cell.kind)) see(cell.text);
  }
  void keep(const Value& cell) override {
    if (is_span(cell.kind)) kept_.emplace(cell.text);
  }
  void merge(const Accumulator& other) override {
    const auto& more = static_cast<const DistinctAccumulator&>(other);
    if (merged_ == nullptr && seen_.empty()) merged_ = &more.kept_;
    more.for_each([&](std::string_view text) { see(text); }, merged_ != &more.kept_);
  }
  Value finish(AggregateFunction /*function*/, Bytes& /*spare*/) const override {
    return Value::of_integer(static_cast<std::int64_t>(size()));
  }
  void pack(Packer& out) const override {
    out.count(size());
    for_each([&](std::string_view text) { out.text(text); }, true);
  }
  void unpack(Unpacker& in, std::int64_t /*rows*/) override {
    for (auto left = in.count(); left > 0; --left) kept_.emplace(in.text());
  }

 private:
  std::size_t size() const {
    return kept_.size() + seen_.size() + (merged_ == nullptr ? 0 : merged_->size());
  }
  void see(std::string_view text) {
    if (merged_ == nullptr || !merged_->contains(text)) seen_.insert(text);
  }
  template <class Visit>
  void for_each(Visit visit, bool with_kept) const {
    if (with_kept) std::ranges::for_each(kept_, visit);
    if (merged_ != nullptr) std::ranges::for_each(*merged_, visit);
    std::ranges::for_each(seen_, visit);
  }

  TextSet
      kept_;  ///< An accumulator either keeps its cells or borrows them, so this or the next two are empty.
  const TextSet* merged_ = nullptr;
  absl::flat_hash_set<std::string_view, TextHash> seen_;
};

}  // namespace

std::unique_ptr<Accumulator> make_accumulator(ColumnUse use) {
  if (use == ColumnUse::distinct) return std::make_unique<DistinctAccumulator>();
  return std::make_unique<TotalsAccumulator>();
}

}  // namespace tidegate
