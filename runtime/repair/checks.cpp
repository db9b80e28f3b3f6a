#include "runtime/repair/checks.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tidegate {

std::vector<std::string> failed_checks(const RepairReport& report, std::uint64_t rejects,
                                       const RepairAllowance& allow) {
  std::vector<std::string> failed;
  if (rejects > allow.rejects)
    failed.push_back(
        fmt::format("rejects: {0} of the export's records cannot be used (--allow-rejects {0})", rejects));
  for (const FeatureReport& feature : report.features) {
    if (feature.missing > allow.missing) {
      failed.push_back(fmt::format(
          "entities: the replay lacks {0} that `{1}` has live (--allow-missing {0} keeps them as they are)",
          feature.missing, feature.name));
    }
    if (feature.duplicates > allow.duplicates) {
      failed.push_back(
          fmt::format("duplicates: the replay gives `{1}` {0} duplicate keys (--allow-duplicates {0})",
                      feature.duplicates, feature.name));
    }
    if (feature.older > 0)
      failed.push_back(
          fmt::format("event times: {} keys of `{}` would go back in time", feature.older, feature.name));
  }
  return failed;
}

bool can_help(const RepairReport& report) {
  return report.raises_watermark || std::ranges::any_of(report.features, [](const FeatureReport& feature) {
           return feature.differing + feature.store_differing.value_or(0) > 0;
         });
}

}  // namespace tidegate
