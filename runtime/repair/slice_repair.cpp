#include "runtime/repair/slice_repair.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/display_text.hpp"
#include "base/log.hpp"
#include "base/time_text.hpp"
#include "plan/derived_sources.hpp"
#include "runtime/land/landing.hpp"
#include "runtime/repair/replay_job.hpp"
#include "runtime/repair/view_comparison.hpp"
#include "storage/history/store_feed.hpp"

namespace tidegate {

SliceRepair::SliceRepair(const RepairHost& host, std::size_t source, std::string slice,
                         std::size_t slice_number)
    : host_(host),
      scope_(host.topology, source, std::move(slice)),
      live_(host, scope_),
      lifecycle_(host.topology.options.task.has_value()),
      views_(scope_, slice_number),
      stores_(host, live_),
      pair_(host, live_, views_, stores_, lifecycle_.record().request) {}

RepairReport SliceRepair::report() const {
  RepairReport report = lifecycle_.report();
  report.watermark = live_.watermark();
  if (replay_) report.set_counts(replay_->counts());
  return report;
}

void SliceRepair::start(const RepairRequest& request) {
  lifecycle_.require_allowed(RepairStep::start);
  Snapshot prepared;
  host_.run_beside([&] { prepared = views_.prepare_drop(); });
  require_open_feeds();
  std::string description;
  SliceReplay::Job job = plan_job(request, description);
  const Plan& plan = scope_.topology.plan;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (plan.sources[source].from && inputs_behind(plan, source).contains(scope_.source))
      description += " (the rows of `" + plan.sources[source].name + "` stay as they were decided)";
  }
  lifecycle_.start(request, std::move(description), live_.watermark());
  std::vector<SliceView> dropped = pair_.drop_standby(std::move(prepared));
  live_.note_published();
  live_.isolate(record().isolated_at);
  launch_replay(std::move(job));
  commit();
  host_.free_beside(std::move(dropped));
}

std::vector<KeyComparison> SliceRepair::compare(const std::vector<std::string>& key) {
  lifecycle_.require_allowed(RepairStep::compare);
  host_.drain();
  pair_.catch_up();
  return compare_key(live_, views_.standby(), key);
}

std::vector<KeyComparison> SliceRepair::differences() const {
  lifecycle_.require_allowed(RepairStep::diff);
  if (!pair_.differences())
    throw RepairRefused("the views have yet to be compared since the restart; try again in a moment");
  std::vector<KeyComparison> all = *pair_.differences();
  const bool is_swapped = lifecycle_.state() == RepairState::swapped;
  for (const RevisedWindow& window : record().span.windows) {
    all.push_back({scope_.feature(window.feature).name,
                   split_key(std::string(key_without_slice(window.key, scope_.sliced()))),
                   is_swapped ? window.after : window.before, window.end,
                   is_swapped ? window.before : window.after, window.end, true, true});
  }
  return all;
}

void SliceRepair::check() {
  lifecycle_.require_allowed(RepairStep::swap);
  lifecycle_.recheck(pair_.compare(lifecycle_.report().features), {});
}

void SliceRepair::swap(const RepairAllowance& allow) {
  lifecycle_.require_allowed(RepairStep::swap);
  host_.drain();
  // The verified rows are those of this instant. In a cluster, each replay reads the log from its start.
  const bool is_task = host_.topology.options.task.has_value();
  std::vector<SliceLogPosition> verified = is_task ? std::vector<SliceLogPosition>() : live_.log_positions();
  std::vector<FeatureReport> reports = lifecycle_.report().features;
  ViewPair::Exchange exchange = pair_.prepare_exchange(reports, /*is_swap=*/true);
  try {
    lifecycle_.recheck(std::move(reports), allow);
  } catch (const RepairRefused&) {
    host_.free_beside(std::move(exchange));
    throw;
  }
  pair_.exchange(exchange);
  for (std::size_t next = 0; !is_task && next < raised_watermarks_.size(); ++next) {
    const auto [partition, watermark] = raised_watermarks_[next];
    verified[partition].watermark = std::max(verified[partition].watermark, watermark);
  }
  if (!is_task) raise_watermarks();
  lifecycle_.swap(std::move(verified));
  finish_exchange(std::move(exchange));
}

void SliceRepair::raise_watermarks() {
  host_.drain();
  for (const auto& [partition, watermark] : raised_watermarks_) live_.raise_watermark(partition, watermark);
}

