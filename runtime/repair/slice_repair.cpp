#include "runtime/repair/slice_repair.hpp"

#include <fmt/core.h>

#include <functional>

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
      stores_(host, live_) {}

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
  const Plan& plan = scope().topology.plan;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (plan.sources[source].from && inputs_behind(plan, source).contains(scope().source))
      description += " (the rows of `" + plan.sources[source].name + "` stay as they were decided)";
  }
  lifecycle_.start(request, std::move(description), live_.watermark());
  live_.serve_standby({}, {});
  std::vector<SliceView> dropped = views_.drop_standby(std::move(prepared));
  live_.note_published();
  live_.isolate(record().isolated_at);
  launch_replay(std::move(job));
  commit();
  free_beside(std::move(dropped));
}

std::vector<KeyComparison> SliceRepair::compare(const std::vector<std::string>& key) {
  lifecycle_.require_allowed(RepairStep::compare);
  host_.drain();
  catch_up_standby();
  return compare_key(live_, views_.standby(), key);
}

std::vector<KeyComparison> SliceRepair::differences() const {
  lifecycle_.require_allowed(RepairStep::diff);
  if (!differences_)
    throw RepairRefused("the views have yet to be compared since the restart; try again in a moment");
  std::vector<KeyComparison> all = *differences_;
  const bool is_swapped = lifecycle_.state() == RepairState::swapped;
  for (const RevisedWindow& window : record().span.windows) {
    all.push_back({scope_.feature(window.feature).name,
                   split_key(std::string(key_without_slice(window.key, scope_.sliced()))),
                   is_swapped ? window.after : window.before, window.end,
                   is_swapped ? window.before : window.after, window.end, true, true});
  }
  return all;
}

void SliceRepair::check(const RepairAllowance& allow) {
  lifecycle_.require_allowed(RepairStep::swap);
  lifecycle_.recheck(compare_beside(lifecycle_.report().features), allow);
}

void SliceRepair::swap(const RepairAllowance& allow) {
  lifecycle_.require_allowed(RepairStep::swap);
  host_.drain();
  // The verified rows are those of this instant. In a cluster, each replay reads the log from its start.
  const bool is_task = host_.topology.options.task.has_value();
  std::vector<SliceLogPosition> verified = is_task ? std::vector<SliceLogPosition>() : live_.log_positions();
  std::vector<FeatureReport> reports = lifecycle_.report().features;
  Exchange exchange = prepare_exchange(reports, /*is_swap=*/true);
  try {
    lifecycle_.recheck(std::move(reports), allow);
  } catch (const RepairRefused&) {
    free_beside(std::move(exchange));
    throw;
  }
  exchange_views(exchange);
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
                    "value is not "
                    "known; `discard`, and replace the span again with the old rows",
                    format_time(record().span.open_window_end)));
  }
  live_.note_published();
  live_.isolate(live_.watermark());
  std::vector<FeatureReport> reports = lifecycle_.report().features;
  Exchange exchange = prepare_exchange(reports, /*is_swap=*/false);
  exchange_views(exchange);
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
  live_.serve_standby({}, {});
  live_.set_tap(false);
  std::vector<SliceView> dropped = views_.drop_standby(std::move(prepared));
  commit();
  free_beside(std::move(dropped));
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
  if (!differences_ && keeps_replaced_view(lifecycle_.state())) {
    if (host_.topology.options.task) live_.serve_standby(views_.standby(), differing_table_rows());
    compare_beside(lifecycle_.report().features);
  }
  // Each checkpoint also takes the tapped rows, but a node without state has no checkpoints.
  if (views_.standby().empty() || now < catch_up_due_) return;
  catch_up_due_ = now + std::chrono::seconds{1};
  host_.drain();
  catch_up_standby();
  if (!views_.wants_copy()) return;
  views_.lend();
  std::vector<Bytes> copy;
  host_.run_beside([&] { copy = views_.copy_standby(); });
  views_.take_back(std::move(copy));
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
  catch_up_standby();
  // This checkpoint then has them, so that no later run hands them out again.
  if (has_handed_windows_ && record().span.owes_windows && !live_.has_revisions())
    lifecycle_.note_windows_published();
  views_.save(snapshot);
  return lifecycle_.take_changed();
}

void SliceRepair::restore(const RepairRecord& record, const SavedState& saved, bool same_features) {
  lifecycle_.restore(record, same_features);
  views_.restore(record, saved, same_features);
  live_.set_filter(views_.live_filter());
  live_.serve_standby(views_.standby(), {});
  if (!views_.standby().empty()) live_.set_tap(true);
  duplicate_keys_.resize(scope_.features.size());
  if (!isolates(record.report.state) && !record.report.writing_store) return;
  stores_.mark_all_stale();
  // Unless the replay starts again, the first step ends this.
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
  free_beside(std::move(replay_));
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

  std::vector<FeatureReport> reports;
  std::vector<AggregateHazards> hazards;
  duplicate_keys_.clear();
  for (SliceReplay::Staged& staged : result.features) {
    reports.push_back(std::move(staged.report));
    hazards.push_back(staged.hazards);
    duplicate_keys_.push_back(std::move(staged.duplicate_keys));
  }
  // The log has delivered these during the whole replay, so they are many.
  std::vector<std::pair<PackedRows, EventTime>> tapped;
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index)
    stores_.note_held_back(
        index,
        tapped.emplace_back(live_.take_tapped_rows(index), live_.kept_from(index, live_.published_until()))
            .first);
  std::shared_ptr<ExportFilter> exports;
  host_.run_beside([&] {
    exports = std::make_shared<ExportFilter>(scope_, std::move(result.exports));
    for (std::size_t index = 0; index < tapped.size(); ++index) {
      result.views[index].set_horizon(tapped[index].second);
      result.views[index].add_all(exports->without_repeats(index, std::move(tapped[index].first)));
    }
  });
  views_.stage(std::move(result.views), std::move(exports));
  const std::vector<std::vector<std::string>> differing = differing_table_rows();
  for (std::size_t index = 0; index < differing.size(); ++index) {
    if (const RowTable* table = live_.parts(index).table)
      views_.add_later_deletes(index, *table, differing[index],
                               record().request.replace.value_or(TimeSpan{}));
  }
  live_.serve_standby(views_.standby(), differing);
  reports = compare_beside(std::move(reports));
  lifecycle_.stage_span(std::move(result.span), std::move(result.partitions), result.landed_ahead);
  lifecycle_.stage(std::move(reports), std::move(hazards), !raised_watermarks_.empty());
}

