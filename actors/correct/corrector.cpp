#include "actors/correct/corrector.hpp"

#include <algorithm>

#include "actors/correct/correction_line.hpp"
#include "storage/history/lazy_indexes.hpp"

namespace tidegate {

Corrector::Corrector(const Topology& topology, std::size_t feature, std::size_t shard, RowStore& store,
                     const SourceProgress& progress)
    : topology_(topology),
      row_set_(topology.row_set_of(feature)),
      feature_(topology.plan.features[feature]),
      store_(store),
      progress_(progress),
      rules_(topology, feature, store, progress),
      kept_(topology, feature, shard),
      late_(topology.features[feature].sliced) {}

NeedQuery Corrector::question_of(const KeptAnswer& answer) const {
  return {.id = {.need = answer.need},
          .hash = hash_text(answer.key),
          .time = answer.time,
          .key = answer.key,
          .partition = static_cast<std::uint32_t>(answer.partition),
          .own_position = answer.position};
}

bool Corrector::sees_all(const KeptAnswer& answer) const {
  return answer.wait != Wait::complete && !feature_.tumble;
}

bool Corrector::comes_in_time(const KeptAnswer& answer, EventTime visible) const {
  const Need& need = topology_.needs[answer.need];
  const Duration expire_after = topology_.plan.triggers[need.trigger].expire_after;
  return visible <= answer.time + std::max(need.plan->shift, Duration{0}) + expire_after &&
         (topology_.options.backfill || now_ <= answer.released_at + expire_after);
}

bool Corrector::is_done(const KeptAnswer& answer) const {
  const NeedQuery query = question_of(answer);
  if (answer.is_ahead) return !comes_in_time(answer, EventTime::min());
  if (!progress_.ended()) return !comes_in_time(answer, progress_.watermark(rules_.slice(query)));
  // With state, a later run may find that the source has grown.
  return !topology_.options.durable || rules_.read_time(query) < horizon_;
}

AnswerValue Corrector::read(const KeptAnswer& answer) {
  const NeedQuery query = question_of(answer);
  View view = rules_.complete_view(query);
  if (sees_all(answer)) view.visible_by = EventTime::max();
  view.late_through = answer.late_through;
  store_.history().finish_adding();
  return rules_.read(query, view);
}

bool Corrector::look_again(KeptAnswer& answer) {
  AnswerValue now = read(answer);
  if (now == (answer.ignored ? *answer.ignored : answer.value)) return false;
  if (now != answer.value) write_correction(topology_, answer, now, corrections_);
  answer.value = std::move(now);
  answer.ignored.reset();
  return true;
}

bool Corrector::take_in(KeptAnswer& answer, const Stamp& late) {
  if (answer.is_ahead || sees_all(answer) || !comes_in_time(answer, late.visible)) return false;
  View view = rules_.complete_view(question_of(answer));
  view.late_through = answer.late_through;
  if (late.time > view.last || view.sees(late)) return false;
  if (answer.late_through.size() <= late.partition) answer.late_through.resize(late.partition + 1);
  answer.late_through[late.partition] = late.position;
  look_again(answer);
  return true;
}

void Corrector::catch_up(KeptAnswer& answer) {
  // Records may have come while its trigger waited for another need.
  if (answer.wait != Wait::complete) look_again(answer);
  if (sees_all(answer)) return;
  late_.for_each(answer.key, rules_.last_time(question_of(answer)),
                 [&](const Stamp& late) { take_in(answer, late); });
}

bool Corrector::wake_if_level(KeptAnswer& answer) {
  if (!answer.is_ahead) return false;
  const NeedQuery query = question_of(answer);
  // A line does not say how far its source had been read. At the latest, that was the end found at start-up.
  const bool has_read_backlog = !topology_.options.recorded && progress_.read_through() > ArrivalTime::min();
  const bool is_level = answer.wait == Wait::complete
                            ? progress_.watermark(rules_.slice(query)) > rules_.last_time(query)
                            : progress_.ended() || has_read_backlog || read(answer) == answer.value;
  if (!is_level) return false;
  answer.is_ahead = false;
  catch_up(answer);
  return true;
}

void Corrector::add(KeptAnswer answer) {
  answer.released_at = now_;
  const bool ignored_rows =
      answer.wait == Wait::lagging ||
      (answer.wait == Wait::timeout && topology_.needs[answer.need].plan->default_on_timeout);
  if (ignored_rows) {
    answer.ignored = read(answer);
    answer.is_ahead = false;
  }
  if (answer.is_ahead) {
    keys_ahead_.insert(answer.key);
    if (answer.wait != Wait::complete && read(answer) == answer.value) answer.is_ahead = false;
  } else {
    catch_up(answer);
  }
  kept_.add(std::move(answer));
}

void Corrector::keep(ReleasedAnswers released) {
  for (ReleasedAnswer& answer : released.answers) add({std::move(answer)});
  sweep_if_due();
}

AffectedReads Corrector::affected_by(std::string_view key, const Stamp& stamp) {
  const EventTime last = last_counted(feature_, stamp.time);
  // Every read of a closed window is at its end.
  if (feature_.tumble) return {std::max(stamp.time, last), last};
  if (stamp.op == Op::truncate || !feature_.aggregates.empty()) return {stamp.time, last};
  History& history = store_.history();
  history.finish_adding();
  return {stamp.time, std::min(last, history.superseded_at(hash_text(key), key, stamp.time))};
}

template <class Update>
void Corrector::update_affected(std::string_view key, const Stamp& stamp, AffectedReads reads,
                                Update update) {
  const auto is_past = [&](const KeptAnswer& answer) {
    return rules_.last_time({.id = {.need = answer.need}, .time = answer.time}) > reads.last;
  };
  if (stamp.op != Op::truncate) return kept_.update(key, reads.first, is_past, update);
  for (const std::string& each : kept_.keys()) kept_.update(each, reads.first, is_past, update);
}

void Corrector::take_late(std::string_view key, const Stamp& stamp) {
  AffectedReads reads = affected_by(key, stamp);
  reads.last = std::min(reads.last, stamp.visible - Duration{1});
  if (reads.empty()) return;
  late_.add(key, stamp, reads);
  update_affected(key, stamp, reads, [&](KeptAnswer& answer) { return take_in(answer, stamp); });
}

void Corrector::note(const RowView& row, std::size_t partition) {
  // A table stage follows a row with the versions that rival it, which were all read earlier.
  if (!record_.empty() && row.stamp.partition == partition &&
      row.stamp.position > record_.front().stamp.position) {
    finish_record();
  }
  record_.push_back(row);
}

void Corrector::finish_record() {
  // Rivals first, so that the row is never seen without them.
  for (auto row = record_.rbegin(); row != record_.rend(); ++row) {
    const Stamp& stamp = row->stamp;
    const auto update = [&](KeptAnswer& answer) {
      if (answer.is_ahead) return answer.wait != Wait::complete && wake_if_level(answer);
      // The rows of a source that is made from a trigger can come behind late ones that follow them in the
      // log.
      const bool is_overtaken = topology_.plan.sources[feature_.source].from &&
                                stamp.partition < answer.late_through.size() &&
                                stamp.position <= answer.late_through[stamp.partition];
      const bool is_seen =
          sees_all(answer) || is_overtaken || stamp.visible <= rules_.last_time(question_of(answer));
      return is_seen && comes_in_time(answer, record_.front().stamp.visible) && look_again(answer);
    };
    if (stamp.op == Op::truncate || kept_.newest(row->key) >= stamp.time)
      update_affected(row->key, stamp, affected_by(row->key, stamp), update);
    if (stamp.visible == stamp.time) continue;
    if (topology_.options.backfill) {
      late_.defer(row->key, stamp);
    } else {
      take_late(row->key, stamp);
    }
  }
  record_.clear();
}

void Corrector::finish_batch(EventTime horizon) {
  horizon_ = horizon;
  finish_record();
  late_.take_due(
      [&](std::string_view slice) {
        return topology_.options.backfill ? progress_.watermark(slice) : EventTime::max();
      },
      [&](std::string_view key, const Stamp& stamp) { take_late(key, stamp); });
  std::erase_if(keys_ahead_, [&](const std::string& key) {
    bool is_level = true;
    const auto none_is_past = [](const KeptAnswer& /*answer*/) { return false; };
    kept_.update(key, EventTime::min(), none_is_past, [&](KeptAnswer& answer) {
      const bool woke = wake_if_level(answer);
      is_level &= !answer.is_ahead;
      return woke;
    });
    return is_level;
  });
  sweep_if_due();
}

void Corrector::sweep_if_due() {
  if (kept_.size() + late_.size() < sweep_at_) return;
  kept_.erase_if([&](const KeptAnswer& answer) { return is_done(answer); });
  late_.forget(
      [&](std::string_view key) { return view_at(feature_, std::min(horizon_, kept_.oldest(key))).last; });
  // What has been added by then pays for the next pass.
  constexpr std::size_t slack = 4;
  sweep_at_ = (kept_.size() + late_.size()) * 3 / 2 + slack;
}

void Corrector::restore(const SavedState& saved, ReleasedAnswers unsaved) {
  std::vector<KeptAnswer> answers = kept_.restore(saved);
  ArrivalTime newest;
  for (const KeptAnswer& answer : answers) newest = std::max(newest, answer.released_at);
  for (KeptAnswer& answer : answers) {
    // Time for which tidegate was down does not count.
    if (!topology_.options.recorded) answer.released_at = now_ - (newest - answer.released_at);
    if (answer.is_ahead) keys_ahead_.insert(answer.key);
    kept_.add(std::move(answer));
  }
  store_.history().save([&](const RowView& row) {
    if (row.stamp.visible > row.stamp.time) late_.defer(row.key, row.stamp);
  });
  // A feature that is being rebuilt no longer has what those answers rested on.
  bool has_history = false;
  saved.read(stream::name(stream::progress, 0, row_set_.name), [&](std::string_view) { has_history = true; });
  if (!has_history) return;
  for (ReleasedAnswer& released : unsaved.answers) {
    KeptAnswer answer{std::move(released)};
    answer.is_ahead = true;
    add(std::move(answer));
  }
}

}  // namespace tidegate
