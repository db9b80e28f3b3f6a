#include "runtime/repair/slice_replay.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <numeric>

#include "base/failure.hpp"
#include "runtime/feed/open_source.hpp"
#include "runtime/repair/export_audit.hpp"
#include "runtime/repair/span_tables.hpp"

namespace tidegate {
namespace {

std::string as_pattern(const std::string& path) {
  std::string pattern;
  for (const char byte : path) {
    if (std::string_view("*?[\\").find(byte) != std::string_view::npos) pattern.push_back('\\');
    pattern.push_back(byte);
  }
  return pattern;
}

std::string describe_lost_windows(const std::string& source) {
  return fmt::format(
      "the windows that were published for this span are older than both the history and the log of `{}`, so "
      "it is unknown what they held; write them again with a backfill",
      source);
}

}  // namespace

std::string describe_lost_start(const std::string& source, std::size_t partition) {
  return fmt::format(
      "the start of partition {} of `{}` can no longer be read. Pass --from 0 to replay what "
      "is left and keep the other live rows, or give an export with --file",
      partition, source);
}

SliceReplay::SliceReplay(const RepairScope& scope, const Environment& environment, Job job, bool threaded)
    : scope_(scope), environment_(environment), job_(std::move(job)), threaded_(threaded) {
  if (!threaded) return;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!done_ && !stop.stop_requested()) {
      if (!step()) std::this_thread::sleep_for(std::chrono::milliseconds{2});
    }
    environment_.wake();
  });
}

void SliceReplay::advance() {
  if (!threaded_ && !done_) step();
}

ReplayCounts SliceReplay::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

bool SliceReplay::step() {
  try {
    if (!std::exchange(is_open_, true)) {
      open();
    } else if (!readers_.empty()) {
      return read_some();
    } else if (!merged_) {
      merge();
    } else if (features_compared_ < scope_.features.size()) {
      compare_store_batch();
    } else {
      done_ = true;
    }
  } catch (const std::exception& error) {
    result_.failure = error.what();
    done_ = true;
  }
  return true;
}

void SliceReplay::open() {
  result_.features.resize(scope_.features.size());
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index) {
    Coverage& coverage = coverages_.emplace_back(scope_.topology, scope_.row_sets[index], job_.extent);
    SliceView& view = result_.views.emplace_back(scope_.blank_view(index));
    // Unless the whole log is replayed, no rows may be pruned or folded before the live ones are merged in.
    if (job_.extent == Coverage::Extent::log) view.set_horizon(job_.horizons[index]);
    if (!job_.verified) continue;
    view.add_saved((*job_.verified)[index]);
    (*job_.verified)[index].for_each([&](const RowView& row) { coverage.note(row); });
  }

  const Plan& plan = scope_.topology.plan;
  ReadOptions options{.durable = true, .record_bytes = plan.limits.record_bytes};
  if (job_.files.empty()) return open_log(std::move(options));
  SourcePlan source = scope_.plan();
  source.kafka.clear();
  source.paths.clear();
  source.rolled = false;
  for (const std::string& file : job_.files) {
    // A pipe would block, and could not be read again after a crash.
    std::error_code absent;
    if (!std::filesystem::is_regular_file(file, absent))
      throw Failure("the node finds no regular file " + file);
    source.paths.push_back(as_pattern(file));
  }
  for (auto& reader : sources_.emplace_back(open_source(source, options))->discover())
    readers_.push_back(std::make_unique<SliceReader>(scope_, std::move(reader), std::nullopt, job_.date,
                                                     job_.span.value_or(TimeSpan::all())));
  if (job_.span) open_span_log(std::move(options));
}

void SliceReplay::open_span_log(ReadOptions options) {
  EventTime needed_until;
  EventTime needed_from = EventTime::max();
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index) {
    const SpanMerge& rows =
        span_merges_.emplace_back(scope_, index, job_.span.value_or(TimeSpan{}), job_.live[index],
                                  job_.dropped_before[index], job_.watermark);
    needed_until = std::max(needed_until, rows.needs_log_until());
    needed_from = std::min(needed_from, rows.needs_log_from());
  }
  const EventTime log_begins = job_.ranges.empty() ? EventTime::max() : scope_.plan().history.until;
  if (needed_from < log_begins) throw Failure(describe_lost_windows(scope_.plan().name));
  if (needed_until == EventTime::min() || job_.ranges.empty()) return;
  open_log(std::move(options));
  for (std::size_t index = 0; job_.trimmed.empty() && !log_begins.finite() && index < span_merges_.size();
       ++index)
    span_merges_[index].use_whole_log(result_.views[index], job_.horizons[index]);
}

bool SliceReplay::has_read_enough(const SliceReader& reader) const {
  const auto needs_more = [&](const SpanMerge& rows) { return reader.watermark() < rows.needs_log_until(); };
  if (!reader.done() && std::ranges::any_of(span_merges_, needs_more)) return false;
  const EventTime whole_from = reader.first_time() + scope_.plan().out_of_order.value_or(Duration{0});
  const auto lacks_rows = [&](const SpanMerge& rows) { return rows.needs_log_from() < whole_from; };
  if (reader.range() && job_.trimmed.contains(reader.range()->partition) &&
      std::ranges::any_of(span_merges_, lacks_rows))
    throw Failure(describe_lost_windows(scope_.plan().name));
  return true;
}