void SliceRepair::rollback() {
  lifecycle_.require_allowed(RepairStep::rollback);
  host_.drain();
  require_open_feeds();
  if (record().span.owes_windows)
    throw RepairRefused("the swap's windows have yet to be published; try again in a moment");
  if (live_.watermark() >= record().span.open_window_end && record().span.open_window_end.finite()) {
    throw RepairRefused(
        fmt::format("the window until {} was still open at the swap and has been published since, so its old "
                    "value is not known; `discard`, and replace the span again with the old rows",
                    format_time(record().span.open_window_end)));
  }
  live_.note_published();
  live_.isolate(live_.watermark());
  std::vector<FeatureReport> reports = lifecycle_.report().features;
  ViewPair::Exchange exchange = pair_.prepare_exchange(reports, /*is_swap=*/false);
  pair_.exchange(exchange);
  lifecycle_.roll_back();
  finish_exchange(std::move(exchange));
}

void SliceRepair::discard() {
  lifecycle_.require_allowed(RepairStep::discard);
  Snapshot prepared;
  host_.run_beside([&] { prepared = views_.prepare_drop(); });
  const bool was_isolated = is_isolated();
  lifecycle_.discard();
  if (was_isolated) return abandon();
  std::vector<SliceView> dropped = pair_.drop_standby(std::move(prepared));
  live_.set_tap(false);
  commit();
  host_.free_beside(std::move(dropped));
}

void SliceRepair::step() {
  if (is_isolated() && !lifecycle_.is_isolated()) resume_publishing();
  if (lifecycle_.state() == RepairState::replaying && !replay_) restart_replay();
  if (replay_) {
    replay_->advance();
    if (replay_->done()) finish_replay();
  }
  const ArrivalTime now = host_.environment.clock.now();
  if (stores_.is_writing() && now >= stores_.next_due()) write_store_batch();
  if (lifecycle_.report().writing_store) finish_writes();
  if (!pair_.differences() && keeps_replaced_view(lifecycle_.state()))
    pair_.compare_restored(lifecycle_.report().features);
  pair_.step(now);
}

ArrivalTime SliceRepair::next_step() const {
  const ArrivalTime now = host_.environment.clock.now();
  if (lifecycle_.state() == RepairState::replaying && !host_.has_threads) return now + repair_work_interval;
  constexpr Duration table_poll_interval = std::chrono::milliseconds{50};
  return stores_.is_writing() || !lifecycle_.report().writing_store ? stores_.next_due()
                                                                    : now + table_poll_interval;
}

void SliceRepair::stop(bool for_good) {
  if (for_good && lifecycle_.is_isolated()) discard();
  replay_.reset();
  stores_.forget_outage();
  while (for_good && stores_.is_writing() && !stores_.is_unreachable()) write_store_batch();
  if (for_good && lifecycle_.report().writing_store) finish_writes();
  if (stores_.is_unreachable())
    log_warning("the repair of `{}` leaves its store unfinished", scope_.plan().name);
}

bool SliceRepair::save(Snapshot& snapshot) {
  pair_.catch_up();
  // This checkpoint holds the revised windows as published, so no later run hands them out again.
  if (has_handed_windows_ && record().span.owes_windows && !live_.has_revisions())
    lifecycle_.note_windows_published();
  views_.save(snapshot);
  return lifecycle_.take_changed();
}

void SliceRepair::restore(const RepairRecord& record, const SavedState& saved, bool same_features) {
  lifecycle_.restore(record, same_features);
  pair_.restore(record, saved, same_features);
  if (!isolates(record.report.state) && !record.report.writing_store) return;
  stores_.mark_all_stale();
  // Unless the replay starts again, the first step ends this isolation.
  live_.isolate(record.isolated_at);
}

void SliceRepair::require_open_feeds() const {
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    const FeaturePlan& feature = scope_.feature(index);
    if (!feature.publish || publishes_at_once(feature) || live_.published_until() != EventTime::max())
      continue;
    throw RepairRefused(
        fmt::format("`{}` is published to the end of its source, so no correction can follow", feature.name));
  }
}

SliceReplay::Job SliceRepair::plan_job(const RepairRequest& request, std::string& description) const {
  return plan_replay(request, host_, live_, {record().verified, views_.verified_rows()}, description);
}

void SliceRepair::launch_replay(SliceReplay::Job job) {
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index)
    job.horizons.push_back(live_.kept_from(index, live_.published_until()));
  job.exports = views_.live_exports();
  job.watermark = live_.published_until();
  job.date = host_.feeder.date();
  positions_at_start_ = live_.log_positions();
  live_.set_tap(true);
  live_.with_copy([&](std::vector<PackedRows> rows) { job.live = std::move(rows); });
  replay_ = std::make_unique<SliceReplay>(scope_, host_.environment, std::move(job), host_.has_threads);
}

