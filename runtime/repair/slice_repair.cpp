#include "runtime/repair/slice_repair.hpp"

#include <fmt/format.h>

#include "base/display_text.hpp"
#include "base/log.hpp"
#include "runtime/repair/checks.hpp"
#include "runtime/repair/comparison.hpp"
#include "storage/history/store_feed.hpp"

namespace tidegate {

SliceRepair::SliceRepair(const RepairHost& host, std::size_t source, std::string slice, std::size_t number)
    : host_(host),
      scope_(host.topology, source, std::move(slice)),
      live_(host, scope_),
      number_(number),
      live_exports_(std::make_shared<ExportFilter>(scope_, SliceExports{})),
      held_back_(scope_.features.size()) {}

RepairReport SliceRepair::report() const {
  RepairReport report = record_.report;
  report.watermark = live_.watermark();
  if (replay_) {
    const SliceReader::Counts counts = replay_->counts();
    report.records_read = counts.read;
    report.records_used = counts.used;
    report.rejects = counts.rejects;
    report.first_reject = counts.first_reject;
  }
  return report;
}

void SliceRepair::require(bool holds, std::string_view step) const {
  if (!holds)
    throw RepairRefused(fmt::format("cannot {} while the repair's state is `{}`", step, name_of(state())));
}

void SliceRepair::require_open_feeds() const {
  for (const std::size_t number : scope_.features) {
    const FeaturePlan& feature = host_.topology.plan.features[number];
    if (!feature.publish || publishes_at_once(feature) || published() != EventTime::max()) continue;
    throw RepairRefused(
        fmt::format("`{}` is published to the end of its source, so no correction can follow", feature.name));
  }
}

void SliceRepair::start(const RepairRequest& request) {
  if (is_isolated() || state() == RepairState::swapped)
    throw RepairRefused(
        fmt::format("the slice has a repair whose state is `{}`; `discard` it first", name_of(state())));
  if (record_.report.writing_store) throw RepairRefused("the last repair is still writing to its store");
  host_.drain();
  require_open_feeds();
  RepairReport report{.source = request.source, .slice = request.slice, .state = RepairState::replaying};
  SliceReplay::Job job = plan_replay(request, host_, scope_, verified_, report.replayed);
  record_ = {request, std::move(report), live_.watermark(), verified_.positions};
  drop_views();
  live_.isolate(true);
  live_.hold_watermark_records(true);
  launch(std::move(job));
  commit();
}

void SliceRepair::launch(SliceReplay::Job job) {
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    job.live.push_back(live_.rows(index));
    job.horizons.push_back(live_.kept_from(index, published()));
  }
  job.exports = live_exports_->exports();
  job.watermark = published();
  job.date = host_.feeder.date();
  marks_at_start_ = live_.log_positions();
  live_.set_tap(true);
  replay_ = std::make_unique<SliceReplay>(scope_, host_.environment, std::move(job), host_.has_threads);
}

void SliceRepair::resume_replay() {
  host_.drain();
  try {
    launch(plan_replay(record_.request, host_, scope_, verified_, record_.report.replayed));
  } catch (const RepairRefused& refusal) {
    fail(refusal.what());
  }
}

