#include <array>
#include <bitset>

#include "base/cells.hpp"
#include "storage/aggregate/aggregator.hpp"
#include "storage/aggregate/span_index.hpp"
#include "storage/history/aggregate_read.hpp"
#include "storage/history/history.hpp"
#include "storage/history/key_table.hpp"
#include "storage/history/lazy_indexes.hpp"
#include "storage/history/unchanged.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {
namespace {

/// For changelogs in which a key has many rows, each with versions of its own. A row is known by its
/// primary key or, without one, by its digest. A read visits all of the key's rows, or for aggregates of
/// many, an index.
class TableHistory final : public History {
 public:
  TableHistory(const Topology& topology, const RowSet& rows)
      : History(topology, rows),
        order_(source()),
        folds_(!topology.first_feature(rows).aggregates.empty()),
        keyless_(source().primary_key.empty()),
        can_move_(rows.layout.has_table_stage) {
    aggregators_.reserve(rows.features.size());
    for (const std::size_t feature : rows.features) {
      const FeaturePlan& plan = topology.plan.features[feature];
      aggregators_.push_back(Aggregator::all_of(topology, feature));
      // A store is guarded by a key's newest time, so a row that has left must not be forgotten.
      if (plan.publish && plan.publish->store) can_move_ = false;
    }
  }

  void prefetch(std::span<const std::uint64_t> hashes) const override {
    table_.prefetch(hashes, [](const Key& /*key*/) {});
  }

  void add(const RowView& row, const View& /*horizon*/) override {
    if (row.stamp.op == Op::truncate) {
      truncations_.add(row.stamp);
      table_.for_each([](std::string_view /*key*/, Key& known) { known.indexes = {}; });
      return count_added();
    }
    Key& known = table_.find_or_add(row.hash, row.key);
    Row& changed = known.rows[row.identity];
    if (changed.number == 0) changed.number = ++rows_numbered_;
    known.indexes.for_each([&](Index& index, const FeaturePlan& feature, ReadScope scope) {
      for_each_span(feature, changed, scope,
                    [&](const SpanIndex::Reads& reads, const Version&) { index.spans.erase(reads); });
    });
    if (Version* added = changed.versions.add(row.stamp, row.payload)) {
      count_added();
      if (row.stamp.unfilled) fill_unchanged(*added, changed.versions.all(), row_set().layout.is_whole_value);
    }
    known.indexes.for_each([&](Index& index, const FeaturePlan& feature, ReadScope scope) {
      add_to_index(index, feature, scope, row.identity, changed);
    });
  }

  void prune(const Horizon& horizons) override {
    table_.erase_if([&](std::string_view key, Key& known) {
      const View horizon = horizons.of(key);
      const std::size_t dropped_before = dropped();
      Rows& rows = known.rows;
      for (auto next = rows.begin(); next != rows.end();) {
        const auto row = next++;
        Versions& versions = row->second.versions;
        count_dropped(keyless_ ? versions.cancel_pairs(horizon) : versions.prune(horizon));
        versions.shrink();
        if (!versions.all().empty() && !has_left(versions, horizon)) continue;
        count_dropped(versions.all().size());
        rows.erase(row);
      }
      if (dropped() != dropped_before) known.indexes = {};
      return rows.empty();
    });
  }

  ReadResult read(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                  ReadTarget target) override {
    Key* known = table_.find(hash, key);
    if (folds_) {
      const auto read_window = [&](Aggregator& aggregator, const View& own) -> ReadResult {
        aggregator.start();
        if (known != nullptr) fold(aggregator.plan(), *known, own, aggregator);
        return {aggregator.total().newest, aggregator.finish(target.values, target.row)};
      };
      return read_each_window(aggregators_[topology().features[feature].member], view, read_window);
    }
    const Version* newest = nullptr;
    if (known == nullptr) return {};
    for (const auto& [identity, row] : known->rows) {
      for_each_standing(row, view, [&](const Version& version) {
        if (newest == nullptr || order_.newer(version.stamp, newest->stamp)) newest = &version;
      });
    }
    if (newest == nullptr) return {};
    set_row(target.values, target.row, newest->payload.view());
    return {newest->stamp.time, newest->stamp.degraded};
  }

  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    Stamp greatest;
    if (const Key* known = table_.find(hash, key)) {
      for (const auto& row : known->rows)
        greatest.time = std::max(greatest.time, row.second.versions.all().back().stamp.time);
    }
    return greatest;
  }

  void save(const RowVisitor& visit) const override {
    for (const Stamp& truncation : truncations_.all()) visit({truncation});
    table_.for_each_in_order([&](std::uint64_t hash, std::string_view key, const Key& known) {
      visit_rows(hash, key, known, visit);
    });
  }

  void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const override {
    if (const Key* known = table_.find(hash, key)) visit_rows(hash, key, *known, visit);
  }

  std::size_t keys() const override { return table_.size(); }

