#include "formats/missing_field_detector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/did_you_mean.hpp"
#include "base/field_reader.hpp"
#include "base/json_path.hpp"
#include "base/json_text.hpp"
#include "formats/debezium_meanings.hpp"

namespace tidegate {
namespace {

bool mentions(std::string_view text, const std::string& path, bool is_json) {
  std::string name = json_string(path.substr(path.rfind('.') + 1));
  name = name.substr(1, name.size() - (is_json ? 1 : 2));
  return !text.empty() && ::memmem(text.data(), text.size(), name.data(), name.size()) != nullptr;
}

}  // namespace

MissingFieldDetector::MissingFieldDetector(const SourcePlan& source) : source_(source) {
  projection_.wants_events = true;
  for (const NamedField& field : source.fields) missing_.push_back(field.name);
}

std::vector<std::string> MissingFieldDetector::look(const Chunk& chunk) {
  std::vector<std::string> warnings;
  if (missing_.empty()) return warnings;
  const auto is_worth_reading = [&](std::string_view text, bool is_json) {
    return records_ < first_records || std::ranges::any_of(missing_, [&](const std::string& path) {
             return mentions(text, path, is_json);
           });
  };
  // A file may name its fields once, in its header.
  const bool has_new_header = chunk.format && std::exchange(last_format_, chunk.format) != chunk.format;
  if (!has_new_header && !is_worth_reading(chunk.bytes.view(), !chunk.format)) return warnings;
  const RecordBatch records = decoder_.decode(chunk);
  for (std::size_t row = 0; row < records.size(); ++row) {
    if (records.frames[row].reject_reason.size != 0 || !records.value(watermark_, row).is_null()) continue;
    for (const std::string_view json : {records.event(row), records.bytes[records.frames[row].envelope]}) {
      if (!json.empty() && is_worth_reading(json, true)) look_at(json);
    }
  }
  // A name that is mentioned in every record, but at another place, must not cost a second parse for ever.
  constexpr std::uint64_t max_records = 100'000;
  if (records_ > max_records) std::ranges::move(report_missing(), std::back_inserter(warnings));
  // Without its time every record is rejected, so that cannot wait.
  if (records_ > 0 && std::erase(missing_, source_.time) > 0)
    warnings.push_back(describe_missing(source_.time));
  return warnings;
}

void MissingFieldDetector::look_at(std::string_view json) {
  if (json == "{}") return;
  ++records_;
  for_each_path(json, [&](const std::string& path, std::string_view /*value*/) {
    constexpr std::size_t max_names = 500;
    constexpr std::size_t longest_name = 200;
    if (path.starts_with(debezium::meaning_path))
      return void(std::erase(missing_, path.substr(debezium::meaning_path.size())));
    std::erase(missing_, path);
    if (real_names_.size() < max_names && path.size() <= longest_name) real_names_.insert(path);
  });
}

std::string MissingFieldDetector::describe_missing(const std::string& name) const {
  const std::string_view nearest = most_similar_word(name, {real_names_.begin(), real_names_.end()});
  return fmt::format("source `{}`: no record so far has the field `{}`; the nearest name is `{}`",
                     source_.name, name, scalar_text(json_string(nearest)));
}

std::vector<std::string> MissingFieldDetector::report_missing() {
  std::vector<std::string> warnings;
  if (records_ == 0) return warnings;
  for (const std::string& name : std::exchange(missing_, {})) warnings.push_back(describe_missing(name));
  return warnings;
}

}  // namespace tidegate
