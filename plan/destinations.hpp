#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate {

struct Destination {
  std::string name;  ///< As in `[outputs]`, or `feature-NAME`.
  std::string path;  ///< Empty for nowhere.
};

/// By output number.
std::vector<Destination> destinations_of(const Plan& plan);

/// Such as "standard output" or "the topic `decisions`", for messages.
std::string describe_destination(const std::string& path);

/// Gives every output the path that `path_of` makes of its name.
void name_outputs(Plan& plan,
                  const std::function<std::string(const std::string&)>& path_of = std::identity{});

/// Sends every output to a file in `folder`, as `--out` does. Throws a UsageError if a source would read one.
void redirect_outputs(Plan& plan, const std::string& folder);

}  // namespace tidegate