void SliceReplay::open_log(ReadOptions options) {
  options.resume = job_.resume;
  options.kafka = scope_.topology.plan.kafka;
  options.skip_gaps = job_.extent != Coverage::Extent::log;
  auto partitions =
      sources_.emplace_back(environment_.open_source(scope_.plan(), std::move(options)))->discover();
  SliceExports exports = job_.exports;
  for (const SliceReader::PartitionRange& range : job_.ranges) {
    if (job_.resume.empty() && job_.extent == Coverage::Extent::log &&
        partitions.at(range.partition)->gap() != LogGap::none)
      throw Failure(describe_lost_start(scope_.plan().name, range.partition));
    if (partitions.at(range.partition)->gap() != LogGap::none) job_.trimmed.insert(range.partition);
    readers_.push_back(
        std::make_unique<SliceReader>(scope_, std::move(partitions.at(range.partition)), range, job_.date));
    // The repeated rows in this range will be found again.
    for (KeptExport& kept : exports.exports) {
      std::erase_if(kept.repeated, [&](const RepeatedRow& row) {
        return row.partition == range.partition && row.position > range.after.position &&
               row.position >= range.first;
      });
    }
  }
  if (!job_.keeps_exports) return;
  std::vector<std::size_t> rebuilt(job_.verified ? 0 : scope_.row_sets.size());
  std::iota(rebuilt.begin(), rebuilt.end(), 0);
  filter_ = std::make_unique<ExportFilter>(scope_, std::move(exports), std::move(rebuilt));
}

bool SliceReplay::read_some() {
  constexpr std::size_t chunk_bytes = std::size_t{64} << 10U;
  SliceReader& reader = *readers_.front();
  ReplayCounts now = counts();
  const bool is_around_span = job_.span && reader.range();
  const auto take = [&](std::size_t index, const RowView& row, std::string_view record) {
    // A kept export may be older than the source's present `slice`.
    if (slice_of(row.key, scope_.sliced()) != scope_.slice) return;
    if (!job_.arrived.empty() && reader.range() &&
        (row.stamp.partition >= job_.arrived[index].size() ||
         row.stamp.position > job_.arrived[index][row.stamp.partition]))
      return;
    if (is_around_span) return span_merges_[index].add_logged(row, result_.views[index]);
    coverages_[index].note(row, record);
    job_.span ? span_merges_[index].add_exported(row, result_.views[index]) : result_.views[index].add(row);
  };
  const bool got_some = reader.done() || reader.read(chunk_bytes, now, filter_.get(), take);
  for (SliceView& view : result_.views) view.finish_adding();
  // The report counts only the export.
  if (is_around_span) {
    if (has_read_enough(reader)) readers_.pop_front();
    return got_some;
  }
  if (reader.done()) {
    if (const auto& range = reader.range())
      result_.watermarks.emplace_back(range->partition, reader.watermark());
    std::ranges::move(reader.take_exported(), std::back_inserter(exported_));
    readers_.pop_front();
  }
  const std::lock_guard lock(mutex_);
  counts_ = std::move(now);
  return got_some;
}

void SliceReplay::merge() {
  merged_ = true;
  sources_.clear();
  filter_.reset();
  result_.exports = std::move(job_.exports);
  if (job_.span) return merge_span();
  if (!job_.files.empty()) {
    cover_filtered_out_records();
    keep_export();
  } else if (!job_.keeps_exports) {
    supersede_exports();
  }
  // A replay of the whole log leaves nothing of an export that was not kept.
  if (job_.extent == Coverage::Extent::log && !job_.verified) result_.exports.has_unkept_export = false;
  for (std::size_t rows = 0; rows < scope_.row_sets.size(); ++rows) merge_row_set(rows);
}

void SliceReplay::merge_span() {
  const TimeSpan span = job_.span.value_or(TimeSpan{});
  keep_export();
  result_.exports.exports.back().span = span;
  for (std::size_t rows = 0; rows < span_merges_.size(); ++rows) {
    const AggregateHazards found = span_merges_[rows].finish(result_.views[rows], result_.span);
    for (std::size_t index = 0; index < scope_.features.size(); ++index) {
      if (scope_.rows_of(index) != rows) continue;
      Staged& staged = result_.features[index];
      staged.report = {.name = scope_.feature(index).name, .replayed_newest = coverages_[rows].newest()};
      for (const auto& [entity, key] : coverages_[rows].duplicates()) staged.duplicate_keys.push_back(key);
      staged.hazards = {.rows_ahead_of_log = staged.hazards.rows_ahead_of_log,
                        .unmergeable_keys = found.unmergeable_keys,
                        .emptied_keys = found.emptied_keys};
    }
  }
  result_.span.positions = job_.positions;
  const LandedExport landed(scope_, *result_.exports.exports.back().records);
  result_.partitions = changed_partitions(scope_, span, result_.span.windows, landed);
  result_.landed_ahead = job_.watermark.finite() ? landed.count_from(job_.watermark) : 0;
}

