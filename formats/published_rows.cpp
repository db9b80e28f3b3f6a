#include "formats/published_rows.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/display_text.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "plan/tumble.hpp"

namespace tidegate {

PublishedRows::PublishedRows(const Plan& plan, std::size_t feature)
    : feature_(plan.features[feature]),
      publish_(feature_.publish.value_or(PublishPlan{})),
      is_flat_(publish_.format == PublishFormat::flat),
      is_sliced_(!plan.sources[feature_.source].slice.empty()),
      op_(fields_.want("op")),
      time_(fields_.want(is_flat_ ? "time" : "source.ts_ns")),
      repair_(fields_.want(is_flat_ ? "$repair" : "source.repair")) {
  for (const std::string& name : published_key_fields(plan, feature)) {
    KeyField field{json_string(name)};
    if (plan.flat && plan.flat->keys.contains(feature))
      field.kind = plan.flat->keys.at(feature)[key_.size()].kind;
    field.is_repeat = std::ranges::count(key_, field.name, &KeyField::name) > 0;
    field.after = fields_.want(is_flat_ ? name : "after." + name);
    field.before = fields_.want(is_flat_ ? name : "before." + name);
    key_.push_back(std::move(field));
  }
}

std::string PublishedRows::member_of(const KeyField& field, std::string_view text) {
  const bool is_unknown = field.kind == ColumnType::Kind::unknown;
  const bool is_number = (is_unknown || ColumnType::of(field.kind).is_number()) && is_json_number(text) &&
                         key_text(text) == text;
  const bool is_flag = field.kind == ColumnType::Kind::boolean && (text == "true" || text == "false");
  return is_number || is_flag ? fmt::format("{}:{}", field.name, text)
                              : fmt::format("{}:\"{}\"", field.name, text);
}

std::string PublishedRows::key_members(std::string_view key) const {
  std::string members;
  for (const KeyField& field : key_) {
    const std::string_view text = key.substr(0, key.find(key_separator));
    key.remove_prefix(std::min(key.size(), text.size() + 1));
    if (!field.is_repeat) members.append(members.empty() ? "" : ",").append(member_of(field, text));
  }
  return members;
}

std::string PublishedRows::row_members(const PublishedChange& change, const std::string& key,
                                       std::string_view values) const {
  std::string members = key;
  if (feature_.tumble)
    members.append(R"(,"window_start":)").append(time_json(start_of_window_until(feature_, change.time)));
  for_each_member(values, [&](std::string_view name, std::string_view value) {
    if (std::ranges::count(key_, name, &KeyField::name) > 0) return;
    // Only a feature whose value is the whole record can have these.
    const bool is_taken = is_flat_ && (name == R"("op")" || name == R"("time")");
    members.append(is_taken ? ",\"_" : ",\"").append(name.substr(1)).append(":").append(value);
  });
  return members;
}

void PublishedRows::write(const PublishedChange& change, OutputBatch::Label label, OutputBatch& out) const {
  const std::string key = key_members(change.key);
  const bool deletes = change.op == "-D";
  std::string line;
  if (is_flat_) {
    line = fmt::format(R"({{"op":"{}","time":{},{}{}{}}})", change.op, time_json(change.time),
                       row_members(change, key, change.values), change.repair.empty() ? "" : R"(,"$repair":)",
                       change.repair);
  } else {
    const auto image = [&](bool is_there, std::string_view values) {
      return is_there ? '{' + row_members(change, key, values) + '}' : "null";
    };
    const auto millis = std::chrono::floor<std::chrono::milliseconds>(Duration{change.time.nanos}).count();
    line = fmt::format(
        R"({{"before":{0},"after":{1},"source":{{"connector":"tidegate","table":{2},"ts_ms":{3},"ts_ns":{4}{5}{6}}},"op":"{7}","ts_ms":{3}}})",
        image(change.op != "+I", change.before), image(!deletes, change.values), json_string(feature_.name),
        millis, change.time.nanos, change.repair.empty() ? "" : R"(,"repair":)", change.repair,
        deletes             ? 'd'
        : change.op == "+I" ? 'c'
                            : 'u');
  }
  label.id = out.keep('{' + key + '}');
  const auto add = [&](OutputBatch::Kind kind) {
    label.kind = kind;
    out.open_line().append(line + '\n');
    out.finish_record(label);
  };
  const bool has_tombstone = deletes && publish_.has_tombstones;
  // Debezium sends the tombstone after the delete.
  if (!has_tombstone || !is_flat_) add(label.kind);
  if (has_tombstone) add(OutputBatch::Kind::tombstone);
}

void PublishedRows::write_watermark(EventTime time, const std::string* slice, OutputBatch::Label label,
                                    OutputBatch& out) const {
  const std::string of_slice = slice == nullptr || !is_sliced_ ? "" : ',' + member_of(key_.front(), *slice);
  out.open_line().append(fmt::format("{{\"$watermark\":{}{}}}\n", time_json(time), of_slice));
  label.id = out.keep(fmt::format(R"({{"$watermark":true{}}})", of_slice));
  out.finish_record(label);
}

std::optional<PublishedPlace> PublishedRows::read(std::string_view line) {
  if (fields_.read(line) != nullptr || fields_[op_].empty()) return std::nullopt;
  const std::optional<EventTime> time = TimeReader({.unit = Duration{1}}).read(scalar_text(fields_[time_]));
  if (!time) return std::nullopt;
  PublishedPlace place{
      .time = *time, .is_retraction = fields_[op_] == R"("-U")", .repair = std::string(fields_[repair_])};
  for (const KeyField& field : key_) {
    const std::string_view json = fields_[field.after].empty() ? fields_[field.before] : fields_[field.after];
    if (json.empty()) return std::nullopt;
    if (&field != key_.data()) place.key += key_separator;
    place.key += json.starts_with('"') ? scalar_text(json) : json;
  }
  place.slice = slice_of(place.key, is_sliced_);
  return place;
}

}  // namespace tidegate