 private:
  struct Row {
    Versions versions;
    std::uint64_t number = 0;
  };
  using Rows = TextMap<Row>;
  struct Index {
    SpanIndex spans;
    /// Rows that are read by themselves, since each change would file all their versions anew.
    TextSet busy;
  };
  struct Key {
    Rows rows;
    LazyIndexes<Index> indexes;
  };
  static constexpr std::size_t max_indexed_versions = 32;

  static void visit_rows(std::uint64_t hash, std::string_view key, const Key& known,
                         const RowVisitor& visit) {
    for (const auto& [identity, row] : known.rows) {
      for (const Version& version : row.versions.all()) {
        visit({version.stamp, hash, key, version.payload.view(), identity});
      }
    }
  }

  /// Whether the row is gone from this key for good. Should an older version turn up, the table stage
  /// sends the newer ones with it; without that stage, the delete itself has to stay.
  bool has_left(const Versions& versions, const View& horizon) const {
    return can_move_ &&
           std::all_of(versions.all().begin(), versions.all().end(), [&](const Version& version) {
             return version.stamp.foreign && horizon.sees(version.stamp);
           });
  }

  template <class Visit>
  void for_each_standing(const Row& row, const View& view, Visit visit) const {
    const auto visit_if_standing = [&](const Version& version) {
      if (truncations_.stands(&version, view)) visit(version);
    };
    if (keyless_) {
      row.versions.for_each_standing(view, visit_if_standing);
    } else if (const Version* newest = row.versions.newest(view, order_)) {
      visit_if_standing(*newest);
    }
  }

  /// Calls `visit(reads, version)` for each span of reads during which a version stands.
  template <class Visit>
  void for_each_span(const FeaturePlan& feature, const Row& row, ReadScope scope, Visit visit) const {
    const auto all = row.versions.all();
    if (all.size() > max_indexed_versions) return;
    absl::InlinedVector<EventTime, max_indexed_versions> moments{EventTime::max()};
    for (const Version& version : all) moments.push_back(first_seen(version.stamp, scope));
    for (const Stamp& truncation : truncations_.all()) moments.push_back(first_seen(truncation, scope));
    std::sort(moments.begin(), moments.end());
    std::array<EventTime, max_indexed_versions> since;
    std::bitset<max_indexed_versions> stood;
    for (const EventTime moment : moments) {
      std::bitset<max_indexed_versions> stands;
      const View view{EventTime::min(), moment, scope == ReadScope::visible ? moment : EventTime::max()};
      if (moment.finite())
        for_each_standing(row, view, [&](const Version& version) {
          stands.set(static_cast<std::size_t>(&version - all.data()));
        });
      for (std::size_t at = 0; at < all.size(); ++at) {
        if (stands[at] && !stood[at]) since[at] = moment;
        if (stands[at] || !stood[at]) continue;
        const EventTime last = std::min(moment - Duration{1}, last_counted(feature, all[at].stamp.time));
        visit(SpanIndex::Reads{since[at], last, row.number * max_indexed_versions + at}, all[at]);
      }
      stood = stands;
    }
  }

  void add_to_index(Index& index, const FeaturePlan& feature, ReadScope scope, std::string_view identity,
                    const Row& row) const {
    if (row.versions.all().size() > max_indexed_versions) index.busy.emplace(identity);
    for_each_span(feature, row, scope, [&](const SpanIndex::Reads& reads, const Version& version) {
      index.spans.add(reads, version.stamp, version.payload.view());
    });
  }

  void fold(const FeaturePlan& feature, Key& known, const View& view, Aggregator& aggregator) {
    const auto add_version = [&](const Version& version) {
      aggregator.total().add(version.stamp, version.payload.view());
    };
    const auto fill = [&](Index& index, ReadScope scope) {
      for (const auto& [identity, row] : known.rows) add_to_index(index, feature, scope, identity, row);
    };
    const bool visits_rows = aggregator.needs_rows() || view.has_own_log();
    Index* index = known.indexes.for_read(feature, view, visits_rows ? 0 : known.rows.size(), fill);
    if (index == nullptr) {
      for (const auto& [identity, row] : known.rows) for_each_standing(row, view, add_version);
      return;
    }
    index->spans.fold(view.last, aggregator);
    for (const std::string& identity : index->busy)
      for_each_standing(known.rows.find(identity)->second, view, add_version);
  }

  VersionOrder order_;
  std::vector<std::vector<Aggregator>> aggregators_;  ///< For each feature of the row set.
  bool folds_;
  bool keyless_;
  bool can_move_;
  KeyTable<Key> table_;
  std::uint64_t rows_numbered_ = 0;
  Truncations truncations_;
};

}  // namespace

std::unique_ptr<History> make_table_history(const Topology& topology, const RowSet& row_set) {
  return std::make_unique<TableHistory>(topology, row_set);
}

}  // namespace tidegate
