#include "connectors/kafka/settings_check.hpp"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/transactional_writer.hpp"

namespace tidegate::kafka {
namespace {

/// Removes every setting that would make a client connect, log, or run a program.
KafkaPlan offline(KafkaPlan plan, bool with_tls_files) {
  for (const char* name : {"bootstrap.servers", "metadata.broker.list", "group.id", "transactional.id",
                           "debug", "sasl.oauthbearer.method", "sasl.kerberos.min.time.before.relogin"})
    plan.settings.erase(name);
  std::erase_if(plan.settings,
                [&](const auto& one) { return !with_tls_files && one.first.starts_with("ssl."); });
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

/// librdkafka would wait for ever for a token, which only a program's own callback could give it.
std::optional<SettingConflict> find_oauth_conflict(const Settings& settings) {
  const auto is = [&](const char* name, const char* value) {
    const auto given = settings.find(name);
    return given != settings.end() && absl::EqualsIgnoreCase(given->second, value);
  };
  const char* mechanism = settings.contains("sasl.mechanisms") ? "sasl.mechanisms" : "sasl.mechanism";
  const bool uses_sasl = is("security.protocol", "sasl_ssl") || is("security.protocol", "sasl_plaintext");
  if (!uses_sasl || !is(mechanism, "OAUTHBEARER")) return std::nullopt;
  if (!is("sasl.oauthbearer.method", "oidc")) {
    if (is("enable.sasl.oauthbearer.unsecure.jwt", "true")) return std::nullopt;
    return SettingConflict{mechanism, "OAUTHBEARER has no way to get a token",
                           R"(set `sasl.oauthbearer.method = "oidc"`, or choose another mechanism)"};
  }
  for (const char* name : {"sasl.oauthbearer.client.id", "sasl.oauthbearer.client.secret",
                           "sasl.oauthbearer.token.endpoint.url"}) {
    if (!settings.contains(name))
      return SettingConflict{"sasl.oauthbearer.method", fmt::format("`oidc` needs `{}`", name),
                             "add it to [kafka]"};
  }
  return std::nullopt;
}

}  // namespace

std::optional<SettingConflict> find_conflict(const Plan& plan, const KafkaPlan& kafka) {
  const bool writes = writes_topics(plan);
  if (!writes && !reads_topics(plan)) return std::nullopt;
  if (auto conflict = find_oauth_conflict(kafka.settings)) return conflict;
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
}

}  // namespace tidegate::kafka
