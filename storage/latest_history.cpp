#include "storage/history.hpp"
#include "storage/key_table.hpp"
#include "storage/unchanged.hpp"
#include "storage/versions.hpp"

namespace tidegate {
namespace {

/// For `values` where each key has one row.
class LatestHistory final : public History {
 public:
  explicit LatestHistory(const SourcePlan& source) : order_(source) {}

  void prefetch(std::uint64_t hash) const override { table_.prefetch(hash); }

  void add(const RowView& row, const View& horizon) override {
    if (row.stamp.op == Op::truncate) {
      truncations_.add(row.stamp);
      return count_added();
    }
    Versions& versions = table_.find_or_add(row.hash, row.key);
    // A placeholder needs the version before it, even one that is past its `ttl`.
    if (versions.full() && !row.stamp.unfilled) count_dropped(versions.prune(horizon));
    Version* added = versions.add(row.stamp, row.payload);
    if (added == nullptr) return;
    count_added();
    if (row.stamp.unfilled) fill_unchanged(*added, versions.all(), false);
  }

  void prune(const View& horizon) override {
    table_.erase_if([&](std::string_view /*key*/, Versions& versions) {
      count_dropped(versions.prune(horizon));
      versions.shrink();
      return versions.all().empty();
    });
  }

  EventTime read(std::uint64_t hash, std::string_view key, const View& view, Bytes& out) override {
    const Versions* versions = table_.find(hash, key);
    const Version* newest = versions == nullptr ? nullptr : versions->newest(view, order_);
    if (!truncations_.stands(newest, view)) return EventTime::min();
    out.append(newest->payload.view());
    return newest->stamp.time;
  }

  void save(const RowVisitor& visit) const override {
    for (const Stamp& truncation : truncations_.all()) visit({truncation});
    table_.for_each([&](std::string_view key, const Versions& versions) {
      for (const Version& version : versions.all()) visit({version.stamp, 0, key, version.payload.view()});
    });
  }

  std::size_t keys() const override { return table_.size(); }

 private:
  VersionOrder order_;
  KeyTable<Versions> table_;
  Truncations truncations_;
};

}  // namespace

std::unique_ptr<History> make_latest_history(const SourcePlan& source) {
  return std::make_unique<LatestHistory>(source);
}

}  // namespace tidegate