void SliceRepair::restart_replay() {
  host_.drain();
  try {
    std::string description;
    SliceReplay::Job job = plan_job(record().request, description);
    lifecycle_.restart_replay(std::move(description));
    launch_replay(std::move(job));
  } catch (const RepairRefused& refusal) {
    lifecycle_.fail(refusal.what());
    abandon();
  }
}

void SliceRepair::finish_replay() {
  host_.drain();
  lifecycle_.finish_replay(replay_->counts(), live_.watermark());
  SliceReplay::Result result = replay_->take_result();
  host_.free_beside(std::move(replay_));
  if (result.failure.empty()) {
    stage(std::move(result));
  } else {
    lifecycle_.fail(std::move(result.failure));
  }
  if (!lifecycle_.is_isolated()) return abandon();
  commit();
}

void SliceRepair::stage(SliceReplay::Result result) {
  raised_watermarks_ = std::move(result.watermarks);
  std::erase_if(raised_watermarks_, [&](const auto& reached) {
    return reached.second <= positions_at_start_[reached.first].watermark;
  });

  std::vector<AggregateHazards> hazards;
  std::ranges::transform(result.features, std::back_inserter(hazards), &SliceReplay::Staged::hazards);
  std::vector<FeatureReport> reports = pair_.stage(result);
  lifecycle_.stage_span(std::move(result.span), std::move(result.partitions), result.landed_ahead);
  lifecycle_.stage(std::move(reports), std::move(hazards), !raised_watermarks_.empty());
}

void SliceRepair::finish_exchange(ViewPair::Exchange exchange) {
  if (const std::optional<TimeSpan>& span = record().request.replace) {
    lifecycle_.owe_span(
        std::chrono::floor<std::chrono::microseconds>(Duration{host_.feeder.date().nanos}).count());
    const SpanEffects& effects = record().span;
    // The tables get this with the checkpoint that has the step.
    host_.landing.replace(scope_.source,
                          {static_cast<std::uint64_t>(effects.swapped_at), scope_.slice, *span,
                           lifecycle_.state() != RepairState::swapped, effects.positions},
                          std::move(exchange.landed.blocks));
  }
  resume_publishing();
  host_.free_beside(std::move(exchange));
}

void SliceRepair::abandon() {
  std::pair dropped{std::move(replay_), pair_.drop_standby()};
  resume_publishing();
  host_.free_beside(std::move(dropped));
}

void SliceRepair::resume_publishing() {
  const bool has_effects = record().request.replace && keeps_replaced_view(lifecycle_.state());
  lifecycle_.begin_store_writes(stores_.has_stores() || has_effects);
  has_handed_windows_ = has_hurried_tables_ = false;
  commit();
  views_.lend();
  stores_.begin(views_.standby());
  pair_.catch_up();
  views_.take_back();
  for (std::size_t index = 0;
       views_.standby().empty() && !stores_.is_all_stale() && index < scope_.row_sets.size(); ++index)
    stores_.note_held_back(index, live_.take_tapped_rows(index));
  if (views_.standby().empty()) live_.set_tap(false);
  stores_.catch_up();
  live_.end_isolation();
  // A watermark record promises that the writes before it are in the store.
  live_.hold_watermark_records(stores_.is_writing());
  for (std::size_t next = 0; record().span.owes_windows && next < record().span.windows.size(); ++next)
    live_.revise(record().span.windows[next], lifecycle_.state() != RepairState::swapped,
                 record().span.revised_at);
  has_handed_windows_ = true;
  host_.feeder.repeat_progress(scope_.source);
}

void SliceRepair::write_store_batch() {
  host_.drain();
  pair_.catch_up();
  const StoreSync::Counts counts = stores_.write_batch(views_.standby());
  lifecycle_.count_store_writes(counts.differing, counts.kept);
}

void SliceRepair::finish_writes() {
  if (stores_.is_writing()) return;
  if (record().request.replace && !has_hurried_tables_) {
    host_.drain();
    if (live_.has_revisions()) return;
    lifecycle_.note_windows_published();
    has_hurried_tables_ = true;
    host_.landing.hurry();
    host_.checkpoint();
  }
  if (record().request.replace && !host_.landing.is_settled()) return;
  host_.drain();
  lifecycle_.finish_store_writes();
  live_.hold_watermark_records(false);
  commit();
  host_.feeder.repeat_progress(scope_.source);
}

void SliceRepair::commit() {
  host_.checkpoint();
  log_info("the repair of `{}`{}{}: {}", scope_.plan().name, scope_.sliced() ? ", slice " : "", scope_.slice,
           name_of(lifecycle_.state()));
}

}  // namespace tidegate
