#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/row_columns.hpp"

namespace tidegate {

/// A feature that is new, or whose definition has changed.
struct WantedRows {
  std::string_view fingerprint;
  const std::vector<RowColumn>& columns;
  const std::map<std::string, std::string>& computed;  ///< The `fields` of its source.
};

/// Whether a saved row set gives this feature the answers that a rebuild would. `fingerprints` are those of
/// the features that its rows were kept for.
bool rows_suffice(const WantedRows& wanted, const std::vector<RowColumn>& columns,
                  const std::vector<std::string_view>& fingerprints);

/// Whether it would once the feature's window had filled, if it kept more rows and columns from now on.
/// Returns how far back from a read it has kept rows so far.
std::optional<Duration> rows_can_grow(const WantedRows& wanted, const std::vector<RowColumn>& columns,
                                      const std::vector<std::string_view>& fingerprints);

}  // namespace tidegate