void SliceRepair::take_result() {
  host_.drain();
  record_.report = report();
  SliceReplay::Result result = std::exchange(replay_, nullptr)->take_result();
  if (!result.failure.empty()) return fail(std::move(result.failure));
  raised_ = std::move(result.watermarks);
  std::erase_if(raised_,
                [&](const auto& found) { return found.second <= marks_at_start_[found.first].watermark; });
  record_.report.raises_watermark = !raised_.empty();
  duplicate_keys_.clear();
  hazards_.clear();
  beside_exports_ = std::make_shared<ExportFilter>(scope_, std::move(result.exports));
  for (SliceReplay::Staged& staged : result.features) {
    beside_.push_back(std::move(staged.view));
    record_.report.features.push_back(std::move(staged.report));
    duplicate_keys_.push_back(std::move(staged.duplicate_keys));
    hazards_.push_back(staged.hazards);
  }
  follow();
  // Only the table stage remembers a row that was deleted long ago, and an old export must not bring it back.
  for (std::size_t index = 0; index < beside_.size(); ++index) {
    const RowTable* staged = beside_[index].table();
    if (staged == nullptr) continue;
    PackedRows deletes;
    live_.feature_parts(index).table->for_each_later_delete(*staged,
                                                            [&](const RowView& row) { deletes.add(row); });
    beside_[index].add_all(deletes);
  }
  reconcile(record_.request.allow);
  if (state() == RepairState::ready && !swap_changes_anything(record_.report))
    return conclude(RepairState::nothing_newer);
  commit();
}

void SliceRepair::follow() {
  for (std::size_t index = 0; index < beside_.size(); ++index) {
    PackedRows rows = live_.take_tapped_rows(index);
    if (is_isolated()) note_held_back(index, rows);
    rows = beside_exports_->without_repeats(index, std::move(rows));
    beside_[index].set_horizon(live_.kept_from(index, published()));
    beside_[index].add_all(rows);
    if (is_isolated() || !host_.topology.options.durable) continue;
    for (const Bytes& block : rows.blocks) unsaved_rows_.push_back(view_block(index, false, block));
  }
}

void SliceRepair::note_held_back(std::size_t index, const PackedRows& rows) {
  const FeaturePlan& feature = host_.topology.plan.features[scope_.features[index]];
  if (!publishes_at_once(feature) || !forgets(feature)) return;
  rows.for_each([&](const RowView& row) { held_back_[index].emplace(row.key); });
}

void SliceRepair::reconcile(const RepairAllowance& allow) {
  RepairReport& report = record_.report;
  const bool is_export = !record_.request.files.empty();
  for (std::size_t index = 0; index < beside_.size(); ++index) {
    FeatureReport& feature = report.features[index];
    feature = {.name = feature.name,
               .missing = feature.missing,
               .kept_live = feature.kept_live,
               .replayed_newest = feature.replayed_newest,
               .store_differing = feature.store_differing};
    HistoryComparison comparison(host_.topology, scope_.features[index],
                                 live_.horizon(index, live_.watermark()));
    const std::vector<FeatureShard*>& shards = live_.feature_parts(index).shards;
    for (std::size_t shard = 0; shard < shards.size(); ++shard) {
      comparison.add_shard(shards[shard]->history(), shards[shard]->slice(scope_.slice),
                           *beside_[index].shards()[shard], feature);
    }
    // A key's newest row goes on purpose when its correction fails `where`.
    if (is_export && !host_.topology.plan.features[scope_.features[index]].where.empty()) feature.older = 0;
    // A tie that the log's order settles as it did for the live view is no news.
    feature.duplicates = std::ranges::count_if(duplicate_keys_[index], [&](const std::string& key) {
      return is_export || comparison.differing().contains(key);
    });
  }
  report.failed_checks = failed_checks(report, is_export ? report.rejects : 0, hazards_, allow);
  report.state = report.failed_checks.empty() ? RepairState::ready : RepairState::refused;
  record_unsaved_ = true;
}

std::vector<KeyComparison> SliceRepair::compare(const std::vector<std::string>& parts) {
  require(!beside_.empty(), "compare");
  host_.drain();
  follow();
  std::string key = scope_.slice;
  for (const std::string& part : parts) {
    if (scope_.sliced() || &part != parts.data()) key.push_back(key_separator);
    key.append(key_text_of(part));
  }
  std::vector<KeyComparison> found;
  for (std::size_t index = 0; index < beside_.size(); ++index) {
    if (host_.topology.plan.features[scope_.features[index]].key.size() != parts.size()) continue;
    const HistoryComparison comparison(host_.topology, scope_.features[index],
                                       live_.horizon(index, live_.watermark()));
    found.push_back(comparison.of_key(key, live_.history_of(index, key), beside_[index].history_of(key)));
  }
  if (found.empty())
    throw RepairUsageError(
        fmt::format("no feature of `{}` has a key of {} fields", scope_.plan().name, parts.size()));
  return found;
}

