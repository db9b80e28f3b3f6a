#include "actors/answer/answerer.hpp"

#include "actors/answer/slice_extent.hpp"
#include "actors/answer/store_notifications.hpp"
#include "plan/derived_sources.hpp"
#include "plan/history_groups.hpp"

namespace tidegate {

/// A shift up to this long only allows for a slow feed.
constexpr Duration short_shift = std::chrono::hours{1};

namespace {

bool reads_own_source(const Need& need) {
  return need.own_stream || need.own_stream_via_trigger || need.plan->upto != Upto::instant;
}

}  // namespace

Answerer::Answerer(const Topology& topology, std::size_t feature, RowStore& store,
                   const SourceProgress& progress)
    : topology_(topology),
      number_(feature),
      feature_(topology.plan.features[feature]),
      source_(topology.plan.sources[feature_.source]),
      sliced_(topology.features[feature].sliced),
      shape_(topology.features[feature].shape),
      has_rows_chosen_by_answers_(has_rows_chosen_by_answers(topology.plan, feature_)),
      store_(store),
      progress_(progress) {
  const std::vector<RowColumn>& all = store.row_set().columns;
  for (const RowColumn& column : columns_of(topology.plan, feature_))
    columns_.push_back(static_cast<std::size_t>(std::ranges::find(all, column) - all.begin()));
}

bool Answerer::was_ingested(const NeedQuery& query) {
  return store_.was_notified(name_.assign(query.key).append(query.match),
                             query.time - need(query).plan->tolerance, read_time(query));
}

bool Answerer::awaits_late_rows(const NeedQuery& query) const {
  if (!need(query).own_stream_via_trigger || feature_.tumble || query.own_position == Position{})
    return false;
  const std::vector<Progress>& known = progress_.partitions();
  return query.partition >= known.size() || known[query.partition].position < query.own_position;
}

ArrivalTime Answerer::decided_through(std::size_t partition) const {
  if (partition >= progress_.partitions().size()) return ArrivalTime::min();
  const ReaderState& reader = progress_.partitions()[partition].reader;
  return reader.ended ? ArrivalTime::max() : reader.read_through;
}

/// A trigger comes after the rows before it in its own log, however little it is willing to wait.
bool Answerer::has_own_rows(const NeedQuery& query, EventTime watermark) const {
  if (need(query).until == Until::complete) return !awaits_late_rows(query);
  return decided_through(query.partition) >= query.read_at ||
         (watermark > last_time(query) && !awaits_late_rows(query));
}

bool Answerer::may_count_weak_rows(EventTime at) const {
  const EventTime newest = progress_.weak_rows().newest;
  return newest != EventTime::min() && newest >= view_at(feature_, at).first;
}

bool Answerer::may_count_unmet_rows(EventTime at) const {
  const EventTime newest = progress_.weak_rows().newest_unmet;
  return newest != EventTime::min() && newest >= view_at(feature_, at).first;
}

std::optional<Wait> Answerer::met(const NeedQuery& query, EventTime watermark) {
  const Need& wanted = need(query);
  if (wanted.own_stream_via_trigger && !has_own_rows(query, watermark)) return std::nullopt;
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

View Answerer::complete_view(const NeedQuery& query, EventTime at) const {
  View view = view_at(feature_, at);
  // A closed window never changes.
  if (feature_.tumble || !reads_own_source(need(query))) return view;
  view.own_partition = query.partition;
  view.own_position = query.own_position;
  view.upto = need(query).plan->upto;
  return view;
}

/// With `upto`, the rows of the read time itself have to be as they came.
bool Answerer::is_dropped(const Need& need, EventTime at) const {
  return at - Duration{need.plan->upto == Upto::instant ? 0 : 1} < store_.dropped_before();
}

bool Answerer::reaches_into_gap(EventTime first) const {
  return first < store_.gaps().whole_from(columns_);
}

bool Answerer::is_log_whole() const {
  const LogExtent& extent = progress_.extent();
  return extent.complete_from <= source_.history.until && extent.compacted_from == EventTime::max() &&
         !source_.complete_from.finite();
}

/// A label that has not matured must not look final.
bool Answerer::is_past_the_data(const NeedQuery& query) const {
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
  if (view.last < source_.history.until) return start < source_.complete_from;
  if (start < extent.complete_from) return true;

  if (view.last < extent.compacted_from) return false;
  if (shape_ == HistoryShape::window) return view.first <= extent.compacted_until;
  // Compaction keeps each row's last version, so a row that is found by its own key is right.
  return view.last < extent.compacted_until && !result.last_change.finite();
}

void Answerer::answer(const NeedQuery& query, Wait wait, EventTime watermark, AnswerColumns& out,
                      std::size_t row) {
  AnswerOutcome& outcome = out.outcomes[row] = {.status = Status::stale, .wait = wait};
  out.as_of[row] = EventTime::min();
  // An answer takes the weakest wait of those that it rests on.
  if (wait < Wait::timeout && may_count_weak_rows(read_time(query)))
    outcome.wait = std::max(wait, progress_.weak_rows().wait);
  if (outcome.shows_watermark()) out.set_watermark(row, watermark);
  if (wait == Wait::lagging || (wait == Wait::timeout && need(query).plan->default_on_timeout)) return;
  const EventTime at = read_time(query);
  if (is_dropped(need(query), at)) {
    outcome.status = Status::expired;
    return;
  }
  View view = complete_view(query, at);
  // A closed window never changes, whatever ended the wait.
  if (wait != Wait::complete && !feature_.tumble) view.visible_by = EventTime::max();
  if (trial_row_ && !feature_.tumble && reads_own_source(need(query)))
    view = {view.first, view.last, EventTime::max()};
  read(query, at, view, out, row);
  // The row of a trigger that timed out is in doubt. If its answers choose its key, it may also be missing
  // here.
  if (!may_count_unmet_rows(at) || (outcome.status != Status::partial && !has_rows_chosen_by_answers_))
    return;
  if (outcome.status == Status::found || outcome.status == Status::missing) outcome.status = Status::partial;
  outcome.wait = Wait::timeout;
  out.set_watermark(row, watermark);
}

bool Answerer::is_plain(const Need& need, EventTime earliest) const {
  return !feature_.tumble && !feature_.store && !need.plan->max_age && need.plan->shift <= short_shift &&
         !is_dropped(need, earliest) && is_log_whole() &&
         !reaches_into_gap(view_at(feature_, earliest).first) && !may_count_weak_rows(earliest) &&
         !may_count_unmet_rows(earliest);
}

std::size_t Answerer::answer_all(const Need& need, const AskBatch& asks, SelectionView rows,
                                 AnswerColumns& out, std::size_t max_bytes) {
  Buffer<bool> partial(rows.size());
  const std::size_t count = store_.history().read_all(
      number_, {asks, rows, need.plan->shift, reach_of(feature_),
                reads_own_source(need) ? std::span(asks.own_positions) : std::span<const Position>(),
                out.values, max_bytes, out.as_of.data(), partial.data(), need.plan->upto});
  const bool always_has_values = !feature_.aggregates.empty();
  for (std::size_t row = 0; row < count; ++row) {
    const bool has_values = always_has_values || out.as_of[row].finite();
    const Status clean = has_values ? Status::found : Status::missing;
    out.outcomes[row] = {partial[row] ? Status::partial : clean, Wait::complete, has_values};
  }
  return count;
}

AnswerColumns& Answerer::single() {
  if (single_.outcomes.empty()) single_ = {topology_.features[number_].width(), 1};
  single_.outcomes[0] = {};
  single_.values.bytes.clear();
  return single_;
}

Answer Answerer::answer(const NeedQuery& query, Wait wait, EventTime watermark, Bytes& bytes) {
  answer(query, wait, watermark, single(), 0);
  Answer alone = single_.answer(0, bytes);
  alone.id = query.id;
  alone.watermark = watermark;
  return alone;
}

Answer Answerer::answer_trial(const NeedQuery& query, Wait wait, const RowView* own, Bytes& bytes) {
  trial_row_ = need(query).plan->upto == Upto::previous ? nullptr : own;
  const Answer found = answer(query, wait, progress_.watermark(slice(query)), bytes);
  trial_row_.reset();
  return found;
}

AnswerValue Answerer::read(const NeedQuery& query, const View& view) {
  read(query, read_time(query), view, single(), 0);
  Bytes json;
  if (single_.outcomes[0].has_values)
    append_values_json(json, topology_.features[number_], single_.values, 0);
  return {single_.outcomes[0].status, single_.as_of[0], std::string(json.view())};
}

void Answerer::read(const NeedQuery& query, EventTime at, const View& view, AnswerColumns& out,
                    std::size_t row) {
  const Need& wanted = need(query);
  const RowView* const own = trial_row_.value_or(nullptr);
  const ReadResult result =
      own != nullptr ? store_.history().read_with(number_, *own, view, {out.values, row})
                     : store_.history().read(number_, query.hash, query.key, view, {out.values, row});
  AnswerOutcome& outcome = out.outcomes[row];
  EventTime& as_of = out.as_of[row] = feature_.tumble ? tumbling_window(feature_, at).start : result.newest;
  outcome.has_values = !feature_.aggregates.empty() || result.newest.finite();
  const auto has_known_end = [&] { return source_.complete_until.finite() || progress_.ended(); };
  if (wanted.plan->max_age && outcome.has_values && as_of < at - *wanted.plan->max_age) {
    outcome.status = Status::stale;
    outcome.has_values = false;
  } else if (result.partial || (is_past_the_data(query) && has_known_end()) ||
             (!is_log_whole() && may_have_lost_records(query, view, result)) ||
             reaches_into_gap(feature_.aggregates.empty()
                                  ? std::max({view.first, result.newest, result.last_change})
                                  : view.first)) {
    outcome.status = Status::partial;
  } else {
    outcome.status = outcome.has_values ? Status::found : Status::missing;
  }
  if (!feature_.store) return;
  if (wanted.reads_store) {
    as_of = time_in_store(as_of, number_, topology_, store_.history(), query.hash, query.key);
  } else if (outcome.status == Status::found && lacks_stored_values(feature_, out.values.value(0, row))) {
    outcome.status = Status::partial;
  }
}

}  // namespace tidegate