void SliceReplay::merge_row_set(std::size_t rows) {
  const Coverage coverage = std::move(coverages_[rows]);
  const PackedRows live = std::exchange(job_.live[rows], {});
  const Coverage::Outcome outcome = coverage.merge(live, result_.views[rows], scope_.blank_view(rows));
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    if (scope_.rows_of(index) != rows) continue;
    Staged& staged = result_.features[index];
    staged.report = {
        .name = scope_.feature(index).name,
        .missing = coverage.count_missing(live, view_at(scope_.feature(index), job_.horizons[rows]).first),
        .kept_live = outcome.kept_live,
        .replayed_newest = coverage.newest()};
    for (const auto& [entity, key] : coverage.duplicates()) staged.duplicate_keys.push_back(key);
    staged.hazards.unmergeable_keys = outcome.unmergeable;
  }
}

/// A corrected record that fails a feature's `where` makes no row, but must still replace the old row.
void SliceReplay::cover_filtered_out_records() {
  Plan plan = scope_.detached->plan;
  for (FeaturePlan& feature : plan.features) feature.where.clear();
  const Topology unfiltered(std::move(plan),
                            {.shards = 1, .saved_row_sets = scope_.topology.describe_row_sets()});
  for_each_chunk(exported_, [&](const Chunk& chunk) {
    for_each_row(unfiltered, scope_.source, chunk, [&](std::size_t index, RowView row) {
      row.stamp.foreign = true;
      if (!scope_.topology.first_feature(scope_.rows(index)).where.empty()) coverages_[index].note(row);
    });
  });
}

void SliceReplay::keep_export() {
  KeptExport kept{.files = fmt::format("{}", fmt::join(job_.files, ", ")),
                  .partial = job_.extent == Coverage::Extent::partial,
                  .last_replaceable = job_.positions};
  ExportAudit audit(scope_, exported_, kept.partial);
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    const std::size_t rows = scope_.rows_of(index);
    result_.features[index].hazards =
        audit.check(index, job_.live[rows], coverages_[rows], job_.horizons[rows], job_.watermark);
    EntityRule rule = EntityRule::of(scope_.feature(index));
    if (std::ranges::count(kept.rules, rule) == 0) kept.rules.push_back(std::move(rule));
  }
  audit.mark_undelivered();
  kept.records = std::make_shared<const std::vector<ExportRecord>>(std::move(exported_));
  result_.exports.exports.push_back(std::move(kept));
}

/// The ranges of the log that were read now override the earlier exports, so a rebuild must not bring back
/// the exported records that they replaced.
void SliceReplay::supersede_exports() {
  const bool is_whole_log = job_.extent == Coverage::Extent::log;
  for (KeptExport& kept : result_.exports.exports) {
    std::vector<bool> has_row(kept.records->size());
    std::vector<bool> is_replaced(kept.records->size());
    scope_.for_each_row(*kept.records, [&](std::size_t index, const RowView& row) {
      has_row[export_record_index(row)] = true;
      if (coverages_[index].replaces(row)) is_replaced[export_record_index(row)] = true;
    });
    const std::vector<std::uint64_t> before = std::exchange(kept.superseded, {});
    for (std::size_t record = 0; record < has_row.size(); ++record) {
      if (is_replaced[record] || (is_whole_log && !has_row[record]) ||
          std::ranges::binary_search(before, record))
        kept.superseded.push_back(record);
    }
    if (is_whole_log) kept.last_replaceable.clear();
    for (const SliceReader::PartitionRange& range : job_.ranges) {
      if (range.partition < kept.last_replaceable.size())
        kept.last_replaceable[range.partition] =
            std::min(kept.last_replaceable[range.partition], range.first - 1);
    }
  }
  std::erase_if(result_.exports.exports, [](const KeptExport& kept) {
    return kept.last_replaceable.empty() && kept.superseded.size() == kept.records->size();
  });
}

/// The publisher is isolated, so the store still holds the slice as it was when the job was taken.
void SliceReplay::compare_store_batch() {
  const FeaturePlan& feature = scope_.feature(features_compared_);
  Staged& staged = result_.features[features_compared_];
  const std::size_t rows = scope_.rows_of(features_compared_);
  if (!feature.publish || !feature.publish->store) {
    ++features_compared_;
    return;
  }
  if (!sync_) {
    store_ = std::make_unique<StoreWriter>(feature, *feature.publish->store, nullptr);
    sync_ = std::make_unique<StoreSync>(scope_.topology, scope_.features[features_compared_]);
    for (const auto& shard : result_.views[rows].shards()) sync_->add_keys(*shard);
  }
  const StoreSync::CurrentSlice current{
      [&](std::string_view key) -> History& { return result_.views[rows].history_of(key); },
      job_.horizons[rows], job_.watermark};
  staged.report.store_differing =
      staged.report.store_differing.value_or(0) + sync_->count_some(*store_, current).differing;
  if (!sync_->done()) return;
  sync_.reset();
  ++features_compared_;
}

}  // namespace tidegate
