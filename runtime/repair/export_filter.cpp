#include "runtime/repair/export_filter.hpp"

#include <absl/container/flat_hash_set.h>

#include <numeric>

#include "base/count_text.hpp"
#include "base/log.hpp"
#include "storage/history/coverage.hpp"

namespace tidegate {
namespace {

bool is_superseded(const KeptExport& kept, const RowView& row) {
  return std::ranges::binary_search(kept.superseded, export_record_index(row));
}

bool can_replace(const KeptExport& kept, std::size_t partition, Position position) {
  return partition < kept.last_replaceable.size() && position.value <= kept.last_replaceable[partition];
}

/// Returns a plan that has only the scope's source, and for each rule one feature that takes every record.
Plan plan_of_rules(const RepairScope& scope, const std::vector<EntityRule>& rules) {
  Plan plan{.sources = {scope.detached->plan.sources[scope.source]}};
  for (const EntityRule& rule : rules) {
    FeaturePlan& feature = plan.features.emplace_back(
        FeaturePlan{.name = std::to_string(plan.features.size()), .key = rule.key});
    if (rule.aggregates) {
      feature.aggregates.emplace_back();
    } else {
      feature.values.emplace();
    }
  }
  return plan;
}

}  // namespace

/// Decides which of the log's records one export replaces. It uses the keys that the features had at the
/// swap, and not today's, because under a new key a record and its correction may have nothing in common.
class ExportFilter::Replacements {
 public:
  Replacements(const RepairScope& scope, const KeptExport& kept)
      : scope_(scope),
        span_(kept.span),
        rules_(span_ ? std::vector<EntityRule>() : kept.rules),
        topology_(plan_of_rules(scope, rules_), {.shards = 1, .shares_rows = false}),

        replaced_(rules_.size()) {
    if (span_) return;
    for (std::size_t rule = 0; rule < rules_.size(); ++rule)
      coverages_.emplace_back(topology_, rule,
                              kept.partial ? Coverage::Extent::partial : Coverage::Extent::period);
    for_each_chunk(*kept.records, [&](const Chunk& chunk) {
      for_each_row(topology_, 0, chunk,
                   [&](std::size_t rule, const RowView& row) { coverages_[rule].note(row); });
    });
  }

  /// Call this for a chunk before calling `replaces` for the chunk's rows.
  void read(const Chunk& chunk) {
    if (span_) return;
    for (auto& records : replaced_) records.clear();
    for_each_row(topology_, 0, chunk, [&](std::size_t rule, const RowView& row) {
      if (coverages_[rule].replaces(row)) replaced_[rule].insert(name_of(row));
    });
  }

  /// A feature that matches one of the rules loses the records that it lost at the swap. Any other feature
  /// loses only the records that every rule replaces.
  bool replaces(const FeaturePlan& feature, const RowView& row) const {
    if (span_)
      return row.stamp.op != Op::truncate && span_->contains(row.stamp.time) &&
             slice_of(row.key, scope_.sliced()) == scope_.slice;
    const auto holds_it = [&](const Records& records) { return records.contains(name_of(row)); };
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      if (rules_[rule].key == feature.key && rules_[rule].aggregates != feature.aggregates.empty())
        return holds_it(replaced_[rule]);
    }
    return std::ranges::all_of(replaced_, holds_it);
  }

 private:
  /// A record is identified by position and operation, because a change of primary key is a delete and a put
  /// at one position.
  using Records = absl::flat_hash_set<std::pair<std::int64_t, Op>>;
  static Records::value_type name_of(const RowView& row) { return {row.stamp.position.value, row.stamp.op}; }

  const RepairScope& scope_;
  std::optional<TimeSpan> span_;
  std::vector<EntityRule> rules_;
  Topology topology_;

  std::vector<Coverage> coverages_;
  std::vector<Records> replaced_;  ///< For each rule.
};

ExportFilter::ExportFilter(RepairScope scope, SliceExports exports, std::vector<std::size_t> rebuilt)
    : scope_(std::move(scope)),
      exports_(std::move(exports)),
      rebuilt_(std::move(rebuilt)),
      replacements_(exports_.exports.size()) {
  for (KeptExport& kept : exports_.exports) {
    for (const std::size_t index : rebuilt_)
      std::erase_if(kept.repeated,
                    [&](const RepeatedRow& row) { return row.row_set == scope_.rows(index).name; });
    undelivered_.push_back(find_undelivered(kept));
  }
}

ExportFilter::~ExportFilter() = default;

std::vector<ExportFilter::Undelivered> ExportFilter::find_undelivered(const KeptExport& kept) const {
  std::vector<Undelivered> found(scope_.row_sets.size());
  if (std::ranges::none_of(*kept.records, &ExportRecord::undelivered)) return found;
  scope_.for_each_row(*kept.records, [&](std::size_t index, const RowView& row) {
    if (counts_repeats(scope_.rows(index).layout) && (*kept.records)[export_record_index(row)].undelivered &&
        !is_superseded(kept, row))
      ++found[index][row_digest(row)];
  });
  for (std::size_t index = 0; index < found.size(); ++index) {
    for (const RepeatedRow& row : kept.repeated) {
      if (row.row_set == scope_.rows(index).name && --found[index][row.digest] <= 0)
        found[index].erase(row.digest);
    }
  }
  return found;
}

