#include "storage/deferred_inserts.hpp"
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
    // A placeholder needs the version before it, even one that is deferred or past its `ttl`.
    if (row.stamp.unfilled) {
      finish_adding();
    } else if (versions.full()) {
      count_dropped(versions.prune(horizon));
    }
    const auto all = versions.all();
    if (!row.stamp.unfilled && all.size() > Deferred::depth &&
        row.stamp.time < all[all.size() - Deferred::depth].stamp.time) {
      deferred_.add(versions, {row.stamp, Payload(row.payload)});
    } else if (Version* added = versions.add(row.stamp, row.payload); added == nullptr) {
      return;
    } else if (row.stamp.unfilled) {
      fill_unchanged(*added, versions.all(), false);
    }
    count_added();
    if (versions.all().size() > 1 && !std::exchange(known.crowded, true)) crowded_.push_back(&known);
  }

  void finish_adding() override { deferred_.flush(); }

  void prune(const Horizon& horizon) override {
    const std::vector<Row*> crowded = std::exchange(crowded_, {});
    // Only a `ttl` can take a key's last version, and only the table knows a row's key.
    if (horizon.by_key || horizon.common.first != EventTime::min()) {
      return table_.erase_if([&](std::string_view key, Row& row) {
        prune_row(row, horizon.of(key));
        return row.versions.all().empty();
      });
    }
    for (std::size_t at = 0; at < crowded.size(); ++at) {
      if (at + 2 * prefetch_distance < crowded.size()) {
        prefetch_object(crowded[at + 2 * prefetch_distance]);
        prefetch_ends(crowded[at + prefetch_distance]->versions.all());
      }
      prune_row(*crowded[at], horizon.common);
    }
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
  using Deferred = DeferredInserts<Versions, Version>;
  struct Row {
    Versions versions;
    bool crowded = false;
  };

  void prune_row(Row& row, const View& horizon) {
    count_dropped(row.versions.prune(horizon));
    row.versions.shrink();
    row.crowded = row.versions.all().size() > 1;
    if (row.crowded) crowded_.push_back(&row);
  }

  VersionOrder order_;
  KeyTable<Row> table_;
  std::vector<Row*> crowded_;  ///< Those with several versions: most keys have one, and need no pruning.
  Deferred deferred_;
  Truncations truncations_;
};

}  // namespace

std::unique_ptr<History> make_latest_history(const SourcePlan& source) {
  return std::make_unique<LatestHistory>(source);
}

}  // namespace tidegate
