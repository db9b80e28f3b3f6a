#pragma once

#include <optional>
#include <string>

#include "plan/plan.hpp"

// Finds the settings that a start would fail on, by making the clients that it would make. They are given no
// brokers, so nothing here touches the network.
namespace tidegate::kafka {

struct SettingConflict {
  std::string setting;  ///< The pipeline's setting to point the error at.
  std::string cause;
  std::string hint;
};

/// Finds settings that are each valid, but do not work together or for the clients that the plan needs. It
/// opens no certificate and no key, since many commands read a pipeline and never connect.
std::optional<SettingConflict> find_conflict(const Plan& plan, const KafkaPlan& kafka);

/// Throws a UsageError if a certificate or a key cannot be loaded.
void check_tls_files(const Plan& plan);

}  // namespace tidegate::kafka
