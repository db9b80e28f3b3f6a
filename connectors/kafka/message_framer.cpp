#include "connectors/kafka/message_framer.hpp"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text_scan.hpp"
#include "base/trim.hpp"
#include "formats/message_parts.hpp"
#include "formats/msgpack_json.hpp"

namespace tidegate::kafka {
namespace {

void reject(std::string_view raw, std::string_view reason, Frame frame, Chunk& chunk) {
  frame.text = chunk.bytes.append(raw);
  frame.reject_reason = chunk.bytes.append(reason);
  chunk.frames.push_back(frame);
}

/// No Avro or Protobuf record can be a watermark, so a topic of those takes its watermarks as JSON.
bool is_json_watermark(std::string_view value) {
  return value.starts_with('{') && trimmed(value.substr(1), " \t\r\n").starts_with(R"("$watermark")");
}

}  // namespace

MessageFramer::MessageFramer(Framing framing, std::string header, TopicSchemas schemas)
    : framing_(std::move(framing)), find_schema_(std::move(schemas.find)), key_(framing_.source) {
  if (framing_.format == Format::debezium) tables_.emplace(framing_, std::move(header));
  auto set = std::make_shared<SchemaSet>();
  set->own = std::move(schemas.own);
  if (set->own) make_room_for(*set->own);
  schemas_ = std::move(set);
  for (std::size_t field = 0; field < framing_.source.fields.size(); ++field) {
    const std::string& name = framing_.source.fields[field].name;
    if (!name.starts_with(kafka_header_prefix)) continue;
    header_names_.push_back(name.substr(kafka_header_prefix.size()));
    header_fields_.push_back(field);
  }
}

void MessageFramer::make_room_for(const MessageSchema& schema) {
  constexpr std::size_t allowance_of_chunk = std::size_t{128} << 20U;
  max_frames_ = std::min(max_frames_, allowance_of_chunk / schema.allowance());
}

[[gnu::always_inline]] inline bool MessageFramer::add_plain_json(std::string_view value,
                                                                 const Frame& metadata, Chunk& chunk) const {
  if (framing_.format != Format::jsonl || schemas_->own || !value.starts_with('{') || !value.ends_with('}'))
    return false;
  const Span text = chunk.bytes.append(value);
  const char* const end = chunk.bytes.data() + chunk.bytes.size();
  const auto breaks_line = [](TextVector bytes) { return (bytes == '\n') | (bytes == '\r'); };
  if (find_marked(end - text.size, end, breaks_line) < end) {
    chunk.bytes.truncate(text.offset);
    return false;
  }
  chunk.frames.emplace_back(metadata).text = text;
  return true;
}

[[gnu::always_inline]] inline void MessageFramer::add_binary(std::string_view value, const Frame& frame,
                                                             Chunk& chunk) const {
  const std::size_t begin = chunk.bytes.size();
  if (schemas_->own) chunk.bytes.append(SchemaSet::own_mark);
  chunk.bytes.append(value);
  chunk.frames.emplace_back(frame).text = chunk.bytes.since(begin);
  if (chunk.format != schemas_) chunk.format = schemas_;
}

[[gnu::always_inline]] inline bool MessageFramer::add_known_binary(std::string_view value,
                                                                   const Frame& metadata,
                                                                   Chunk& chunk) const {
  const bool is_known = schemas_->own
                            ? framing_.format != Format::msgpack && !value.empty() && value.front() != '{'
                            : has_confluent_header(value) && last_binary_schema_ == schema_id_of(value);
  if (is_known) add_binary(value, metadata, chunk);
  return is_known;
}

bool MessageFramer::add(const MessageView& message, const Frame& metadata, Chunk& chunk) {
  if (message.value && message.value->size() <= framing_.record_bytes && message.headers.empty() &&
      !reads_key(message) &&
      (add_plain_json(*message.value, metadata, chunk) || add_known_binary(*message.value, metadata, chunk)))
    return true;
  const bool is_tombstone = !message.value;
  if (is_tombstone && framing_.source.changelog != Changelog::upsert) return true;
  const std::string_view value = message.value.value_or("");
  if (value.size() > framing_.record_bytes) {
    constexpr std::size_t shown = 200;
    reject(value.substr(0, shown),
           fmt::format("the record is longer than {} bytes (limits.record_bytes)", framing_.record_bytes),
           metadata, chunk);
    return true;
  }
  const bool has_key = reads_key(message);
  const std::string_view key = has_key ? *message.key : "";
  // With its own schema, an Avro value may start with a zero that is no header.
  const auto of_value = look_up(schemas_->own || framing_.format == Format::msgpack ? "" : value);
  const auto of_key = look_up(key);
  if (!of_value || !of_key) return false;

  Frame frame = metadata;
  try {
    if (has_key) read_key(key, *of_key);
    attach_parts(message, has_key, frame, chunk);
    if (!is_tombstone) {
      add_value(value, *of_value, frame, chunk);
    } else if (has_key) {
      add_tombstone(frame, chunk);
    } else {
      refuse_value("it has no key");
    }
  } catch (const Undecodable& fault) {
    reject(is_tombstone ? key : value,
           std::string(is_tombstone ? "the tombstone names no row: " : "").append(fault.what()), metadata,
           chunk);
  }
  return true;
}

bool MessageFramer::reads_key(const MessageView& message) const {
  if (!message.key) return false;
  return !message.value || key_.wants_whole() || message.key->starts_with('{') ||
         (find_schema_ && has_confluent_header(*message.key));
}

std::optional<registry::SchemaLookup> MessageFramer::look_up(std::string_view bytes) {
  if (!has_confluent_header(bytes) || !find_schema_) return registry::SchemaLookup{};
  const std::uint32_t id = schema_id_of(bytes);
  if (const auto known = schemas_->by_id.find(id); known != schemas_->by_id.end())
    return registry::SchemaLookup{known->second};
  registry::SchemaLookup found = find_schema_(id);
  if (!found.schema && found.fault.empty()) return std::nullopt;
  if (!found.schema) return found;
  auto wider = std::make_shared<SchemaSet>(*schemas_);
  wider->by_id.emplace(id, found.schema);
  schemas_ = std::move(wider);
  make_room_for(*found.schema);
  return found;
}

void MessageFramer::read_key(std::string_view key, const registry::SchemaLookup& found) {
  try {
    if (!found.fault.empty()) throw Undecodable(found.fault);
    key_.read(key, found.schema.get());
  } catch (const Undecodable& fault) {
    // Kafka's own form of a 64-bit number mostly starts like Confluent's header.
    if (key.size() == sizeof(std::int64_t)) return key_.read(key, nullptr);
    throw Undecodable(fmt::format("its key cannot be read: {}", fault.what()));
  }
}

void MessageFramer::attach_parts(const MessageView& message, bool has_key, Frame& frame, Chunk& chunk) {
  parts_.clear();
  if (has_key) key_.append_parts(parts_, /*is_tombstone=*/!message.value);
  for (std::size_t header = 0; header < message.headers.size(); ++header) {
    if (!message.headers[header]) continue;
    json_.clear();
    append_text_or_base64(json_, *message.headers[header]);
    append_message_part(parts_, header_fields_[header], json_.view());
  }
  if (!parts_.empty()) attach_message_parts(parts_.view(), frame, chunk);
}

void MessageFramer::add_value(std::string_view value, const registry::SchemaLookup& found, const Frame& frame,
                              Chunk& chunk) {
  if (!found.fault.empty()) throw Undecodable(found.fault);
  if (found.schema && tables_) return add_change(value, *found.schema, frame, chunk);
  if (found.schema && found.schema->is_json())
    return add_json(value.substr(confluent_header_bytes), frame, chunk);
  // A Protobuf message whose fields all have their defaults has no bytes.
  if (value.empty() && !(schemas_->own && framing_.format == Format::protobuf)) return;
  if (framing_.format == Format::msgpack) return add_msgpack(value, frame, chunk);
  if (found.schema) last_binary_schema_ = schema_id_of(value);
  if (found.schema || (schemas_->own && !is_json_watermark(value))) return add_binary(value, frame, chunk);
  if (has_confluent_header(value))
    refuse_value("it seems to start with Confluent's header; set `url` in [registry]");
  if ((framing_.format == Format::avro || framing_.format == Format::protobuf) && !is_json_watermark(value))
    refuse_value("it does not start with Confluent's header; without one, the source needs a `schema`");
  add_json(value, frame, chunk);
}

void MessageFramer::add_json(std::string_view json, const Frame& frame, Chunk& chunk) {
  json = trimmed(json, " \t\r\n");
  if (json.empty()) return;
  // Among records with schemas, this would pass for one of those.
  if (has_confluent_header(json)) refuse_value("not valid JSON");
  if (json.find('\n') != std::string_view::npos || json.find('\r') != std::string_view::npos) {
    line_.clear();
    line_.append(json);
    if (!validator_) validator_.emplace();
    // The text is validated first, since only in valid JSON is every line break outside a string.
    if (const char* fault = validator_->read(line_.view())) refuse_value(fault);
    std::replace_if(
        line_.data(), line_.data() + line_.size(), [](char byte) { return byte == '\n' || byte == '\r'; },
        ' ');
    json = line_.view();
  }
  chunk.frames.emplace_back(frame).text = chunk.bytes.append(json);
  if (tables_) tables_->label(chunk, chunk.frames.size() - 1);
}

/// Writes the change as Kafka Connect's JSON converter would, so that one decoder has Debezium's rules.
void MessageFramer::add_change(std::string_view value, const MessageSchema& schema, const Frame& frame,
                               Chunk& chunk) {
  const std::string& fields = schema.connect_fields();
  json_.clear();
  if (!fields.empty()) {
    json_.append(R"({"schema":{"type":"struct","fields":)");
    json_.append(fields);
    json_.append(R"(},"payload":)");
  }
  schema.append_json(json_, value.substr(confluent_header_bytes));
  if (!fields.empty()) json_.append('}');
  add_json(json_.view(), frame, chunk);
}

void MessageFramer::add_tombstone(Frame frame, Chunk& chunk) {
  frame.is_tombstone = true;
  if (!tables_) {
    frame.change = ChangeKind::erase;
    key_.require_row();
    // The record is empty, and gets all its fields from its parts.
    if (framing_.format == Format::msgpack) return add_msgpack("\x80", frame, chunk);
    return add_json("{}", frame, chunk);
  }
  if (!is_of_own_table()) return;
  key_.require_row();
  const std::string_view fields = key_.connect_fields().empty() ? "[]" : key_.connect_fields();
  add_json(
      fmt::format(
          R"({{"schema":{{"type":"struct","fields":[{{"type":"struct","fields":{},"field":"before"}}]}},)"
          R"("payload":{{"op":"d","before":{}}}}})",
          fields, key_.row()),
      frame, chunk);
}

bool MessageFramer::is_of_own_table() const {
  const std::string topic(key_.original_topic());
  if (topic.empty()) return true;
  // A topic's name is a prefix, perhaps a database, a database or a schema, and the table.
  const std::vector<std::string> parts = absl::StrSplit(topic, '.');
  const auto from_end = [&](std::size_t back) {
    return back < parts.size() ? std::string_view(parts[parts.size() - 1 - back]) : "";
  };
  const debezium::TableName name{from_end(2), from_end(1), from_end(0)};
  const DebeziumRules& rules = framing_.source.debezium;
  if (!rules.heartbeat_table.empty() && name.matches(rules.heartbeat_table)) return false;
  if (rules.tables.empty()) return header().empty() || ('.' + header()).ends_with('.' + parts.back());
  // PostgreSQL's topics do not name the database, which `table` may.
  return std::ranges::any_of(rules.tables, [&](const std::string& pattern) {
    return name.matches(pattern) || (std::ranges::count(pattern, '.') == 2 && parts.size() == 3 &&
                                     name.matches(pattern.substr(pattern.find('.') + 1)));
  });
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
