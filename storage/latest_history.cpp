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

  void prefetch(std::span<const std::uint64_t> hashes) const override {
    table_.prefetch(hashes, [](const Row& row) { prefetch_ends(row.versions.all()); });
  }

  void add(const RowView& row, const View& horizon) override {
    if (row.stamp.op == Op::truncate) {
      truncations_.add(row.stamp);
      return count_added();
    }
    Row& known = table_.find_or_add(row.hash, row.key);
    Versions& versions = known.versions;
    // A placeholder needs the version before it, even one that is past its `ttl`.
    if (versions.full() && !row.stamp.unfilled) count_dropped(versions.prune(horizon));
    Version* added = versions.add(row.stamp, row.payload);
    if (added == nullptr) return;
    count_added();
    if (versions.all().size() > 1 && !std::exchange(known.crowded, true)) crowded_.push_back(&known);
    if (row.stamp.unfilled) fill_unchanged(*added, versions.all(), false);
  }

  void prune(const View& horizon) override {
    std::size_t kept = 0;
    for (std::size_t at = 0; at < crowded_.size(); ++at) {
      if (at + 2 * prefetch_distance < crowded_.size()) {
        prefetch_object(crowded_[at + 2 * prefetch_distance]);
        prefetch_ends(crowded_[at + prefetch_distance]->versions.all());
      }
      Row& row = *crowded_[at];
      count_dropped(row.versions.prune(horizon));
      row.versions.shrink();
      row.crowded = row.versions.all().size() > 1;
      if (row.crowded) crowded_[kept++] = &row;
    }
    crowded_.resize(kept);
    // Only a `ttl` can take a key's last version.
    if (horizon.first == EventTime::min()) return;
    table_.erase_if([&](std::string_view /*key*/, Row& row) {
      if (!row.crowded) count_dropped(row.versions.prune(horizon));
      return row.versions.all().empty();
    });
  }

  EventTime read(std::uint64_t hash, std::string_view key, const View& view, Bytes& out) override {
    const Row* row = table_.find(hash, key);
    const Version* newest = row == nullptr ? nullptr : row->versions.newest(view, order_);
    if (!truncations_.stands(newest, view)) return EventTime::min();
    out.append(newest->payload.view());
    return newest->stamp.time;
  }

  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    const Row* row = table_.find(hash, key);
    return row == nullptr || row->versions.all().empty() ? Stamp{} : row->versions.all().back().stamp;
  }

  void save(const RowVisitor& visit) const override {
    for (const Stamp& truncation : truncations_.all()) visit({truncation});
    table_.for_each([&](std::string_view key, const Row& row) {
      for (const Version& version : row.versions.all())
        visit({version.stamp, 0, key, version.payload.view()});
    });
  }

  std::size_t keys() const override { return table_.size(); }

 private:
  struct Row {
    Versions versions;
    bool crowded = false;
  };

  VersionOrder order_;
  KeyTable<Row> table_;
  std::vector<Row*> crowded_;  ///< Those with several versions: most keys have one, and need no pruning.
  Truncations truncations_;
};

}  // namespace

std::unique_ptr<History> make_latest_history(const SourcePlan& source) {
  return std::make_unique<LatestHistory>(source);
}

}  // namespace tidegate
