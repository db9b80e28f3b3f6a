#include "connectors/kafka/key_fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "base/trim.hpp"
#include "base/utf8.hpp"
#include "formats/debezium_json.hpp"
#include "formats/message_parts.hpp"
#include "formats/schemas/logical_text.hpp"
#include "plan/computed_fields.hpp"

namespace tidegate::kafka {
namespace {

/// Where in an object key a named field is. Empty for the whole key, and for a header.
std::string_view path_in_key(std::string_view name) {
  if (names_kafka_key(name)) return name.substr(std::min(name.size(), kafka_key_field.size() + 1));
  return name.starts_with(kafka_header_prefix) ? "" : name;
}

}  // namespace

bool append_text_or_base64(Bytes& out, std::string_view bytes) {
  const auto is_control = [](unsigned char byte) { return byte < '\t' || (byte > '\r' && byte < ' '); };
  const bool is_text = std::ranges::none_of(bytes, is_control) && is_utf8(bytes);
  if (is_text) {
    append_json_string(out, bytes);
  } else {
    logical::append_base64(out, bytes);
  }
  return is_text;
}

KeyFields::KeyFields(const SourcePlan& source)
    : source_(source), key_names_(own_fields_of(source, source.primary_key)) {
  for (const NamedField& field : source.fields) {
    fields_.push_back(reader_.want(path_in_key(field.name)));
    wants_whole_ |= field.name == kafka_key_field;
  }
  for (const std::string& name : key_names_) primary_key_.push_back(reader_.want(path_in_key(name)));
}

void KeyFields::read(std::string_view key, const MessageSchema* schema) {
  json_.clear();
  is_binary_ = false;
  connect_fields_.clear();
  if (schema == nullptr) return read_plain(key);
  connect_fields_ = schema->connect_fields();
  key.remove_prefix(confluent_header_bytes);
  schema->append_json(json_, schema->is_json() ? trimmed(key, " \t\r\n") : key);
  if (const char* fault = parse()) refuse_value(fault);
}

void KeyFields::read_plain(std::string_view key) {
  // Kafka Connect's JSON converter writes even a plain key as JSON.
  if (key.starts_with('{') || key.starts_with('"')) {
    json_.append(trimmed(key, " \t\r\n"));
    if (parse() == nullptr) return unwrap();
    json_.clear();
  }
  is_object_ = false;
  is_binary_ = !append_text_or_base64(json_, key);
}

const char* KeyFields::parse() {
  is_object_ = json_.view().starts_with('{');
  if (is_object_) {
    if (const char* fault = reader_.read(json_.view())) return fault;
  } else {
    wrapped_.clear();
    wrapped_.append(R"({"payload":)");
    wrapped_.append(json_.view());
    wrapped_.append('}');
    if (const char* fault = reader_.read(wrapped_.view())) return fault;
    if (value_length(json_.view()) != json_.size()) return "not valid JSON";
  }
  // In valid JSON, every line break is outside a string.
  std::replace_if(
      json_.data(), json_.data() + json_.size(), [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
  return nullptr;
}

/// Takes a key out of Kafka Connect's `schema` and `payload`.
void KeyFields::unwrap() {
  if (!is_object_ || reader_[payload_].empty()) return;
  std::size_t members = 0;
  std::string_view schema;
  debezium::for_each_member(json_.view(), [&](std::string_view name, std::string_view value) {
    ++members;
    if (name == "schema") schema = value;
  });
  if (members != 2 || !(schema.starts_with('{') || schema == "null")) return;
  connect_fields_ = debezium::member(schema, "fields");
  json_ = Bytes(reader_[payload_]);
  parse();
}

void KeyFields::append_parts(Bytes& parts, bool is_tombstone) const {
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const std::string& name = source_.fields[field].name;
    if (name == kafka_key_field ||
        (is_tombstone && !is_object_ && !key_names_.empty() && name == key_names_.front())) {
      append_message_part(parts, field, json_.view());
    } else if (is_object_ && !reader_[fields_[field]].empty()) {
      append_message_part(parts, field, reader_[fields_[field]]);
    }
  }
}

void KeyFields::require_row() const {
  const std::vector<std::string>& names = key_names_;
  if (names.empty()) refuse_value("`primary_key` reads no field");
  if (json_.view() == "null") refuse_value("its key is null");
  if (is_binary_ && names.front() != kafka_key_field)
    refuse_value("its key is not text; if it starts with Confluent's header, set `url` in [registry]");
  if (!is_object_ && names.size() != 1)
    refuse_value("its key is one value, but `primary_key` has several fields");
  for (std::size_t part = 0; is_object_ && part < names.size(); ++part) {
    if (!reader_[primary_key_[part]].empty() || names[part] == kafka_key_field) continue;
    throw Undecodable(fmt::format("its key has no `{}`", names[part]));
  }
}

std::string KeyFields::row() const {
  if (is_object_) return std::string(json_.view());
  return fmt::format("{{{}:{}}}", json_string(key_names_.front()), json_.view());
}

std::string_view KeyFields::original_topic() const {
  return is_object_ ? scalar_text(reader_[original_topic_]) : "";
}

}  // namespace tidegate::kafka
