#include "actors/answer/answerer.hpp"

#include "actors/answer/slice_extent.hpp"
#include "actors/answer/store_notifications.hpp"

namespace tidegate {

Answerer::Answerer(const Topology& topology, std::size_t feature, FeatureStore& store,
                   const SourceProgress& progress)
    : topology_(topology),
      feature_(topology.plan.features[feature]),
      source_(topology.plan.sources[feature_.source]),
      sliced_(topology.features[feature].sliced),
      shape_(topology.features[feature].shape),
      store_(store),
      progress_(progress) {}

bool Answerer::was_ingested(const NeedQuery& query) {
  return store_.was_notified(name_.assign(query.key).append(query.match),
                             query.time - need(query).plan->tolerance, read_time(query));
}

std::optional<Wait> Answerer::met(const NeedQuery& query, EventTime watermark) {
  const Need& wanted = need(query);
  if (wanted.until == Until::none) return Wait::none;
  if (wanted.until == Until::caught_up) {
    return progress_.read_through() >= query.read_at ? std::optional(Wait::caught_up) : std::nullopt;
  }
  if (wanted.awaits_notification() && was_ingested(query)) return Wait::ingested;
  if (progress_.ended()) return Wait::complete;
  if (wanted.until == Until::ingested) return std::nullopt;
  const EventTime last = last_time(query);
  // The slice's partitions have ended. Whether the read is past the end of the data, the others have yet to
  // tell.
  if (watermark == EventTime::max() && !source_.complete_until.finite() && is_past_the_data(query))
    return std::nullopt;
  if (watermark > last) return Wait::complete;
  // A partition is known to be idle for this trigger only once it has been looked at since.
  if (source_.idle_after != forever && progress_.read_through() >= query.read_at &&
      progress_.active_watermark(slice(query)) > last) {
    return Wait::idle;
  }
  return std::nullopt;
}

bool Answerer::is_lagging(const NeedQuery& query, EventTime watermark) const {
  const auto& max_lag = need(query).max_lag;
  return max_lag && watermark < read_time(query) - *max_lag;
}

View Answerer::complete_view(const NeedQuery& query) const {
  View view = view_at(feature_, read_time(query));
  // A closed window never changes.
  if (feature_.tumble || !need(query).own_stream) return view;
  view.own_partition = query.partition;
  view.own_position = query.own_position;
  return view;
}

/// A label that has not matured must not look final. A short shift only allows for a slow feed.
bool Answerer::is_past_the_data(const NeedQuery& query) const {
  constexpr Duration short_shift = std::chrono::hours{1};
  return need(query).plan->shift > short_shift &&
         read_time(query) >
             (source_.complete_until.finite() ? source_.complete_until : progress_.extent().greatest);
}

bool Answerer::may_have_lost_records(const NeedQuery& query, const View& view,
                                     const ReadResult& result) const {
  // A store still has the values whose notifications are gone.
  if (need(query).reads_store) return false;
  const LogExtent extent = slice_extent(source_, progress_, slice(query));
  // No record before this time could change the answer.
  EventTime start = view.first;
  // A window starts just before its first row.
  if (feature_.window && start == read_time(query) - *feature_.window + Duration{1})
    start = start - Duration{1};
  if (feature_.aggregates.empty()) start = std::max({start, result.newest, result.last_change});
  if (start < extent.complete_from) return true;

  if (view.last < extent.compacted_from) return false;
  if (shape_ == HistoryShape::window) return view.first <= extent.compacted_until;
  // Compaction keeps each row's last version, so a row that is found by its own key is right.
  return view.last < extent.compacted_until && !result.last_change.finite();
}

Answer Answerer::answer(const NeedQuery& query, Wait wait, EventTime watermark, Bytes& bytes) {
  const Need& wanted = need(query);
  Answer answer{.id = query.id, .watermark = watermark, .status = Status::stale, .wait = wait};
  if (wait == Wait::lagging || (wait == Wait::timeout && wanted.plan->default_on_timeout)) return answer;
  const EventTime at = read_time(query);
  if (at < store_.dropped_before()) {
    answer.status = Status::expired;
    return answer;
  }

  View view = complete_view(query);
  // A closed window never changes, whatever ended the wait.
  if (wait != Wait::complete && !feature_.tumble) view.visible_by = EventTime::max();
  read(query, view, answer, bytes);
  return answer;
}

void Answerer::read(const NeedQuery& query, const View& view, Answer& answer, Bytes& bytes) {
  const Need& wanted = need(query);
  const EventTime at = read_time(query);
  const std::size_t begin = bytes.size();
  ReadResult result = store_.history().look_up(query.hash, query.key, view, bytes);
  if (bytes[bytes.since(begin)].ends_with(partial_mark)) {
    result.partial = true;
    bytes.truncate(bytes.size() - partial_mark.size());
    bytes.append('}');
  }
  answer.as_of = feature_.tumble ? window_start(at, *feature_.tumble) : result.newest;
  const bool has_known_end = source_.complete_until.finite() || progress_.ended();
  const bool has_values = !feature_.aggregates.empty() || result.newest.finite();
  if (has_values && wanted.plan->max_age && answer.as_of < at - *wanted.plan->max_age) {
    answer.status = Status::stale;
    bytes.truncate(begin);
  } else if (result.partial || (has_known_end && is_past_the_data(query)) ||
             may_have_lost_records(query, view, result)) {
    answer.status = Status::partial;
  } else {
    answer.status = has_values ? Status::found : Status::missing;
  }
  answer.values = bytes.since(begin);
  if (wanted.reads_store) {
    answer.as_of = time_in_store(answer.as_of, feature_, topology_.features[wanted.plan->feature].shape,
                                 store_.history(), query.hash, query.key);
  } else if (answer.status == Status::found && lacks_stored_values(feature_, bytes[answer.values])) {
    answer.status = Status::partial;
  }
}

}  // namespace tidegate
