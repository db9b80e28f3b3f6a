#include "connectors/kafka/settings_check.hpp"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/transactional_writer.hpp"

namespace tidegate::kafka {
namespace {

/// Removes every setting that would make a client connect, log, or run a program.
KafkaPlan offline(KafkaPlan plan, bool with_tls_files) {
  for (const char* name : {"bootstrap.servers", "metadata.broker.list", "group.id", "transactional.id",
                           "debug", "sasl.oauthbearer.method", "sasl.kerberos.min.time.before.relogin"})
    plan.settings.erase(name);
  std::erase_if(plan.settings, [&](const auto& one) {
    return !with_tls_files && (one.first.starts_with("ssl.") || one.first.starts_with("https."));
  });
  return plan;
}

/// Why librdkafka refuses one of the clients; empty if it makes them all.
std::string client_creation_error(KafkaPlan plan, bool writes) {
  if (plan.settings.empty()) return {};
  plan.settings["sasl.kerberos.min.time.before.relogin"] = "0";
  try {
    const KafkaClient reader(plan, consumer_config());
    if (writes && plan.at_least_once) const Producer producer(plan, {}, {}, {}, nullptr);
    if (writes && !plan.at_least_once) make_transactional_producer(plan, {}, "probe", nullptr);
  } catch (const Failure& fault) {
    return std::string(absl::StripPrefix(fault.what(), "[kafka]: "));
  }
  return {};
}

bool is_set_to(const Settings& settings, const char* name, const char* value) {
  const auto given = settings.find(name);
  return given != settings.end() && absl::EqualsIgnoreCase(given->second, value);
}

/// Why librdkafka refuses the settings for OIDC; empty if it does not. Its own way of getting a token is
/// replaced by one that does nothing, so the endpoint is not asked.
std::string oidc_error(const KafkaPlan& plan) {
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  for (const auto& [name, value] : plan.settings) {
    if (name.starts_with("sasl.")) rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), nullptr, 0);
  }
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char*) {});
  rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf.get(), [](rd_kafka_t*, const char*, void*) {});
  std::array<char, 512> fault{};
  const Owned<rd_kafka_t, rd_kafka_destroy> client(
      rd_kafka_new(RD_KAFKA_PRODUCER, conf.get(), fault.data(), fault.size()));
  if (!client) return hide_secrets(plan, fault.data());
  // The client owns it now.
  [[maybe_unused]] const rd_kafka_conf_t* taken = conf.release();
  return {};
}

/// librdkafka would wait for ever for a token that only a program's own callback could give it.
std::optional<SettingConflict> find_oauth_conflict(const KafkaPlan& plan, const char* mechanism) {
  const Settings& settings = plan.settings;
  constexpr const char* method = "sasl.oauthbearer.method";
  constexpr const char* unsecured = "enable.sasl.oauthbearer.unsecure.jwt";
  constexpr const char* metadata = "sasl.oauthbearer.metadata.authentication.type";
  constexpr const char* endpoint = "sasl.oauthbearer.token.endpoint.url";
  if (!is_set_to(settings, method, "oidc")) {
    if (is_set_to(settings, unsecured, "true")) return std::nullopt;
    return SettingConflict{mechanism, "OAUTHBEARER has no way to get a token",
                           R"(set `sasl.oauthbearer.method = "oidc"`, or choose another mechanism)"};
  }
  if (is_set_to(settings, unsecured, "true"))
    return SettingConflict{unsecured, "`oidc` gets real tokens", "leave it out"};
  if (is_set_to(settings, metadata, "aws_iam"))
    return SettingConflict{metadata, "librdkafka cannot get a token from AWS itself",
                           "use SCRAM, or certificates"};
  if (const auto url = settings.find(endpoint);
      url != settings.end() && !url->second.starts_with("https://") && !url->second.starts_with("http://"))
    return SettingConflict{endpoint, "it is no web address", "start it with https://"};
  if (std::string cause = oidc_error(plan); !cause.empty())
    return SettingConflict{method, std::move(cause), "change that in [kafka]"};
  return std::nullopt;
}

std::optional<SettingConflict> find_sasl_conflict(const KafkaPlan& plan) {
  const Settings& settings = plan.settings;
  if (!is_set_to(settings, "security.protocol", "sasl_ssl") &&
      !is_set_to(settings, "security.protocol", "sasl_plaintext"))
    return std::nullopt;
  const char* mechanism = settings.contains("sasl.mechanisms") ? "sasl.mechanisms" : "sasl.mechanism";
  if (is_set_to(settings, mechanism, "OAUTHBEARER")) return find_oauth_conflict(plan, mechanism);
  const bool is_default = !settings.contains(mechanism);
  if ((is_default || is_set_to(settings, mechanism, "GSSAPI")) &&
      !setting_error("builtin.features", "sasl_gssapi").empty()) {
    return SettingConflict{
        is_default ? "security.protocol" : mechanism,
        "this build's librdkafka has no Kerberos (GSSAPI), which is the default mechanism",
        "give another `sasl.mechanism`, or build with -DTIDEGATE_RDKAFKA as docs/kafka.md says"};
  }
  return std::nullopt;
}

}  // namespace

std::optional<SettingConflict> find_conflict(const Plan& plan, const KafkaPlan& kafka) {
  const bool writes = writes_topics(plan);
  if (!writes && !reads_topics(plan)) return std::nullopt;
  if (auto conflict = find_sasl_conflict(kafka)) return conflict;
  const KafkaPlan probed = offline(kafka, false);
  const std::string cause = client_creation_error(probed, writes);
  if (cause.empty()) return std::nullopt;
  const bool is_of_idempotence = cause.find("enable.idempotence") != std::string::npos;
  SettingConflict conflict{
      probed.settings.begin()->first, cause,
      is_of_idempotence ? "leave it out: tidegate needs idempotence, so that no record is lost or reordered"
                        : "change it, or leave it out"};
  // librdkafka's message may name a setting by an alias, or not at all. So the setting to blame is the first
  // whose removal changes the message.
  for (const auto& [name, value] : probed.settings) {
    KafkaPlan without = probed;
    without.settings.erase(name);
    if (client_creation_error(without, writes) == cause) continue;
    conflict.setting = name;
    break;
  }
  return conflict;
}

void check_tls_files(const Plan& plan) {
  if (!writes_topics(plan) && !reads_topics(plan)) return;
  const std::string cause = client_creation_error(offline(plan.kafka, true), false);
  if (!cause.empty()) throw UsageError(fmt::format("{}: [kafka]: {}", plan.file, cause));
  // librdkafka opens these only when it wants a token.
  for (const auto& [name, path] : plan.kafka.settings) {
    if (name.starts_with("sasl.oauthbearer.") && name.ends_with(".file") && ::access(path.c_str(), R_OK) != 0)
      throw UsageError(fmt::format("{}: [kafka]: `{}` cannot be read: {}", plan.file, name, path));
  }
}

}  // namespace tidegate::kafka
