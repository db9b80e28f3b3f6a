#include "runtime/finalize/line_times.hpp"

#include <algorithm>

#include "messages/json_text.hpp"
#include "messages/log.hpp"
#include "messages/outputs.hpp"
#include "messages/wording.hpp"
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
      needs_fields_(!table.column.empty() || table.rules.strategy == Strategy::statistics) {
  if (output >= output::first_feature) {
    origins_.push_back({"", sources_behind(plan, output).front(), own_times_, fields_.want("slice")});
    return;
  }
  origins_.reserve(plan.triggers.size());
  for (const TriggerPlan& trigger : plan.triggers) {
    const SourcePlan& source = plan.sources[trigger.source];
    origins_.push_back({json_string(trigger.name), trigger.source, TimeReader(source.time_rules),
                        fields_.want(source.slice.empty() ? "" : "event." + source.slice)});
  }
}

LineTimes::Place LineTimes::read(std::string_view line) {
  // Only texts come before a line's own time, and their quotes are escaped.
  constexpr std::string_view label = R"(,"time":")";
  const std::size_t found = line.find(label);
  if (found == std::string_view::npos) return {};
  const std::string_view rest = line.substr(found + label.size());
  Place place{own_times_.read(rest.substr(0, rest.find('"'))).value_or(EventTime::min())};
  if (!needs_fields_ || fields_.read(line) != nullptr) return place;

  const auto origin = std::ranges::find(origins_, fields_[trigger_], &Origin::name);
  if (origin == origins_.end()) return place;
  if (table_.rules.strategy == Strategy::statistics) {
    const std::string_view slice = fields_[origin->slice];
    place.slice = slice_behind(plan_, output_, origin->source, slice.empty() ? "" : key_text(slice));
  }
  if (table_.column.empty()) return place;
  const std::string_view text = scalar_text(fields_[column_]);
  auto time = origin->times.read(text);
  if (!time && text.find('\\') != std::string_view::npos)
    time = origin->times.read(unquote(fields_[column_]));
  if (!time && !is_json_number(text)) time = own_times_.read(text);
  if (time) {
    place.time = *time;
  } else if (is_worth_logging(without_column_)) {
    log_warning("`{}`: the decision of {} has no valid time in `{}`, so it goes by its own ({} so far)",
                table_.name, format_time(place.time), table_.column, without_column_);
  }
  return place;
}

}  // namespace tidegate