void SliceRepair::catch_up_standby() {
  for (std::size_t index = 0; index < views_.standby().size(); ++index) {
    PackedRows rows = live_.take_tapped_rows(index);
    if (is_isolated()) stores_.note_held_back(index, rows);
    views_.add_to_standby(index, std::move(rows), live_.kept_from(index, live_.published_until()));
  }
}

SliceRepair::LaterRows SliceRepair::with_views(const std::function<void(Views&)>& work) {
  host_.drain();
  catch_up_standby();
  std::vector<EventTime> horizons;
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index)
    horizons.push_back(live_.horizon(index, live_.watermark()));
  views_.lend();
  LaterRows later{live_.with_copy([&](std::vector<PackedRows> rows) {
    Views views{std::move(rows), {}, horizons};
    for (const PackedRows& saved : views.live_rows)
      views.live.emplace_back(scope_.blank_view(views.live.size())).add_saved(saved);
    work(views);
  })};
  catch_up_standby();
  later.standby = views_.take_back();
  return later;
}

std::vector<KeyComparison> SliceRepair::compare_views(const Views& views,
                                                      std::vector<FeatureReport>& reports) const {
  std::vector<KeyComparison> differences;
  for (std::size_t index = 0; index < std::min(reports.size(), scope_.features.size()); ++index) {
    reports[index] =
        compare_feature(scope_, views.live, views_.standby(), index, views.horizons[scope_.rows_of(index)],
                        reports[index], duplicate_keys_[index], record().request, differences);
  }
  return differences;
}

std::vector<FeatureReport> SliceRepair::compare_beside(std::vector<FeatureReport> reports) {
  std::vector<KeyComparison> differences;
  with_views([&](const Views& views) { differences = compare_views(views, reports); });
  free_beside(std::exchange(differences_, std::move(differences)));
  return reports;
}

std::vector<std::vector<std::string>> SliceRepair::differing_table_rows() {
  std::vector<std::vector<std::string>> rows(scope_.row_sets.size());
  const auto has_table = [](const SliceView& view) { return view.table() != nullptr; };
  if (std::ranges::none_of(views_.standby(), has_table)) return rows;
  with_views([&](const Views& views) {
    for (std::size_t index = 0; index < rows.size(); ++index) {
      if (has_table(views.live[index]))
        rows[index] = views.live[index].table()->differing_rows(*views_.standby()[index].table());
    }
  });
  return rows;
}

SliceRepair::Exchange SliceRepair::prepare_exchange(std::vector<FeatureReport>& reports, bool is_swap) {
  Exchange exchange;
  const EventTime published = live_.published_until();
  const auto records = is_swap && record().request.replace ? views_.last_standby_export() : nullptr;
  std::optional<std::vector<KeyComparison>> differences = std::exchange(differences_, std::nullopt);
  exchange.later = with_views([&](Views& views) {
    differences = compare_views(views, reports);
    for (std::size_t index = 0; index < views.live.size(); ++index)
      exchange.row_sets.emplace_back(scope_, index, views.live[index], views_.standby()[index],
                                     views.horizons[index], published);
    if (records) exchange.landed = LandedExport(scope_, *records);
    exchange.views = views_.prepare_exchange(std::move(views.live), views.live_rows,
                                             is_swap && !host_.topology.options.task);
  });
  differences_ = std::move(differences);
  return exchange;
}

void SliceRepair::exchange_views(Exchange& exchange) {
  exchange.spent = views_.exchange(std::move(exchange.views), exchange.later.live);
  std::vector<std::vector<std::string>> differing;
  for (std::size_t index = 0; index < exchange.row_sets.size(); ++index) {
    RowSetExchange& rows = exchange.row_sets[index];
    rows.add_later(scope_, index, exchange.later.live[index], exchange.later.standby[index]);
    live_.replace(index, exchange.spent[index], rows, live_.published_until());
    differing.push_back(std::move(rows.table_rows));
  }
  live_.set_filter(views_.live_filter());
  live_.serve_standby(views_.standby(), differing);
  for (std::size_t next = 0; differences_ && next < differences_->size(); ++next) {
    KeyComparison& key = (*differences_)[next];
    std::swap(key.live, key.other);
    std::swap(key.live_time, key.other_time);
  }
}

void SliceRepair::finish_exchange(Exchange exchange) {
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
  free_beside(std::move(exchange));
}

void SliceRepair::abandon() {
  live_.serve_standby({}, {});
  std::pair dropped{std::move(replay_), views_.drop_standby()};
  resume_publishing();
  free_beside(std::move(dropped));
}

void SliceRepair::resume_publishing() {
  const bool has_effects = record().request.replace && keeps_replaced_view(lifecycle_.state());
  lifecycle_.begin_store_writes(stores_.has_stores() || has_effects);
  has_handed_windows_ = has_hurried_tables_ = false;
  commit();
  views_.lend();
  stores_.begin(views_.standby());
  catch_up_standby();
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
  catch_up_standby();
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
