#include "runtime/finalize/notifications.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/json_text.hpp"
#include "base/log.hpp"
#include "runtime/finalize/sparse_log.hpp"

namespace tidegate {

Notifications::Reader::Reader(const SourcePlan& source, const FinalizePlan& table, std::size_t partition)
    : records(source, partition),
      least(records.fields().want(table.min_time)),
      greatest(records.fields().want(table.max_time)),
      rows(records.fields().want("rows")),
      operation(records.fields().want("operation")),
      committed(records.fields().want(source.time)) {}

Notifications::Notifications(const SourcePlan& source, const FinalizePlan& table,
                             std::vector<Position> settled)
    : source_(source), table_(table), times_(source.time_rules), settled_(std::move(settled)) {}

EventTime Notifications::time_in(std::string_view json) const {
  const std::string text = json.starts_with('"') ? unquote(json) : std::string(json);
  return times_.read(text).value_or(EventTime::min());
}

EventTime Notifications::plausible_watermark(EventTime watermark, EventTime now) const {
  return table_.rules.plausible_time(std::min(watermark, max_plausible_), now).value_or(EventTime::min());
}

void Notifications::read(std::size_t partition, const Chunk& chunk, ArrivalTime date) {
  Reader& reader = readers_.try_emplace(partition, source_, table_, partition).first->second;
  const FieldReader& fields = reader.records.fields();
  for (const Frame& frame : chunk.frames) {
    if (partition < settled_.size() && frame.position <= settled_[partition]) continue;
    if (!reader.records.open(frame, chunk.bytes)) continue;
    reader.last_arrival = std::max(reader.last_arrival, reader.records.arrival());
    const bool by_arrival = reader.last_arrival.finite();
    Record record;
    if (!reader.records.read(frame, by_arrival ? reader.last_arrival : date, by_arrival, record)) continue;
    const EventTime time = record.stamp.time;
    if (!record.is_watermark) {
      if (table_.rules.strategy == Strategy::watermark)
        max_plausible_ = std::max(max_plausible_, time - source_.out_of_order.value_or(forever));
    } else if (const auto believed = table_.rules.plausible_time(time, time_in(fields[reader.committed]))) {
      max_plausible_ = std::max(max_plausible_, *believed);
    } else if (is_worth_logging(ahead_)) {
      log_warning("`{}`: the heartbeat for {} is more than `max_ahead` after its `{}`, and does not count",
                  table_.name, format_time(time), source_.time);
    }
    const std::string_view rows = scalar_text(fields[reader.rows]);
    const bool adds_rows =
        record.stamp.op == Op::put && rows != "0" && fields[reader.operation] != R"("replace")";
    if (record.is_watermark || !adds_rows) continue;

    TableCommit::Bounds bounds{time_in(fields[reader.least]), time_in(fields[reader.greatest])};
    std::from_chars(rows.data(), rows.data() + rows.size(), bounds.rows);
    TableCommit& commit = commits_.emplace_back(table_.partition);
    commit.id = fmt::format("{}:{}", partition, frame.position.value);
    commit.at = date.finite() ? std::min(time, table_.rules.limit_for({date.nanos})) : time;
    commit.add(std::string(record.slice), bounds);
  }
}

}  // namespace tidegate
