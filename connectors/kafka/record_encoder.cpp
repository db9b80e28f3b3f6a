#include "connectors/kafka/record_encoder.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "formats/published_key.hpp"
#include "messages/outputs.hpp"

namespace tidegate::kafka {

ProducerRecord RecordEncoder::encode(std::size_t output, std::string_view line) {
  if (output == output::decisions || output == output::diverted) return of_decision(line);
  if (output == output::rejects) return of_reject(line);
  if (output == output::corrections) return of_correction(line);
  if (output == output::alerts) return of_alert(line);
  return output < output::first_feature ? ProducerRecord{hash_key(line), line} : of_change(line);
}

/// The key of a record that no later one replaces. It is a hash of the line, so that compaction keeps the
/// record.
std::string_view RecordEncoder::hash_key(std::string_view line) {
  hash_ = fmt::format("{:016x}", hash_text(line));
  return hash_;
}

ProducerRecord RecordEncoder::of_decision(std::string_view line) {
  const std::size_t tab = line.find('\t');
  ensure(tab != std::string_view::npos, "a decision for a topic has no key");
  const std::string_view key = line.substr(0, tab);
  const std::string_view value = line.substr(tab + 1);
  if (key.find(key_separator) != std::string_view::npos) {
    Bytes published;
    append_published_key(published, key);
    text_ = published.view();
    return {text_, value};
  }
  if (key.find('\\') == std::string_view::npos) return {key, value};
  text_ = unquote(std::string(1, '"').append(key).append(1, '"'));
  return {text_, value};
}

ProducerRecord RecordEncoder::of_change(std::string_view line) {
  ensure(fields_.read(line) == nullptr, "a published record is not JSON");
  constexpr std::string_view watermark_key = "$watermark";
  const std::string_view slice = fields_[slice_];
  if (!fields_[watermark_].empty()) {
    text_ = watermark_key;
    if (!slice.empty()) text_.append(":").append(unquote(slice));
    return {text_, line, true};
  }
  const std::string_view key = fields_[key_];
  if (!slice.empty()) {
    text_ = fmt::format("[{},{}]", slice, key.starts_with('[') ? key.substr(1, key.size() - 2) : key);
    return {text_, line};
  }
  text_ = key.starts_with('"') ? unquote(key) : std::string(key);
  // A row whose key looks like a watermark's gets one more `$`, or compaction would let a watermark replace
  // the row.
  if (text_.ends_with(watermark_key) &&
      text_.find_first_not_of('$') == text_.size() - watermark_key.size() + 1)
    text_.insert(0, 1, '$');
  return {text_, line};
}

/// The key identifies the alert, so that its changes stay in order and compaction keeps the last.
ProducerRecord RecordEncoder::of_alert(std::string_view line) {
  ensure(fields_.read(line) == nullptr, "an alert is not JSON");
  text_.clear();
  for (const FieldId field : alert_)
    text_.append(text_.empty() ? "[" : ",").append(fields_[field].empty() ? "null" : fields_[field]);
  return {text_.append("]"), line};
}

/// The key is the id, so that an answer's corrections stay in order.
ProducerRecord RecordEncoder::of_correction(std::string_view line) {
  ensure(fields_.read(line) == nullptr, "a correction is not JSON");
  text_ = unquote(fields_[id_]);
  return {text_, line};
}

/// Shortens a very long reject: one bad input record must not end the run by being too large for the topic.
ProducerRecord RecordEncoder::of_reject(std::string_view line) {
  constexpr std::size_t longest_line = std::size_t{256} << 10U;
  constexpr std::size_t kept_bytes = std::size_t{32} << 10U;
  constexpr std::string_view label = R"(,"raw":)";
  const std::size_t found = line.size() > longest_line ? line.find(label) : std::string_view::npos;
  if (found == std::string_view::npos) return {hash_key(line), line};
  const std::string_view head = line.substr(0, found + label.size());
  const std::string_view raw = line.substr(head.size(), value_length(line.substr(head.size())));
  text_.assign(head).append(json_string(unquote(raw).substr(0, kept_bytes))).append(R"(,"raw_cut":true})");
  return {hash_key(line), text_};
}

}  // namespace tidegate::kafka
