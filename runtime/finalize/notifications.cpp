#include "runtime/finalize/notifications.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/json_text.hpp"
#include "base/log.hpp"
#include "runtime/finalize/sparse_log.hpp"

namespace tidegate {

Notifications::Reader::Reader(const SourcePlan& source, const FinalizePlan& table)
    : records(source),
      least(records.projection().want(table.min_time)),
      greatest(records.projection().want(table.max_time)),
      rows(records.projection().want("rows")),
      operation(records.projection().want("operation")),
      committed(records.projection().want(source.time)) {}

Notifications::Notifications(const SourcePlan& source, const FinalizePlan& table,
                             std::vector<Position> settled)
    : source_(source), table_(table), times_(source.time_rules), settled_(std::move(settled)) {}

EventTime Notifications::time_in(const Value& value) const {
  const std::string json = value.json();
  const std::string text = json.starts_with('"') ? unquote(json) : json;
  return times_.read(text).value_or(EventTime::min());
}

EventTime Notifications::plausible_watermark(EventTime watermark, EventTime now) const {
  return table_.rules.plausible_time(std::min(watermark, max_plausible_), now).value_or(EventTime::min());
}

void Notifications::read(std::size_t partition, const Chunk& chunk, ArrivalTime date) {
  Reader& reader = readers_.try_emplace(partition, source_, table_).first->second;
  const SourceBatch batch = reader.records.read(chunk, partition);
  reader.records.for_each_usable(batch, date, [&](std::size_t row) {
    const Position position = batch.records.frames[row].position;
    if (partition < settled_.size() && position <= settled_[partition]) return;
    const auto field = [&](FieldId id) { return batch.records.value(id, row); };
    const SourceBatch::Flags record = batch.flags[row];
    const EventTime time = batch.times[row];
    if (!record.is_watermark) {
      if (table_.rules.strategy == Strategy::watermark)
        max_plausible_ = std::max(max_plausible_, time - source_.out_of_order.value_or(forever));
    } else if (const auto believed = table_.rules.plausible_time(time, time_in(field(reader.committed)))) {
      max_plausible_ = std::max(max_plausible_, *believed);
    } else if (is_worth_logging(ahead_)) {
      log_warning("`{}`: the heartbeat for {} is more than `max_ahead` after its `{}`, and does not count",
                  table_.name, format_time(time), source_.time);
    }
    const std::string rows(scalar_text(field(reader.rows).json()));
    const bool adds_rows = record.op == Op::put && rows != "0" && field(reader.operation).text != "replace";
    if (record.is_watermark || !adds_rows) return;

    TableCommit::Bounds bounds{time_in(field(reader.least)), time_in(field(reader.greatest))};
    std::from_chars(rows.data(), rows.data() + rows.size(), bounds.rows);
    TableCommit& commit = commits_.emplace_back(table_.partition);
    commit.id = fmt::format("{}:{}", partition, position.value);
    commit.at = date.finite() ? std::min(time, table_.rules.limit_for({date.nanos})) : time;
    commit.add(std::string(batch.slice(row)), bounds);
  });
}

}  // namespace tidegate
