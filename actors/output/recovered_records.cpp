#include "actors/output/recovered_records.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include "base/failure.hpp"
#include "base/field_reader.hpp"
#include "base/time_text.hpp"
#include "formats/published_key.hpp"
#include "formats/schemas/message_schema.hpp"
#include "plan/destinations.hpp"

namespace tidegate {
namespace {

bool is_decision_output(std::size_t output) {
  return output == output::decisions || output == output::diverted;
}

class LabelReader {
 public:
  void add(std::string_view line, std::string_view key, OutputBatch& out) {
    const Span text = out.open_line().append(line);
    out.open_line().append('\n');
    const std::string_view copy = out.open_line()[text];
    if (fields_.read(copy) != nullptr)
      throw Failure("the state is damaged: a line that waits for its output is not JSON");
    OutputBatch::Label label{.id = out.keep(scalar_text(fields_[id_]))};
    if (out.output >= output::first_feature) {
      label.key = out.keep(fields_[key_].empty() ? "" : key_of_published(fields_[key_]));
      label.has_slice = !fields_[slice_].empty();
      label.slice = out.keep(scalar_text(fields_[slice_]));
      if (!fields_[watermark_].empty()) label.kind = OutputBatch::Kind::watermark;
      if (!fields_[revision_].empty()) label.revision = Number::parse(fields_[revision_]).value_or(Number{});
    } else {
      label.key = out.keep(out.output == output::alerts ? alert_key() : key);
    }
    label.time = times_.read(scalar_text(fields_[time_])).value_or(EventTime::min());
    const std::string_view payload = fields_[out.output == output::rejects ? raw_ : values_];
    if (!payload.empty())
      label.payload = {static_cast<std::uint32_t>(payload.data() - copy.data()),
                       static_cast<std::uint32_t>(payload.size())};
    out.finish_record(label);
  }

 private:
  std::string alert_key() const {
    std::string key;
    for (const FieldId field : alert_)
      key.append(key.empty() ? "[" : ",").append(fields_[field].empty() ? "null" : fields_[field]);
    return key + ']';
  }

  TimeReader times_{{}};
  FieldReader fields_;
  FieldId id_ = fields_.want("id"), key_ = fields_.want("key"), slice_ = fields_.want("slice"),
          time_ = fields_.want("time");
  FieldId revision_ = fields_.want("revision"), values_ = fields_.want("values"), raw_ = fields_.want("raw");
  FieldId watermark_ = fields_.want("$watermark");
  std::vector<FieldId> alert_ = fields_.want_all({"alert", "feature", "source", "slice"});
};

/// A row in Avro may hold line breaks, so it is saved in base64, where its first byte gives an `A`.
void add_avro_row(std::string_view base64, std::string_view key, OutputBatch& out) {
  std::string row;
  if (!absl::Base64Unescape({base64.data(), base64.size()}, &row) || !has_confluent_header(row))
    throw Failure("the state is damaged: a row that waits for its topic is not Avro");
  out.open_line().append(row + '\n');
  out.finish_record({.key = out.keep(key)});
}

/// A change with a typed key is saved behind a digit for its kind, that key and a tab.
void add_keyed_change(std::string_view saved, OutputBatch& out) {
  const std::size_t tab = saved.find('\t');
  const auto kind = static_cast<OutputBatch::Kind>(saved.front() - '0');
  if (tab == std::string_view::npos || tab == 1 || kind > OutputBatch::Kind::tombstone)
    throw Failure("the state is damaged: a change that waits for its topic has no key");
  out.open_line().append(std::string(saved.substr(tab + 1)) + '\n');
  out.finish_record({.id = out.keep(saved.substr(1, tab - 1)), .kind = kind});
}

bool has_typed_key(const OutputBatch& records, std::size_t record) {
  return records.output >= output::first_feature && records.label(record).id.size > 0;
}

OutputBatch recover(std::size_t output, std::string_view lines, bool has_keys) {
  OutputBatch records;
  records.output = output;
  for (LabelReader reader; !lines.empty();) {
    const std::size_t end = lines.find('\n');
    const std::size_t begin = has_keys ? lines.find('\t') + 1 : 0;
    if (end == std::string_view::npos || begin > end)
      throw Failure("the state is damaged: a line that waits for its output is cut off");
    const std::string_view line = lines.substr(begin, end - begin);
    const std::string_view key = lines.substr(0, begin == 0 ? 0 : begin - 1);
    if (output >= output::first_feature && !line.empty() && absl::ascii_isdigit(line.front())) {
      add_keyed_change(line, records);
    } else if (has_keys && line.starts_with('A')) {
      add_avro_row(line, key, records);
    } else {
      reader.add(line, key, records);
    }
    lines.remove_prefix(end + 1);
  }
  return records;
}

}  // namespace

OutputBatch recover_records(std::size_t output, std::string_view lines) {
  return recover(output, lines, false);
}

OutputBatch recover_for_topic(std::size_t output, std::string_view saved) {
  return recover(output, saved, is_decision_output(output));
}

std::size_t saved_size(const OutputBatch& records, std::size_t record) {
  if (has_typed_key(records, record)) return records.line(record).size() + records.label(record).id.size + 3;
  return records.line(record).size() + 1 +
         (is_decision_output(records.output) ? records.label(record).key.size + 1 : 0);
}

Bytes saved_for_topic(const OutputBatch& records) {
  const bool are_decisions = is_decision_output(records.output);
  if (!are_decisions && records.output < output::first_feature) return Bytes(records.lines());
  Bytes saved;
  for (std::size_t record = 0; record < records.size(); ++record) {
    const OutputBatch::Label& label = records.label(record);
    const bool is_typed = has_typed_key(records, record);
    if (is_typed) saved.append(static_cast<char>('0' + static_cast<int>(label.kind)));
    if (is_typed || are_decisions) {
      saved.append(records.text(is_typed ? label.id : label.key));
      saved.append('\t');
    }
    const std::string_view line = records.line(record);
    const bool is_avro = are_decisions && has_confluent_header(line);
    is_avro ? saved.append(absl::Base64Escape({line.data(), line.size()})) : saved.append(line);
    saved.append('\n');
  }
  return saved;
}

}  // namespace tidegate
