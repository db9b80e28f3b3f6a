#include "runtime/repair/slice_repair.hpp"

#include <fmt/core.h>

#include <functional>

#include "base/log.hpp"
#include "plan/derived_sources.hpp"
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
  host_.drain();
  require_open_feeds();
  std::string description;
  SliceReplay::Job job = plan_job(request, description);
  const Plan& plan = scope().topology.plan;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (plan.sources[source].from && inputs_behind(plan, source).contains(scope().source))
      description += " (the rows of `" + plan.sources[source].name + "` stay as they were decided)";
  }
  lifecycle_.start(request, std::move(description), live_.watermark());
  drop_standby();
  live_.note_published();
  isolate_publisher();
  launch_replay(std::move(job));
  commit();
}

std::vector<KeyComparison> SliceRepair::compare(const std::vector<std::string>& key) {
  lifecycle_.require_allowed(RepairStep::compare);
  host_.drain();
  catch_up_standby();
  return compare_key(live_, views_.standby(), key);
}

void SliceRepair::check(const RepairAllowance& allow) {
  lifecycle_.require_allowed(RepairStep::swap);
  host_.drain();
  catch_up_standby();
  lifecycle_.recheck(compare_features(lifecycle_.report().features), allow);
}

void SliceRepair::swap(const RepairAllowance& allow) {
  check(allow);
  views_.swap(std::bind_front(&SliceRepair::replace_live, this));
  live_.set_filter(views_.live_filter());
  live_.serve_standby(views_.standby());
  if (host_.topology.options.task) {
    lifecycle_.swap({});
  } else {
    raise_watermarks();
    lifecycle_.swap(live_.log_positions());
  }
  resume_publishing();
}

void SliceRepair::raise_watermarks() {
  host_.drain();
  for (const auto& [partition, watermark] : raised_watermarks_) live_.raise_watermark(partition, watermark);
}

void SliceRepair::rollback() {
  lifecycle_.require_allowed(RepairStep::rollback);
  host_.drain();
  require_open_feeds();
  catch_up_standby();
  live_.note_published();
  views_.roll_back(std::bind_front(&SliceRepair::replace_live, this));
  live_.serve_standby(views_.standby());
  live_.set_filter(views_.live_filter());
  lifecycle_.roll_back();
  resume_publishing();
}

void SliceRepair::discard() {
  lifecycle_.require_allowed(RepairStep::discard);
  host_.drain();
  const bool was_isolated = is_isolated();
  lifecycle_.discard();
  if (was_isolated) return abandon();
  drop_standby();
  commit();
}

void SliceRepair::step() {
  const ArrivalTime now = host_.environment.clock.now();
  if (lifecycle_.state() == RepairState::replaying && !replay_) restart_replay();
  if (replay_) {
    replay_->advance();
    if (replay_->done()) finish_replay();
  }
  if (stores_.is_writing() && now >= stores_.next_due()) write_store_batch();
  // Each checkpoint also takes the tapped rows, but a node without state has no checkpoints.
  if (views_.standby().empty() || now < catch_up_due_) return;
  catch_up_due_ = now + std::chrono::seconds{1};
  host_.drain();
  catch_up_standby();
}

ArrivalTime SliceRepair::next_step() const {
  if (lifecycle_.state() == RepairState::replaying && !host_.has_threads)
    return host_.environment.clock.now() + repair_work_interval;
  return stores_.next_due();
}

void SliceRepair::stop(bool for_good) {
  if (for_good && is_isolated()) discard();
  replay_.reset();
  stores_.forget_outage();
  while (for_good && stores_.is_writing() && !stores_.is_unreachable()) write_store_batch();
  if (stores_.is_unreachable())
    log_warning("the repair of `{}` leaves its store unfinished", scope_.plan().name);
}

bool SliceRepair::save(Snapshot& snapshot) {
  catch_up_standby();
  views_.save(snapshot);
  return lifecycle_.take_changed();
}

