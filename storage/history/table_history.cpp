#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "base/cells.hpp"
#include "storage/aggregate/aggregator.hpp"
#include "storage/aggregate/span_index.hpp"
#include "storage/history/aggregate_read.hpp"
#include "storage/history/history.hpp"
#include "storage/history/key_table.hpp"
#include "storage/history/lazy_indexes.hpp"
#include "storage/history/standing_versions.hpp"
#include "storage/history/unchanged.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {
namespace {

/// For changelogs in which a key has many rows, each with versions of its own. A row is known by its
/// primary key or, without one, by its digest. A read visits all of the key's rows, unless they are many.
/// Then it takes a TableCursor, or where reads come in no order, a SpanIndex if that can answer them.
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
    known.costs -= costs_of(changed);
    if (Version* added = changed.versions.add(row.stamp, row.payload)) {
      count_added();
      if (row.stamp.unfilled) fill_unchanged(*added, changed.versions.all(), row_set().layout.is_whole_value);
      known.greatest = std::max(known.greatest, row.stamp.time);
      if (known.hot) known.hot->note({added->stamp, &changed});
    }
    known.costs += costs_of(changed);
    if (!suits_spans(known)) known.indexes = {};
    known.indexes.for_each([&](Index& index, const FeaturePlan& feature, ReadScope scope) {
      add_to_index(index, feature, scope, row.identity, changed);
    });
  }

  void prune(const Horizon& horizons) override {
    table_.erase_if([&](std::string_view key, Key& known) {
      const View horizon = horizons.of(key);
      if (!known.hot || known.hot->is_worth_pruning() || known.greatest < horizon.first)
        prune_key(known, horizon);
      return known.rows.empty();
    });
  }

  void prune_all(const Horizon& horizons) override {
    table_.erase_if([&](std::string_view key, Key& known) {
      prune_key(known, horizons.of(key));
      return known.rows.empty();
    });
  }

  ReadResult read(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                  ReadTarget target) override {
    Key* known = table_.find(hash, key);
    if (folds_) {
      return read_each_window(aggregators_[topology().features[feature].member], view,
                              [&](Aggregator& aggregator, const View& own) {
                                return read_window(known, own, aggregator, target);
                              });
    }
    const Version* newest =
        known == nullptr ? nullptr : find_newest(topology().plan.features[feature], *known, view);
    if (newest == nullptr) return {};
    set_row(target.values, target.row, newest->payload.view());
    return {newest->stamp.time, newest->stamp.degraded};
  }

  /// Cursors move least when the reads come in order.
  std::size_t read_all(std::size_t feature, const ReadBatch& reads) override {
    const auto time_of = [&](std::uint32_t ask) { return reads.asks.times[ask]; };
    if (!has_hot_keys_ || std::ranges::is_sorted(reads.rows, {}, time_of))
      return History::read_all(feature, reads);
    struct Read {
      std::uint64_t hash;
      std::string_view key;
      View view;
      std::size_t row;
    };
    std::vector<Read> sorted;
    reads.run([&](std::uint64_t hash, std::string_view key, const View& view, ReadTarget target) {
      sorted.push_back({hash, key, view, target.row});
      return ReadResult{};
    });
    std::ranges::stable_sort(sorted, {}, [](const Read& one) { return one.view.last; });
    const std::size_t bytes_before = reads.values.bytes.size();
    for (const Read& one : sorted) {
      if (reads.values.bytes.size() >= reads.max_bytes) {
        // Those that are answered have to be the first.
        reads.values.bytes.truncate(bytes_before);
        for (Column& column : reads.values.columns) {
          for (const Read& undone : sorted) column.set(undone.row, ValueKind::null, 0);
        }
        return History::read_all(feature, reads);
      }
      const ReadResult result = read(feature, one.hash, one.key, one.view, {reads.values, one.row});
      reads.newest[one.row] = result.newest;
      reads.partial[one.row] = result.partial;
    }
    return sorted.size();
  }

  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    const Key* known = table_.find(hash, key);
    return known == nullptr ? Stamp{} : Stamp{known->greatest};
  }

  void visit_truncations(const RowVisitor& visit) const override {
    for (const Stamp& truncation : truncations_.all()) visit({truncation});
  }

  void save(const RowVisitor& visit) const override {
    visit_truncations(visit);
    table_.for_each_in_order([&](std::uint64_t hash, std::string_view key, const Key& known) {
      visit_rows(hash, key, known, visit);
    });
  }

  void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const override {
    if (const Key* known = table_.find(hash, key)) visit_rows(hash, key, *known, visit);
  }

  std::size_t keys() const override { return table_.size(); }

 private:
  using Row = TableRow;
  struct Index {
    SpanIndex spans;
    /// Rows that are read by themselves, since each change would file all their versions anew.
    TextSet busy;
  };
  /// The steps of a visit of some rows.
  struct Costs {
    void operator+=(const Costs& more) { all += more.all, busy += more.busy; }
    void operator-=(const Costs& less) { all -= less.all, busy -= less.busy; }

    std::size_t all = 0;
    std::size_t busy = 0;  ///< Those of the rows that an Index leaves out.
  };
  /// What a key has once many reads have visited many rows.
  struct Hot {
    explicit Hot(const TableRows& rows) : timeline(rows), began_with(timeline.size()), seen(began_with) {}

    void note(const TableTimeline::Entry& added) {
      timeline.add(added);
      for (auto& [feature, some] : cursors) some.note(added);
    }
    /// Pruning costs the key its indexes, so it waits until the versions have doubled, or stopped coming.
    bool is_worth_pruning() {
      return std::exchange(seen, timeline.size()) == timeline.size() || timeline.size() >= 2 * began_with;
    }

    TableTimeline timeline;
    std::size_t began_with;
    std::size_t seen;  ///< The timeline's size at the last pass.
    bool was_read = false;
    std::map<const FeaturePlan*, TableCursors> cursors;  ///< By `Aggregator::plan`.
  };
  struct Key {
    TableRows rows;
    Costs costs;
    EventTime greatest;
    LazyIndexes<Index> indexes;
    std::size_t visits = 0;
    std::unique_ptr<Hot> hot;
  };
  static constexpr std::size_t max_indexed_versions = 32;
  static constexpr std::size_t few_steps = 64;

  Costs costs_of(const Row& row) const {
    const std::size_t versions = row.versions.all().size();
    const std::size_t steps = keyless_ ? versions : std::min<std::size_t>(versions, 1);
    return {steps, versions > max_indexed_versions ? steps : 0};
  }

  void prune_key(Key& known, const View& horizon) {
    const std::size_t dropped_before = dropped();
    known.costs = {};
    known.greatest = EventTime::min();
    for (auto next = known.rows.begin(); next != known.rows.end();) {
      const auto row = next++;
      Versions& versions = row->second.versions;
      const std::size_t taken = keyless_ ? versions.cancel_pairs(horizon) : versions.prune(horizon);
      count_dropped(taken);
      if (keyless_ && taken > 0 && known.hot) {
        for (auto& [feature, some] : known.hot->cursors) some.note_cancelled(row->second, taken / 2);
      }
      versions.shrink();
      if (versions.all().empty() || has_left(versions, horizon)) {
        count_dropped(versions.all().size());
        known.rows.erase(row);
      } else {
        known.costs += costs_of(row->second);
        known.greatest = std::max(known.greatest, versions.all().back().stamp.time);
      }
    }
    if (dropped() == dropped_before) return;
    known.indexes = {};
    known.visits = 0;
    const std::unique_ptr<Hot> before = std::move(known.hot);
    if (!before || !before->was_read || known.costs.all <= few_steps) return;
    known.hot = std::make_unique<Hot>(known.rows);
    known.hot->cursors = std::move(before->cursors);
    for (auto& [feature, some] : known.hot->cursors) some.prune(horizon);
  }

  /// Each read of an Index visits its busy rows, and each truncation builds it anew.
  bool suits_spans(const Key& known) const {
    constexpr std::size_t few_truncations = 2;
    return known.costs.busy <= few_steps && truncations_.all().size() <= few_truncations;
  }

  /// Null unless visits have cost this key as much as indexing it would.
  Hot* find_hot(Key& known, const View& view) {
    constexpr std::size_t visits_worth_it = 16;
    if (known.costs.all <= few_steps || !view.last.finite()) return nullptr;
    if (!known.hot && ++known.visits > visits_worth_it) {
      known.hot = std::make_unique<Hot>(known.rows);
      has_hot_keys_ = true;
    }
    if (known.hot) known.hot->was_read = true;
    return known.hot.get();
  }

  /// What a cursor at this view keeps. Null if the read has to visit the rows.
  template <class Standing, class... Arguments>
  Standing* standing_at(const FeaturePlan& feature, Key& known, const TableView& table,
                        Arguments... arguments) {
    Hot& hot = *known.hot;
    const TableCursor* cursor = hot.cursors[&feature].at(table, hot.timeline, known.costs.all, [&] {
      return std::make_unique<TableCursor>(known.rows, source(), table,
                                           std::make_unique<Standing>(arguments...));
    });
    return cursor == nullptr ? nullptr : static_cast<Standing*>(&cursor->standing());
  }

  const Version* find_newest(const FeaturePlan& feature, Key& known, const View& view) {
    if (const Hot* hot = find_hot(known, view)) {
      const TableView table(view, truncations_);
      if (const auto recent = hot->timeline.find_newest(table, order_)) return *recent;
      if (const auto* standing = standing_at<NewestStanding>(feature, known, table, order_))
        return standing->newest();
    }
    const Version* newest = nullptr;
    for (const auto& [identity, row] : known.rows) {
      for_each_standing(row, view, [&](const Version& version) {
        if (newest == nullptr || order_.newer(version.stamp, newest->stamp)) newest = &version;
      });
    }
    return newest;
  }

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

  /// Returns false if no Index can answer this read.
  bool fold_spans(Key& known, const View& view, Aggregator& aggregator) {
    if (aggregator.needs_rows() || view.has_own_log() || view.upto != Upto::instant || !suits_spans(known))
      return false;
    const FeaturePlan& feature = aggregator.plan();
    Index* index =
        known.indexes.for_read(feature, view, known.rows.size(), [&](Index& added, ReadScope scope) {
          for (const auto& [identity, row] : known.rows) add_to_index(added, feature, scope, identity, row);
        });
    if (index == nullptr) return false;
    index->spans.fold(view.last, aggregator);
    for (const std::string& identity : index->busy)
      fold_row(known.rows.find(identity)->second, view, aggregator);
    return true;
  }

  void fold_row(const Row& row, const View& view, Aggregator& aggregator) const {
    for_each_standing(row, view, [&](const Version& version) {
      aggregator.total().add(version.stamp, version.payload.view());
    });
  }

  ReadResult read_window(Key* known, const View& view, Aggregator& aggregator, ReadTarget target) {
    aggregator.start();
    const auto finish = [&]() -> ReadResult {
      return {aggregator.total().newest, aggregator.finish(target.values, target.row)};
    };
    if (known == nullptr) return finish();
    if (Hot* hot = find_hot(*known, view)) {
      if (hot->cursors[&aggregator.plan()].are_reads_scattered(known->costs.all) &&
          fold_spans(*known, view, aggregator))
        return finish();
      const TableView table(view, truncations_);
      if (aggregator.needs_rows()) {
        const Aggregator::Input& input = aggregator.inputs().front();
        if (auto* cells =
                standing_at<StandingCells>(aggregator.plan(), *known, table, input.column, input.plan.use)) {
          aggregator.finish(*cells, target.values, target.row);
          return {};
        }
      } else if (auto* summaries = standing_at<StandingSummaries>(aggregator.plan(), *known, table)) {
        summaries->fold(aggregator);
        return finish();
      }
    }
    for (const auto& [identity, row] : known->rows) fold_row(row, view, aggregator);
    return finish();
  }

  VersionOrder order_;
  std::vector<std::vector<Aggregator>> aggregators_;  ///< For each feature of the row set.
  bool folds_;
  bool keyless_;
  bool can_move_;
  bool has_hot_keys_ = false;
  KeyTable<Key> table_;
  std::uint64_t rows_numbered_ = 0;
  Truncations truncations_;
};

}  // namespace

std::unique_ptr<History> make_table_history(const Topology& topology, const RowSet& row_set) {
  return std::make_unique<TableHistory>(topology, row_set);
}

}  // namespace tidegate
