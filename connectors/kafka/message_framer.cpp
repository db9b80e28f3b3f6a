#include "connectors/kafka/message_framer.hpp"

#include <fmt/core.h>

#include "base/trim.hpp"
#include "formats/msgpack_json.hpp"

namespace tidegate::kafka {
namespace {

void reject(std::string_view raw, std::string_view reason, Frame frame, Chunk& chunk) {
  frame.text = chunk.bytes.append(raw);
  frame.reject_reason = chunk.bytes.append(reason);
  chunk.frames.push_back(frame);
}

}  // namespace

MessageFramer::MessageFramer(Framing framing, std::string header) : framing_(std::move(framing)) {
  if (framing_.format == Format::debezium) tables_.emplace(framing_, std::move(header));
}

void MessageFramer::add(std::string_view value, const Frame& metadata, Chunk& chunk) {
  if (value.size() > framing_.record_bytes) {
    constexpr std::size_t shown = 200;
    return reject(
        value.substr(0, shown),
        fmt::format("the record is longer than {} bytes (limits.record_bytes)", framing_.record_bytes),
        metadata, chunk);
  }
  if (framing_.format != Format::msgpack) value = trimmed(value, " \t\r\n");
  if (value.empty()) return;
  if (framing_.format == Format::msgpack) return add_msgpack(value, metadata, chunk);
  if (value.find('\n') != std::string_view::npos || value.find('\r') != std::string_view::npos) {
    if (const char* fault = flatten(value)) return reject(value, fault, metadata, chunk);
    value = line_.view();
  }
  chunk.frames.emplace_back(metadata).text = chunk.bytes.append(value);
  if (tables_) tables_->label(chunk, chunk.frames.size() - 1);
}

const char* MessageFramer::flatten(std::string_view json) {
  line_.clear();
  line_.append(json);
  if (!validator_) validator_.emplace();
  // The text is validated first, since only in valid JSON is every line break outside a string.
  if (const char* fault = validator_->read(line_.view())) return fault;
  std::replace_if(
      line_.data(), line_.data() + line_.size(), [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
  return nullptr;
}

void MessageFramer::add_msgpack(std::string_view value, Frame frame, Chunk& chunk) {
  const Conversion result = check_msgpack(value);
  if (result.outcome != Conversion::Outcome::converted) {
    const bool cut_off = result.outcome == Conversion::Outcome::unfinished;
    return reject(value, cut_off ? "the msgpack record is cut off" : result.reason, frame, chunk);
  }
  if (result.size < value.size()) {
    return reject(value, "the message goes on after its msgpack record", frame, chunk);
  }
  frame.text = chunk.bytes.append(value);
  chunk.format = msgpack_format();
  chunk.frames.push_back(frame);
}

}  // namespace tidegate::kafka
