#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"

// A fingerprint is a byte string of the settings that some saved data depends on. A checkpoint's manifest
// stores it, and the next start keeps that data only if its own pipeline gives the same bytes. So they must
// never change for a pipeline that has not changed. settings_table.hpp says which settings go in.
namespace tidegate {

struct PlanFingerprints {
  std::vector<std::string> features;  ///< For each feature: all that decides its rows and their meaning.
  std::vector<std::string> needs;     ///< For each trigger: all that decides the answers that it holds.
};

PlanFingerprints fingerprints_of(Plan plan);

/// The fingerprint of the sets of record fields by which needs `match` a feature's notifications.
std::string fingerprint_of_matches(const std::vector<std::vector<std::string>>& matches);

/// The settings of the feature with this fingerprint that decide what its rows hold: its aggregates, its
/// `values`, and whether it has a `store`. Throws a Failure if the bytes are no fingerprint.
FeaturePlan stored_values_of(std::string_view feature_fingerprint);

/// Whether the feature with this fingerprint has a `history` that ends at this time.
bool has_history_until(std::string_view feature_fingerprint, EventTime until);

/// Whether the feature with this fingerprint is published to a store.
bool is_published_to_store(std::string_view feature_fingerprint);

}  // namespace tidegate