void SliceRepair::exchange() {
  for (std::size_t index = 0; index < beside_.size(); ++index) {
    SliceView outgoing = scope_.blank_view(scope_.features[index]);
    outgoing.add_saved(live_.rows(index));
    live_.replace(index, std::exchange(beside_[index], std::move(outgoing)), published());
  }
  set_live_exports(std::exchange(beside_exports_, live_exports_));
  beside_unsaved_ = verified_unsaved_ = exports_unsaved_ = export_records_unsaved_ = has_exchanged_ = true;
}

void SliceRepair::set_live_exports(std::shared_ptr<ExportFilter> exports) {
  live_exports_ = std::move(exports);
  live_.set_filter(live_exports_->exports().exports.empty() ? nullptr : live_exports_);
}

void SliceRepair::swap(const RepairAllowance& allow) {
  require(state() == RepairState::ready || state() == RepairState::refused, "swap");
  host_.drain();
  follow();
  const RepairAllowance& before = record_.request.allow;
  reconcile({std::max(allow.missing, before.missing), std::max(allow.duplicates, before.duplicates),
             std::max(allow.rejects, before.rejects)});
  if (state() == RepairState::refused)
    throw RepairRefused(
        fmt::format("the swap is refused: {}", fmt::join(record_.report.failed_checks, "; ")));
  auto rows = std::make_shared<std::vector<PackedRows>>();
  rows->reserve(beside_.size());
  for (const SliceView& view : beside_) rows->push_back(view.save());
  exchange();
  for (const auto& [partition, watermark] : raised_) live_.raise_watermark(partition, watermark);
  verified_ = {live_.log_positions(), std::move(rows)};
  conclude(RepairState::swapped);
}

void SliceRepair::rollback() {
  require(state() == RepairState::swapped, "roll back");
  host_.drain();
  require_open_feeds();
  follow();
  exchange();
  verified_ = {};
  conclude(RepairState::rolled_back);
}

void SliceRepair::discard() {
  require(is_isolated() || !beside_.empty(), "discard");
  // The view that was replaced says which of the store's values may be taken back.
  if (record_.report.writing_store) throw RepairRefused("the repair is still writing to its store");
  host_.drain();
  if (is_isolated()) return conclude(RepairState::discarded);
  record_.report.state = RepairState::discarded;
  drop_views();
  commit();
}

void SliceRepair::drop_views() {
  beside_.clear();
  beside_unsaved_ = true;
  if (std::exchange(beside_exports_, nullptr)) exports_unsaved_ = export_records_unsaved_ = true;
  live_.set_tap(false);
}

void SliceRepair::fail(std::string why) {
  record_.report.failure = std::move(why);
  conclude(RepairState::failed);
}

void SliceRepair::conclude(RepairState outcome) {
  replay_.reset();
  if (outcome != RepairState::swapped && outcome != RepairState::rolled_back) {
    for (std::size_t index = 0; !lost_track_ && index < held_back_.size(); ++index)
      note_held_back(index, live_.take_tapped_rows(index));
    drop_views();
  }
  record_.report.state = outcome;
  record_.report.store_written = record_.report.store_kept = 0;
  live_.isolate(false);
  start_store_writes();
  commit();
  host_.feeder.repeat_progress(scope_.source);
}

void SliceRepair::commit() {
  record_.verified = verified_.positions;
  record_unsaved_ = true;
  host_.checkpoint();
  log_info("the repair of `{}`{}{}: {}", scope_.plan().name, scope_.sliced() ? ", slice " : "", scope_.slice,
           name_of(state()));
}

}  // namespace tidegate