void SliceRepair::restore(const RepairRecord& record, const SavedState& saved, bool same_features) {
  lifecycle_.restore(record, same_features);
  views_.restore(record, saved, same_features);
  live_.set_filter(views_.live_filter());
  live_.serve_standby(views_.standby());
  if (!views_.standby().empty()) live_.set_tap(true);
  const bool stores_are_behind = isolates(record.report.state) || record.report.writing_store;
  if (stores_are_behind) stores_.mark_all_stale();
  if (is_isolated()) {
    isolate_publisher();
  } else if (stores_are_behind) {
    begin_store_writes();
  }
}

void SliceRepair::require_open_feeds() const {
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    const FeaturePlan& feature = scope_.feature(index);
    if (!feature.publish || publishes_at_once(feature) || published() != EventTime::max()) continue;
    throw RepairRefused(
        fmt::format("`{}` is published to the end of its source, so no correction can follow", feature.name));
  }
}

SliceReplay::Job SliceRepair::plan_job(const RepairRequest& request, std::string& description) const {
  return plan_replay(request, host_, scope_, {record().verified, views_.verified_rows()}, description);
}

void SliceRepair::isolate_publisher() {
  live_.isolate(true);
  live_.hold_watermark_records(true);
}

void SliceRepair::launch_replay(SliceReplay::Job job) {
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index) {
    job.live.push_back(live_.rows(index));
    job.horizons.push_back(live_.kept_from(index, published()));
  }
  job.exports = views_.live_exports();
  job.watermark = published();
  job.date = host_.feeder.date();
  positions_at_start_ = live_.log_positions();
  live_.set_tap(true);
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
  SliceReplay::Result result = std::exchange(replay_, nullptr)->take_result();
  if (result.failure.empty()) {
    stage(std::move(result));
  } else {
    lifecycle_.fail(std::move(result.failure));
  }
  if (!is_isolated()) return abandon();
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
  views_.stage(std::move(result.views), std::move(result.exports));
  catch_up_standby();
  for (std::size_t index = 0; index < views_.standby().size(); ++index) {
    if (const RowTable* table = live_.parts(index).table) views_.add_later_deletes(index, *table);
  }
  live_.serve_standby(views_.standby());
  lifecycle_.stage(compare_features(std::move(reports)), std::move(hazards), !raised_watermarks_.empty());
}

void SliceRepair::catch_up_standby() {
  for (std::size_t index = 0; index < views_.standby().size(); ++index) {
    PackedRows rows = live_.take_tapped_rows(index);
    if (is_isolated()) stores_.note_held_back(index, rows);
    views_.add_to_standby(index, std::move(rows), live_.kept_from(index, published()));
  }
}

std::vector<FeatureReport> SliceRepair::compare_features(std::vector<FeatureReport> replayed) const {
  for (std::size_t index = 0; index < replayed.size(); ++index) {
    replayed[index] = compare_feature(live_, views_.standby(), index, replayed[index], duplicate_keys_[index],
                                      lifecycle_.replays_export());
  }
  return replayed;
}

PackedRows SliceRepair::replace_live(std::size_t index, SliceView with) {
  PackedRows replaced = live_.rows(index);
  live_.replace(index, std::move(with), published());
  return replaced;
}

void SliceRepair::drop_standby() {
  views_.drop_standby();
  live_.serve_standby({});
  live_.set_tap(false);
}

void SliceRepair::abandon() {
  replay_.reset();
  // After a restart the tap may not be open yet, and every key counts as stale anyway.
  for (std::size_t index = 0; !stores_.is_all_stale() && index < scope_.row_sets.size(); ++index)
    stores_.note_held_back(index, live_.take_tapped_rows(index));
  drop_standby();
  resume_publishing();
}

void SliceRepair::resume_publishing() {
  live_.isolate(false);
  begin_store_writes();
  commit();
  host_.feeder.repeat_progress(scope_.source);
}

void SliceRepair::begin_store_writes() {
  stores_.begin(views_.standby());
  lifecycle_.begin_store_writes(stores_.is_writing());
  // A watermark record promises that the writes before it are in the store.
  live_.hold_watermark_records(stores_.is_writing());
}

void SliceRepair::write_store_batch() {
  host_.drain();
  catch_up_standby();
  const StoreSync::Counts counts = stores_.write_batch(views_.standby());
  lifecycle_.count_store_writes(counts.differing, counts.kept);
  if (stores_.is_writing()) return;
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
