#include "storage/history.hpp"
#include "storage/key_table.hpp"
#include "storage/summary.hpp"
#include "storage/unchanged.hpp"
#include "storage/versions.hpp"

namespace tidegate {
namespace {

/// For changelogs in which a key has many rows, each with versions of its own. A row is known by its
/// primary key or, without one, by its digest. A read visits all of the key's rows.
class TableHistory final : public History {
 public:
  TableHistory(const SourcePlan& source, const FeaturePlan& feature, bool can_move)
      : order_(source),
        aggregator_(feature),
        folds_(!feature.aggregates.empty()),
        keyless_(source.primary_key.empty()),
        can_move_(can_move) {}

  void prefetch(std::span<const std::uint64_t> hashes) const override {
    table_.prefetch(hashes, [](const Rows& /*rows*/) {});
  }

  void add(const RowView& row, const View& /*horizon*/) override {
    if (row.stamp.op == Op::truncate) {
      truncations_.add(row.stamp);
      return count_added();
    }
    Versions& versions = table_.find_or_add(row.hash, row.key)[row.identity];
    Version* added = versions.add(row.stamp, row.payload);
    if (added == nullptr) return;
    count_added();
    if (row.stamp.unfilled) fill_unchanged(*added, versions.all(), folds_);
  }

  void prune(const Horizon& horizons) override {
    table_.erase_if([&](std::string_view key, Rows& rows) {
      const View horizon = horizons.of(key);
      for (auto next = rows.begin(); next != rows.end();) {
        const auto row = next++;
        Versions& versions = row->second;
        count_dropped(keyless_ ? versions.cancel_pairs(horizon) : versions.prune(horizon));
        versions.shrink();
        if (!versions.all().empty() && !has_left(versions, horizon)) continue;
        count_dropped(versions.all().size());
        rows.erase(row);
      }
      return rows.empty();
    });
  }

  EventTime read(std::uint64_t hash, std::string_view key, const View& view, Bytes& out) override {
    const Rows* rows = table_.find(hash, key);
    if (folds_) {
      aggregator_.start(nullptr);
      for_each_row(rows, view,
                   [&](const Version& row) { aggregator_.add(row.stamp.time, row.payload.view()); });
      return aggregator_.finish(out).newest;
    }
    const Version* newest = nullptr;
    for_each_row(rows, view, [&](const Version& row) {
      if (newest == nullptr || order_.newer(row.stamp, newest->stamp)) newest = &row;
    });
    if (newest == nullptr) return EventTime::min();
    out.append(newest->payload.view());
    return newest->stamp.time;
  }

  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    Stamp greatest;
    if (const Rows* rows = table_.find(hash, key)) {
      for (const auto& row : *rows)
        greatest.time = std::max(greatest.time, row.second.all().back().stamp.time);
    }
    return greatest;
  }

  void save(const RowVisitor& visit) const override {
    for (const Stamp& truncation : truncations_.all()) visit({truncation});
    table_.for_each([&](std::string_view key, const Rows& rows) {
      for (const auto& [identity, versions] : rows) {
        for (const Version& version : versions.all()) {
          visit({version.stamp, 0, key, version.payload.view(), identity});
        }
      }
    });
  }

  std::size_t keys() const override { return table_.size(); }

 private:
  using Rows = TextMap<Versions>;

  /// Whether the row is gone from this key for good. Should an older version turn up, the table stage
  /// sends the newer ones with it; without that stage, the delete itself has to stay.
  bool has_left(const Versions& versions, const View& horizon) const {
    return can_move_ &&
           std::all_of(versions.all().begin(), versions.all().end(), [&](const Version& version) {
             return version.stamp.foreign && horizon.sees(version.stamp);
           });
  }

  template <class Visit>
  void for_each_row(const Rows* rows, const View& view, Visit visit) const {
    if (rows == nullptr) return;
    const auto visit_if_standing = [&](const Version& version) {
      if (truncations_.stands(&version, view)) visit(version);
    };
    for (const auto& row : *rows) {
      if (keyless_) {
        row.second.for_each_standing(view, visit_if_standing);
      } else if (const Version* newest = row.second.newest(view, order_)) {
        visit_if_standing(*newest);
      }
    }
  }

  VersionOrder order_;
  Aggregator aggregator_;
  bool folds_;
  bool keyless_;
  bool can_move_;
  KeyTable<Rows> table_;
  Truncations truncations_;
};

}  // namespace

std::unique_ptr<History> make_table_history(const SourcePlan& source, const FeaturePlan& feature,
                                            bool can_move) {
  return std::make_unique<TableHistory>(source, feature, can_move);
}

}  // namespace tidegate
