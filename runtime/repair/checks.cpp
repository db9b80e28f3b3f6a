#include "runtime/repair/checks.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/count_text.hpp"

namespace tidegate {

std::vector<std::string> failed_checks(const RepairReport& report, std::uint64_t rejects,
                                       const std::vector<AggregateHazards>& hazards,
                                       const RepairAllowance& allow) {
  std::vector<std::string> failed;
  if (rejects > allow.rejects)
    failed.push_back(
        fmt::format("rejects: {0} of the export's records cannot be used (--allow-rejects {0})", rejects));
  if (report.landed_ahead > 0) {
    failed.push_back(fmt::format(
        "ahead of the log: the export has {} from the slice's watermark on, which could then be landed twice "
        "(`discard`, and start again once the watermark has passed them, or end the span earlier)",
        counted(report.landed_ahead, "row")));
  }
  for (std::size_t index = 0; index < report.features.size(); ++index) {
    const FeatureReport& feature = report.features[index];
    const auto& [ahead, incomplete, unmergeable, collateral, emptied] = hazards[index];
    if (emptied > allow.missing) {
      failed.push_back(
          fmt::format("lost start: `{0}` would be left with no row for {1}, whose earlier rows, if any, are "
                      "gone from the log (--allow-missing {2} removes them)",
                      feature.name, counted(emptied, "key"), emptied));
    }
    if (ahead > 0) {
      failed.push_back(
          fmt::format("ahead of the log: the export gives `{}` {} that the log has yet to deliver, and that "
                      "could then count twice (`discard`, and start again once the slice's watermark has "
                      "passed them, or leave them out)",
                      feature.name, counted(ahead, "row")));
    }
    if (collateral > allow.missing) {
      failed.push_back(
          fmt::format("shared times: `{}` would lose {} with the key and time of a corrected one (add those "
                      "records to the export; --allow-missing {} drops them)",
                      feature.name, counted(collateral, "other row"), collateral));
    }
    if (incomplete + unmergeable > allow.missing) {
      failed.push_back(
          fmt::format("folded rows: `{}` keeps only totals of its old rows, and for {} the replay has just a "
                      "part of those (give an export of every row, without --partial; --allow-missing {} "
                      "leaves {} uncorrected and gives {} the export's rows alone)",
                      feature.name, counted(incomplete + unmergeable, "key"), incomplete + unmergeable,
                      unmergeable, incomplete));
    }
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

std::string describe_refused_swap(const RepairReport& report) {
  return fmt::format("the swap is refused: {}", fmt::join(report.failed_checks, "; "));
}

bool swap_changes_anything(const RepairReport& report) {
  return report.raises_watermark || report.revised_windows > 0 || !report.partitions.empty() ||
         std::ranges::any_of(report.features, [](const FeatureReport& feature) {
           return feature.differing + feature.store_differing.value_or(0) > 0;
         });
}

}  // namespace tidegate
