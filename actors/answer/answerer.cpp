#include "actors/answer/answerer.hpp"

namespace tidegate {

Answerer::Answerer(const Topology& topology, std::size_t feature, FeatureStore& store,
                   const SourceProgress& progress)
    : topology_(topology),
      feature_(topology.plan.features[feature]),
      source_(topology.plan.sources[feature_.source]),
      sliced_(topology.features[feature].sliced),
      store_(store),
      progress_(progress) {}

bool Answerer::was_ingested(const Question& question) {
  return store_.was_notified(name_.assign(question.key).append(question.match),
                             question.time - need(question).plan->tolerance, read_time(question));
}

std::optional<Wait> Answerer::met(const Question& question, EventTime watermark) {
  const Need& wanted = need(question);
  if (wanted.until == Until::none) return Wait::none;
  if (wanted.until == Until::caught_up) {
    return progress_.read_through() >= question.read_at ? std::optional(Wait::caught_up) : std::nullopt;
  }
  if (wanted.awaits_notification() && was_ingested(question)) return Wait::ingested;
  if (progress_.ended()) return Wait::complete;
  if (wanted.until == Until::ingested) return std::nullopt;
  const EventTime last = last_time(question);
  if (watermark > last) return Wait::complete;
  // A partition is known to be idle for this trigger only once it has been looked at since.
  if (source_.idle_after != forever && progress_.read_through() >= question.read_at &&
      progress_.active_watermark(slice(question)) > last) {
    return Wait::idle;
  }
  return std::nullopt;
}

bool Answerer::is_lagging(const Question& question, EventTime watermark) const {
  const auto& max_lag = need(question).max_lag;
  return max_lag && watermark < read_time(question) - *max_lag;
}

Status Answerer::status_of_aggregate(EventTime read_time) const {
  EventTime start = EventTime::max();
  if (feature_.window) start = read_time - *feature_.window;
  if (feature_.tumble) start = window_start(read_time, *feature_.tumble) - *feature_.tumble;
  return start < source_.complete_from ? Status::partial : Status::found;
}

Answer Answerer::answer(const Question& question, Wait wait, EventTime watermark, Bytes& bytes) {
  const Need& wanted = need(question);
  Answer answer{.id = question.id, .watermark = watermark, .status = Status::stale, .wait = wait};
  if (wait == Wait::lagging || (wait == Wait::timeout && wanted.plan->default_on_timeout)) return answer;
  const EventTime at = read_time(question);
  if (at < store_.dropped_before()) {
    answer.status = Status::expired;
    return answer;
  }

  View view = view_at(feature_, at);
  // A closed window never changes, whatever ended the wait.
  if (wait != Wait::complete && !feature_.tumble) view.visible_by = EventTime::max();
  read(question, view, answer, bytes);
  return answer;
}

void Answerer::read(const Question& question, const View& view, Answer& answer, Bytes& bytes) {
  const Need& wanted = need(question);
  const EventTime at = read_time(question);
  const std::size_t begin = bytes.size();
  answer.as_of = store_.history().read(question.hash, question.key, view, bytes);
  if (!feature_.aggregates.empty()) {
    answer.status = status_of_aggregate(at);
    if (feature_.tumble) answer.as_of = window_start(at, *feature_.tumble);
  } else if (!answer.as_of.finite()) {
    answer.status = Status::missing;
  } else if (wanted.plan->max_age && answer.as_of < at - *wanted.plan->max_age) {
    answer.status = Status::stale;
    bytes.truncate(begin);
  } else {
    answer.status = Status::found;
  }
  answer.values = bytes.since(begin);
}

}  // namespace tidegate
