#include "connectors/kafka/settings.hpp"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/keys.hpp"
#include "plan/destinations.hpp"

namespace tidegate::kafka {
namespace {

/// A librdkafka setting that tidegate depends on, so that a pipeline may give it only one value.
struct Reserved {
  std::string_view name;
  std::string_view allowed;
  std::string_view reason;
};

constexpr std::string_view commits = "offsets are committed with each checkpoint";
constexpr std::array<Reserved, 9> reserved = {{
    {"isolation.level", "read_committed", "answers must not rest on records that may yet be aborted"},
    {"auto.offset.reset", "earliest", "a topic is read from its start, or from where the state says"},
    {"enable.auto.commit", "false", commits},
    {"auto.commit.enable", "false", commits},
    {"enable.auto.offset.store", "false", commits},
    {"enable.partition.eof", "true", "a partition's end has to be noticed"},
    {"group.protocol", "classic", "a cluster's nodes choose their own session timeout and assignor"},
    {"enable.idempotence", "true", "a watermark record must not overtake the records before it"},
    {"delivery.report.only.error", "false", "a checkpoint waits until each record is acknowledged"},
}};

bool is_secret(std::string_view name) {
  constexpr std::array<std::string_view, 7> words{"password", "secret", "passphrase",        "kinit.cmd",
                                                  "key.pem",  "jaas",   "oauthbearer.config"};
  return std::ranges::any_of(words, [&](auto word) { return name.find(word) != std::string_view::npos; });
}

rd_kafka_conf_res_t try_setting(const std::string& name, const std::string& value, std::string& fault) {
  std::array<char, 512> text{};
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  const auto result = rd_kafka_conf_set(conf, name.c_str(), value.c_str(), text.data(), text.size());
  rd_kafka_conf_destroy(conf);
  fault = text.data();
  fault.erase(fault.find_last_not_of(" \n") + 1);
  return result;
}

std::string name_from(std::string identity, const Plan& plan) {
  const auto& settings = plan.kafka.settings;
  // In containers, different pipelines often have the same path.
  if (const auto group = settings.find("group.id"); group != settings.end()) identity += "\n" + group->second;
  for (const SourcePlan& source : plan.sources) identity += "\n" + source.kafka;
  for (const Destination& to : destinations_of(plan)) identity += topic_of(to.path);
  return fmt::format("tidegate-{:016x}", hash_text(identity));
}

/// The default transactional id. A copy of the pipeline file has the same one, wherever it lies.
std::string name_from_triggers(const Plan& plan) {
  std::string identity;
  for (const TriggerPlan& trigger : plan.triggers) identity += trigger.name + "\n";
  for (const SourcePlan& source : plan.sources) {
    for (const std::string& path : source.paths) identity += std::filesystem::path(path).filename();
  }
  return name_from(std::move(identity), plan);
}

}  // namespace

bool is_topic_name(std::string_view name) {
  constexpr std::size_t longest = 249;
  const auto fits = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '.' || byte == '_' || byte == '-';
  };
  return !name.empty() && name.size() <= longest && name != "." && name != ".." &&
         std::ranges::all_of(name, fits);
}

bool reads_topics(const Plan& plan) {
  return std::ranges::any_of(plan.sources, [](const SourcePlan& source) { return !source.kafka.empty(); });
}

bool writes_topics(const Plan& plan) {
  return std::ranges::any_of(destinations_of(plan),
                             [](const auto& to) { return !topic_of(to.path).empty(); });
}

bool has_brokers(const KafkaPlan& plan) {
  return plan.settings.contains("bootstrap.servers") || plan.settings.contains("metadata.broker.list");
}

void redirect_topic_outputs(Plan& plan) {
  const auto redirect = [](std::string& path, const char* instead) {
    if (!topic_of(path).empty()) path = instead;
  };
  redirect(plan.outputs.decisions, "-");
  std::ranges::replace(plan.outputs.formats, OutputFormat::avro, OutputFormat::jsonl);
  for (std::string* path : {&plan.outputs.diverted, &plan.outputs.late, &plan.outputs.rejects,
                            &plan.outputs.corrections, &plan.outputs.alerts})
    redirect(*path, "");
  for (FeaturePlan& feature : plan.features) {
    if (feature.publish) redirect(feature.publish->path, "");
  }
}

std::string name_from_path(const Plan& plan) {
  return name_from(std::filesystem::absolute(plan.file).lexically_normal(), plan);
}

std::string name_or_default(const Plan& plan, const std::string& setting) {
  const auto& settings = plan.kafka.settings;
  if (const auto given = settings.find(setting); given != settings.end()) return given->second;
  return setting == "transactional.id" ? name_from_triggers(plan) : name_from_path(plan);
}

bool is_known_setting(const std::string& name) {
  std::string ignored;
  return try_setting(name, "", ignored) != RD_KAFKA_CONF_UNKNOWN;
}

const std::vector<std::string_view>& common_settings() {
  static const std::vector<std::string_view> names{
      "delivery",          "bootstrap.servers", "group.id",          "client.id",
      "transactional.id",  "security.protocol", "sasl.mechanism",    "sasl.username",
      "sasl.password",     "ssl.ca.location",   "ssl.key.location",  "ssl.certificate.location",
      "ssl.key.password",  "compression.type",  "message.max.bytes", "transaction.timeout.ms",
      "fetch.wait.max.ms", "linger.ms"};
  return names;
}

std::string setting_error(const std::string& name, const std::string& value) {
  for (const Reserved& rule : reserved) {
    if ((name != rule.name && name != fmt::format("topic.{}", rule.name)) || value == rule.allowed) continue;
    return fmt::format("it can only be `{}`, since {}", rule.allowed, rule.reason);
  }
  std::string fault;
  if (try_setting(name, value, fault) == RD_KAFKA_CONF_OK) return {};
  return hide_secrets({.settings = {{name, value}}}, fault);
}

std::string hide_secrets(const KafkaPlan& plan, std::string text) {
  constexpr std::string_view hidden = "[hidden]";
  const auto hide = [&](std::string_view secret) {
    if (secret.empty()) return;
    for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += hidden.size()) {
      text.replace(at, secret.size(), hidden);
    }
  };
  for (const auto& [name, value] : plan.settings) {
    if (!is_secret(name)) continue;
    hide(value);
    if (!name.ends_with(".config")) continue;
    // A message may quote only a part of a list of `name=value`.
    for (std::size_t at = value.find('='); at != std::string::npos; at = value.find('=', at + 1)) {
      hide(std::string_view(value).substr(at + 1, value.find(' ', at) - at - 1));
    }
  }
  return text;
}

}  // namespace tidegate::kafka
