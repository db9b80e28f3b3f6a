#pragma once

#include <map>
#include <string>

#include "plan/plan.hpp"

namespace tidegate {

/// Values as text, by their dotted names in the pipeline file, such as `features.risk.ttl`.
using SettingsByName = std::map<std::string, std::string>;

/// The settings that all nodes of a cluster must share: all that decides an answer or where it goes, and no
/// secret. A cluster stores them when it is made and refuses a node whose own differ, so they must never
/// change for a pipeline that has not changed. settings_table.hpp says which settings go in.
struct AgreedSettings {
  SettingsByName settings;
  SettingsByName details;  ///< Those that wire format 1 left out.
};

AgreedSettings agreed_settings_of(Plan plan);

/// For `Plan::version`. It is the same wherever the outputs go, and holds no secret.
std::string version_of(const Plan& plan);

}  // namespace tidegate