bool ExportFilter::is_repeat(std::size_t index, const RowView& row) {
  for (std::size_t export_index = 0; export_index < undelivered_.size(); ++export_index) {
    Undelivered& undelivered = undelivered_[export_index][index];
    KeptExport& kept = exports_.exports[export_index];
    if (undelivered.empty() || can_replace(kept, row.stamp.partition, row.stamp.position)) continue;
    const auto found = undelivered.find(row_digest(row));
    if (found == undelivered.end()) continue;
    kept.repeated.push_back(
        {scope_.rows(index).name, found->first, row.stamp.partition, row.stamp.position.value});
    if (--found->second == 0) undelivered.erase(found);
    has_changed_ = true;
    return true;
  }
  return false;
}

ExportFilter::Replacements& ExportFilter::replacements(std::size_t export_index) {
  if (!replacements_[export_index])
    replacements_[export_index] = std::make_unique<Replacements>(scope_, exports_.exports[export_index]);
  return *replacements_[export_index];
}

void ExportFilter::apply(std::size_t partition, const SourceBatch& records,
                         std::vector<RoutedChunk::Rows>& rows) {
  const std::lock_guard lock(mutex_);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (RowBatch& batch : rows[index].batches) drop_repeats(index, batch);
  }
  apply_at_source(partition, records, rows);
  if (rebuilt_.empty()) return;
  for_each_exported_row(std::exchange(rebuilt_, {}), [&](std::size_t index, const RowView& row) {
    std::vector<RowBatch>& batches = rows[index].batches;
    batches[shard_of(row.hash, batches.size())].add(row);
  });
}

void ExportFilter::apply_on_arrival(RowBatch& batch) {
  const auto index =
      static_cast<std::size_t>(std::ranges::find(scope_.row_sets, batch.row_set) - scope_.row_sets.begin());
  drop_repeats(index, batch);
  // Only a position is saved, and tells the next start that the rows have been added.
  if (batch.progress->position == Position{} || std::erase(rebuilt_, index) == 0) return;
  for_each_exported_row({index}, [&](std::size_t /*index*/, const RowView& row) {
    if (scope_.rows(index).layout.has_table_stage || scope_.topology.has_key(row.hash)) batch.add(row);
  });
}

void ExportFilter::drop_repeats(std::size_t index, RowBatch& batch) {
  const auto expects_none = [&](const auto& by_row_set) { return by_row_set[index].empty(); };
  if (!std::ranges::all_of(undelivered_, expects_none))
    batch.erase_if([&](const RowView& row) { return is_repeat(index, row); });
}

void ExportFilter::apply_at_source(std::size_t partition, const SourceBatch& records,
                                   std::vector<RoutedChunk::Rows>& rows) {
  const std::vector<Frame>& frames = records.records.frames;
  std::vector<std::size_t> replacing;
  for (std::size_t export_index = 0; !frames.empty() && export_index < exports_.exports.size();
       ++export_index) {
    if (!can_replace(exports_.exports[export_index], partition, frames.front().position)) continue;
    replacements(export_index).read(chunk_of(records.records));
    replacing.push_back(export_index);
  }
  for (std::size_t index = 0; !replacing.empty() && index < rows.size(); ++index) {
    const auto is_replaced = [&](const RowView& row) {
      return std::ranges::any_of(replacing, [&](std::size_t export_index) {
        return can_replace(exports_.exports[export_index], partition, row.stamp.position) &&
               replacements(export_index).replaces(scope_.topology.first_feature(scope_.rows(index)), row);
      });
    };
    for (RowBatch& batch : rows[index].batches) batch.erase_if(is_replaced);
  }
}

void ExportFilter::for_each_exported_row(const std::vector<std::size_t>& rebuilt,
                                         const RowSetVisitor& visit) {
  const std::size_t count = exports_.exports.size();
  for (std::size_t export_index = 0; export_index < count; ++export_index) {
    const KeptExport& kept = exports_.exports[export_index];
    const auto add = [&](std::size_t index, const RowView& row) {
      if (std::ranges::count(rebuilt, index) == 0 || is_superseded(kept, row)) return;
      for (std::size_t later = export_index + 1; later < count; ++later) {
        if (replacements(later).replaces(scope_.topology.first_feature(scope_.rows(index)), row)) return;
      }
      visit(index, row);
    };
    std::size_t rejected = 0;
    for_each_chunk(*kept.records, [&](const Chunk& chunk) {
      for (std::size_t later = export_index + 1; later < count; ++later) replacements(later).read(chunk);
      rejected += for_each_row(*scope_.detached, scope_.source, chunk, add);
    });
    if (rejected > 0) {
      log_warning(
          "today's settings of `{}` reject {} of the export {}, so the rebuild leaves them out; "
          "repair the slice again with an export that fits",
          scope_.plan().name, counted(rejected, "record"), kept.files);
    }
  }
}

PackedRows ExportFilter::without_repeats(std::size_t index, PackedRows rows) {
  if (exports_.exports.empty()) return rows;
  PackedRows rest;
  rows.for_each([&](const RowView& row) {
    if (!is_repeat(index, row)) rest.add(row);
  });
  return rest;
}

SliceExports ExportFilter::records() const {
  SliceExports only;
  for (const KeptExport& kept : exports_.exports) only.exports.push_back({.records = kept.records});
  return only;
}

}  // namespace tidegate
