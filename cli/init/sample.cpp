#include "cli/init/sample.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/json_path.hpp"
#include "base/json_text.hpp"
#include "connectors/file/input_file.hpp"
#include "connectors/file/path_patterns.hpp"
#include "formats/recoder.hpp"
#include "formats/record_decoder.hpp"
#include "plan/pipeline_types.hpp"
#include "runtime/feed/open_source.hpp"

namespace tidegate {
namespace {

constexpr std::size_t most_records = 50'000;
constexpr std::size_t most_fields = 200;
constexpr std::size_t longest_value = 200;

Sample read_as(const SampleInput& files, std::optional<Format> format, const TextRules& text) {
  const std::string& path = files.path;
  const SourcePlan source{.name = path,
                          .paths = {files.rolled.empty() ? escape_pattern(path) : files.rolled},
                          .format = format,
                          .rolled = !files.rolled.empty(),
                          .text = text};
  const auto input = open_source(source, {});
  const auto readers = input->discover();
  Sample sample{.path = path, .is_debezium = format.has_value(), .rolled = files.rolled, .text = source.text};
  // A sample is of all fields, whatever they are.
  Projection projection;
  projection.wants_events = true;
  const FieldId watermark = projection.want("$watermark");
  RecordDecoder decoder(source, projection);
  std::string fault;
  bool needs_escape = false;
  while (!readers.front()->ended() && !sample.is_cut_short) {
    Chunk chunk = readers.front()->read(std::size_t{256} << 10U);
    sample.note_format(chunk);
    const RecordBatch records = decoder.decode(std::move(chunk));
    for (std::size_t row = 0; row < records.size(); ++row) {
      const Frame& frame = records.frames[row];
      if (frame.reject_reason.size != 0) {
        const std::string_view reason = records.bytes[frame.reject_reason];
        if (reason == wrong_encoding)
          throw Failure(fmt::format("{}:{}: {}", path, frame.position.value, reason));
        needs_escape |= text.escape == 0 && reason.find("set escape =") != std::string_view::npos;
        if (fault.empty()) fault = ": " + std::string(reason);
      } else if (!records.value(watermark, row).is_null()) {
        sample.has_watermarks = true;
      } else if (sample.records == most_records) {
        sample.is_cut_short = true;
      } else if (frame.change != ChangeKind::heartbeat) {
        sample.add(records.event(row));
      }
    }
  }
  if (needs_escape)
    return read_as(files, format, {.encoding = text.encoding, .escape = '\\', .guesses_header = true});
  if (sample.fields.empty()) throw Failure(path + " has no record that can be read" + fault);
  return sample;
}

/// Files in UTF-8 and in another encoding often come together, so `--encoding` is only for those that are
/// refused without it.
Sample read_text(const SampleInput& input) {
  try {
    return read_as(input, std::nullopt, {.guesses_header = true});
  } catch (const Failure& failure) {
    if (!std::string_view(failure.what()).ends_with(wrong_encoding)) throw;
    if (input.encoding.empty()) throw Failure(fmt::format("{}, with --encoding", failure.what()));
  }
  return read_as(input, std::nullopt, {.encoding = input.encoding, .guesses_header = true});
}

}  // namespace

void Sample::add(std::string_view json) {
  ++records;
  widen_to_hold(seen, json);
  for_each_path(json, [&](const std::string& path, std::string_view value) {
    if (value == "null" || value.starts_with('{')) return;
    // A pipeline cannot name such a field. A table's index is often saved as a column without a name.
    if (path.empty() || path.find('\0') != std::string::npos) return;
    auto field = std::ranges::find(fields, path, &Field::name);
    if (field == fields.end() && fields.size() == most_fields) return;
    if (field == fields.end()) field = fields.insert(field, {path});
    // Neither a long value nor an array is a time or a good key.
    if (value.size() > longest_value || value.starts_with('[')) return;
    field->values.emplace_back(value);
    field->keys.insert(key_text(value));
  });
}

bool Sample::has_debezium_envelopes() const {
  const auto has_one_at = [&](const std::string& prefix) {
    return find(prefix + "op") != nullptr && find(prefix + "source.ts_ms") != nullptr;
  };
  return has_one_at("") || has_one_at("payload.");
}

void Sample::note_format(const Chunk& chunk) {
  has_schema |= !is_debezium && chunk.format &&
                (chunk.format->format == Format::parquet || chunk.format->format == Format::avro);
}

bool Sample::Field::is_whole_numbers() const {
  return !values.empty() && std::ranges::all_of(values, [](const std::string& value) {
    return value.find_first_not_of("-0123456789") == std::string::npos;
  });
}

bool Sample::Field::has_fractions() const {
  return std::ranges::any_of(values, [](const std::string& value) {
    return is_json_number(value) && key_text(value).find('.') != std::string::npos;
  });
}

const Sample::Field* Sample::find(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

Sample Sample::read(const SampleInput& input) {
  const std::string& path = input.path;
  const std::optional<FileStatus> status = status_of(path);
  if (!status && !is_s3_path(path)) throw Failure("there is no file " + path);
  if (status && status->kind == FileStatus::Kind::stream)
    throw Failure(path + " is not a file that a pipeline could read again");
  Sample sample = read_text(input);
  return sample.has_debezium_envelopes() ? read_as(input, Format::debezium, sample.text) : sample;
}

}  // namespace tidegate
