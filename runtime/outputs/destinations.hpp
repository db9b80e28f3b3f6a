#pragma once

#include <string>
#include <vector>

#include "messages/plan.hpp"

namespace tidegate {

struct Destination {
  std::string name;  ///< As in `[outputs]`, or `feature-NAME`.
  std::string path;  ///< Empty for nowhere.
};

/// By output number.
std::vector<Destination> destinations_of(const Plan& plan);

/// Sends every output to a file in `folder`, as `--out` does. Throws a UsageError if a source would read one.
void redirect_outputs(Plan& plan, const std::string& folder);

}  // namespace tidegate
