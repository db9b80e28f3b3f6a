#include "runtime/finalize/line_times.hpp"

#include <algorithm>
#include <charconv>

#include "base/display_text.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "base/log.hpp"
#include "messages/outputs.hpp"
#include "plan/computed_fields.hpp"
#include "plan/tumble.hpp"
#include "runtime/finalize/sparse_log.hpp"

namespace tidegate {

std::string slice_behind(const Plan& plan, std::size_t output, std::size_t source, std::string_view slice) {
  const auto is_other = [&](const TriggerPlan& trigger) { return trigger.source != source; };
  if (output >= output::first_feature || std::ranges::none_of(plan.triggers, is_other))
    return std::string(slice);
  std::string name = key_text_of(plan.sources[source].name);
  return slice.empty() ? name : name.append("/").append(slice);
}

LineTimes::LineTimes(const Plan& plan, const FinalizePlan& table, std::size_t output)
    : plan_(plan),
      table_(table),
      output_(output),
      trigger_(fields_.want("trigger")),
      column_(fields_.want(table.column)),
      tumble_(tumble_of(plan, output)) {
  if (output >= output::first_feature) {
    origins_.push_back({"", sources_behind(plan, output).front(), own_times_, {fields_.want("slice")}});
    return;
  }
  origins_.reserve(plan.triggers.size());
  for (const TriggerPlan& trigger : plan.triggers) {
    const SourcePlan& source = plan.sources[trigger.source];
    Origin origin{json_string(trigger.name),
                  trigger.source,
                  TimeReader(source.time_rules),
                  {},
                  expression_of(source, source.slice)};
    if (origin.computed_slice) {
      for (const Reference& reference : origin.computed_slice->references())
        origin.slice.push_back(fields_.want("event." + reference.name));
    } else {
      origin.slice = {fields_.want(source.slice.empty() ? "" : "event." + source.slice)};
    }
    origins_.push_back(std::move(origin));
  }
}

LineTimes::Place LineTimes::read(std::string_view line) {
  // Only texts come before a line's own time, and their quotes are escaped.
  constexpr std::string_view label = R"(,"time":")";
  const std::size_t found = line.find(label);
  if (found == std::string_view::npos) return {};
  const std::string_view rest = line.substr(found + label.size());
  const auto written = own_times_.read(rest.substr(0, rest.find('"')));
  if (!written) return {};
  Place place = place_at(*written);
  if (fields_.read(line) != nullptr) return place;
  const auto origin = std::ranges::find(origins_, fields_[trigger_], &Origin::name);
  if (origin == origins_.end()) return place;
  set_origin(place, *origin, read_slice(*origin, *written));
  const auto parse = [&](FieldId field, auto& number) {
    const std::string_view text = fields_[field];
    if (text.empty() || std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{})
      place.source.reset();
  };
  parse(partition_, place.partition);
  parse(position_, place.position.value);
  if (!table_.column.empty()) file_by_column(place, *origin);
  return place;
}

std::string LineTimes::read_slice(const Origin& origin, EventTime time) const {
  if (!origin.computed_slice)
    return fields_[origin.slice.front()].empty() ? "" : key_text(fields_[origin.slice.front()]);
  ColumnBatch values(origin.slice.size(), 1);
  std::vector<ExpressionInput> inputs;
  for (const Reference& reference : origin.computed_slice->references()) {
    const std::size_t column = inputs.size();
    values.set(column, 0,
               reference.kind == Reference::Kind::time ? Value::of_integer(time.nanos)
                                                       : Value::of_json(fields_[origin.slice[column]]));
    inputs.push_back({&values.columns[column], &values.bytes});
  }
  const ExpressionResult slice = origin.computed_slice->evaluate(inputs, 1);
  const Value value = slice.values.value(0, slice.bytes);
  return value.is_null() ? "" : key_text(value.json());
}

LineTimes::Place LineTimes::place_of(const OutputBatch& records, std::size_t record) {
  const OutputBatch::Label& label = records.label(record);
  if (label.kind == OutputBatch::Kind::watermark) return {};
  Place place = place_at(label.time);
  const Origin& origin = origins_[label.trigger];
  set_origin(place, origin, records.text(label.slice));
  place.partition = label.partition;
  place.position = label.position;
  // `column` is a path in the decision as it is written, so only its line can tell.
  if (!table_.column.empty() && fields_.read(records.line(record)) == nullptr) file_by_column(place, origin);
  return place;
}

LineTimes::Place LineTimes::place_at(EventTime written) const {
  const EventTime start = tumble_ != nullptr ? start_of_window_until(*tumble_, written) : written;
  const EventTime own_time = std::clamp(start, partitioned_times.from, partitioned_times.to);
  return {own_time, own_time};
}

void LineTimes::set_origin(Place& place, const Origin& origin, std::string_view slice) const {
  if (output_ < output::first_feature) place.source = origin.source;
  if (table_.rules.strategy == Strategy::statistics)
    place.slice = slice_behind(plan_, output_, origin.source, slice);
}

void LineTimes::file_by_column(Place& place, const Origin& origin) {
  const std::string_view text = scalar_text(fields_[column_]);
  auto time = origin.times.read(text);
  if (!time && text.find('\\') != std::string_view::npos) time = origin.times.read(unquote(fields_[column_]));
  if (!time && !is_json_number(text)) time = own_times_.read(text);
  if (time && partitioned_times.contains(*time)) {
    place.time = *time;
  } else if (is_worth_logging(without_column_)) {
    log_warning("`{}`: the decision of {} has no valid time in `{}`, so it goes by its own ({} so far)",
                table_.name, format_time(place.time), table_.column, without_column_);
  }
}

std::uint64_t LineTimes::identity(std::string_view line) {
  if (output_ >= output::first_feature || whole_fields_.read(line) != nullptr) return hash_text(line);
  // The partition is left out, since a run without state may number a source's files in another way.
  std::string parts;
  for (const FieldId field : identifying_) parts.append(whole_fields_[field]).push_back('\n');
  return hash_text(parts);
}

bool LineTimes::is_among(const Place& place, const WrittenPositions& written) const {
  return place.source && written.includes(plan_.sources[*place.source].name, place.partition, place.position);
}

}  // namespace tidegate
