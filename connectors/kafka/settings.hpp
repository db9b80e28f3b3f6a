#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"

// What a plan says about Kafka. Nothing here touches the network.
namespace tidegate::kafka {

inline constexpr std::string_view timestamp_field = "$kafka_timestamp";
inline constexpr std::string_view gaps_flag = "--skip-gaps";

/// The topic that an output's path names; empty if it names none.
inline std::string_view topic_of(std::string_view path) {
  return path.starts_with(topic_prefix) ? path.substr(topic_prefix.size()) : std::string_view{};
}

bool is_topic_name(std::string_view name);
bool reads_topics(const Plan& plan);
bool writes_topics(const Plan& plan);
bool has_brokers(const KafkaPlan& plan);

/// Sends decisions that were meant for a topic to standard output, and turns off the other outputs to topics.
void redirect_topic_outputs(Plan& plan);

/// The default `group.id`, which earlier releases also took as the default `transactional.id`. Like every
/// default name it is `tidegate-HASH`, and the hash covers the topics and the group of the pipeline.
std::string name_from_path(const Plan& plan);
/// The value of `group.id` or `transactional.id` if the pipeline gives it, or else a default that is the same
/// in every run of this pipeline.
std::string name_or_default(const Plan& plan, const std::string& setting);

bool is_known_setting(const std::string& name);
/// The settings that are suggested for a misspelt name.
const std::vector<std::string_view>& common_settings();
/// Why a known setting cannot have this value; empty if it can. Never shows a secret.
std::string setting_error(const std::string& name, const std::string& value);

/// `text` without the values of passwords, keys and the like.
std::string hide_secrets(const KafkaPlan& plan, std::string text);

}  // namespace tidegate::kafka
