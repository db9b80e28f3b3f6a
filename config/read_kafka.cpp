#include <fmt/core.h>

#include "base/did_you_mean.hpp"
#include "base/json_text.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"
#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/settings_check.hpp"

namespace tidegate {
namespace {

/// librdkafka takes a list as text with commas.
std::string text_of(const Setting& entry, FileErrors& errors) {
  std::string text;
  for (const Setting* item : entry.one_or_many()) {
    if (item->kind == Setting::Kind::table || item->kind == Setting::Kind::list ||
        item->text.find('\0') != std::string::npos) {
      errors.add(item->location, fmt::format("`{}` cannot have such a value", entry.name),
                 "give text, a number, true or false");
    }
    text.append(text.empty() ? "" : ",").append(item->text);
  }
  return text;
}

void read_setting(const Setting& entry, KafkaPlan& plan, FileErrors& errors) {
  const std::string value = text_of(entry, errors);
  if (entry.name == "delivery") {
    plan.at_least_once = value == "at_least_once";
    if (plan.at_least_once || value == "exactly_once") return;
    errors.add(entry.location, fmt::format("unknown delivery `{}` in [kafka]", value),
               did_you_mean(value, {"exactly_once", "at_least_once"}));
  } else if (!kafka::is_known_setting(entry.name)) {
    const std::string_view near = likely_intended_word(entry.name, kafka::common_settings());
    errors.add(entry.name_location, fmt::format("unknown setting `{}` in [kafka]", entry.name),
               near.empty() ? "settings have librdkafka's names" : fmt::format("did you mean `{}`?", near));
  } else if (const std::string fault = kafka::setting_error(entry.name, value); !fault.empty()) {
    errors.add(entry.location, fmt::format("`{}` cannot be used: {}", entry.name, fault));
  } else if (value.empty()) {
    errors.add(entry.location, fmt::format("`{}` is empty", entry.name), "give it a value, or leave it out");
  } else if (!plan.settings.emplace(entry.name, value).second) {
    errors.add(entry.name_location, fmt::format("`{}` is set twice", entry.name), "remove one");
  }
}

}  // namespace

KafkaPlan read_kafka(const TableReader& root, const Plan& plan) {
  KafkaPlan settings;
  FileErrors& errors = root.errors();
  constexpr std::string_view example = R"([kafka] with bootstrap.servers = "HOST:9092")";
  std::map<std::string, FileLocation> locations;
  for (const Setting& entry : root.field_entries("kafka", example)) {
    read_setting(entry, settings, errors);
    locations[entry.name] = entry.location;
  }
  if (errors.empty() && !kafka::has_brokers(settings) &&
      (kafka::reads_topics(plan) || kafka::writes_topics(plan))) {
    errors.add(root.has("kafka") ? root.find("kafka")->name_location : FileLocation{},
               "the pipeline names a topic, but no brokers", fmt::format("write {}", example));
  }
  if (const auto conflict = errors.empty() ? kafka::find_conflict(plan, settings) : std::nullopt) {
    errors.add(locations[conflict->setting],
               fmt::format("`{}` cannot be used: {}", conflict->setting, conflict->cause), conflict->hint);
  }
  return settings;
}

std::string read_topic(const TableReader& table) {
  if (table.has("path") && table.has("kafka")) {
    table.add_error("kafka", fmt::format("{} has both `path` and `kafka`", table.title()), "keep one");
  }
  std::string topic = table.text("kafka");
  if (!topic.empty() && !kafka::is_topic_name(topic)) {
    table.add_error("kafka", fmt::format("{} cannot be the name of a topic", json_string(topic)),
                    "use up to 249 letters, digits, `.`, `_` and `-`");
  }
  return topic;
}

std::string read_destination(const TableReader& table, const PipelineFolder& folder, std::string_view hint) {
  if (table.has("kafka")) return std::string(topic_prefix) + read_topic(table);
  table.require("path", hint);
  return folder.output(table.text("path"));
}

void check_topic_source(const TableReader& table, const SourcePlan& source) {
  if (table.has("kafka") && source.format == Format::csv) {
    table.add_error("format", "a topic has no header line, so it cannot be `csv`",
                    "use `jsonl`, `msgpack`, `avro`, `protobuf` or `debezium`");
  }
  if (!table.has("kafka") && source.arrival == kafka::timestamp_field) {
    table.add_error("arrival", "only a source with `kafka` has Kafka's timestamp",
                    "name a field of the record");
  }
}

}  // namespace tidegate
