#include "connectors/kafka/record_encoder.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "base/time_text.hpp"
#include "formats/published_key.hpp"
#include "messages/outputs.hpp"

namespace tidegate::kafka {

ProducerRecord RecordEncoder::encode(const OutputBatch& records, std::size_t record) {
  const std::string_view line = records.line(record);
  const OutputBatch::Label& label = records.label(record);
  const std::size_t output = records.output;
  if (output == output::decisions || output == output::diverted)
    return {plain_key(records.text(label.key)), line};
  if (output == output::rejects) return of_reject(line, records.payload(record));
  // The key is the id, so that an answer's corrections stay in order.
  if (output == output::corrections) return {plain_key(records.text(label.id)), line};
  if (output == output::alerts) return {records.text(label.key), line};
  if (output < output::first_feature) return {hash_key(line), line};
  ProducerRecord change = of_change(records, record);
  if (label.kind == OutputBatch::Kind::tombstone)
    return {.key = change.key, .time_header = time_ = format_time(label.time)};
  return change;
}

/// The key of a record that no later one replaces. It is a hash of the line, so that compaction keeps the
/// record.
std::string_view RecordEncoder::hash_key(std::string_view line) {
  hash_ = fmt::format("{:016x}", hash_text(line));
  return hash_;
}

/// A key of one field is its text, and one of several a JSON array.
std::string_view RecordEncoder::plain_key(std::string_view key_text) {
  const bool has_parts = key_text.find(key_separator) != std::string_view::npos;
  if (!has_parts && key_text.find('\\') == std::string_view::npos) return key_text;
  Bytes json;
  append_published_key(json, key_text);
  return text_ = has_parts ? std::string(json.view()) : unquote(json.view());
}

ProducerRecord RecordEncoder::of_change(const OutputBatch& records, std::size_t record) {
  constexpr std::string_view watermark_key = "$watermark";
  const std::string_view line = records.line(record);
  const OutputBatch::Label& label = records.label(record);
  if (label.id.size > 0) return {records.text(label.id), line, label.kind == OutputBatch::Kind::watermark};
  const std::string slice(records.text(label.slice));
  if (label.kind == OutputBatch::Kind::watermark) {
    text_ = std::string(watermark_key).append(label.has_slice ? ":" : "").append(plain_key(slice));
    return {text_, line, true};
  }
  if (label.has_slice) return {plain_key((slice + key_separator).append(records.text(label.key))), line};
  text_ = std::string(plain_key(records.text(label.key)));
  // A row whose key looks like a watermark's gets one more `$`, or compaction would let a watermark replace
  // the row.
  if (text_.ends_with(watermark_key) &&
      text_.find_first_not_of('$') == text_.size() - watermark_key.size() + 1)
    text_.insert(0, 1, '$');
  return {text_, line};
}

/// Shortens a very long reject: one bad input record must not end the run by being too large for the topic.
ProducerRecord RecordEncoder::of_reject(std::string_view line, std::string_view raw) {
  constexpr std::size_t longest_line = std::size_t{256} << 10U;
  constexpr std::size_t kept_bytes = std::size_t{32} << 10U;
  if (line.size() <= longest_line || raw.empty()) return {hash_key(line), line};
  const std::string_view head(line.data(), raw.data());
  text_.assign(head).append(json_string(unquote(raw).substr(0, kept_bytes))).append(R"(,"raw_cut":true})");
  return {hash_key(line), text_};
}

}  // namespace tidegate::kafka
