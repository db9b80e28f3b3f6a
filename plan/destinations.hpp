#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate {

/// Outputs are addressed by number: first these six, then one for each feature, which is used if the feature
/// is published.
namespace output {
inline constexpr std::size_t decisions = 0;
inline constexpr std::size_t diverted = 1;
inline constexpr std::size_t late = 2;
inline constexpr std::size_t rejects = 3;
inline constexpr std::size_t corrections = 4;
inline constexpr std::size_t alerts = 5;
inline constexpr std::size_t first_feature = 6;
}  // namespace output

/// Where one output goes.
struct Destination {
  std::string name;  ///< As in `[outputs]`, or `feature-NAME`.
  std::string path;  ///< As in OutputsPlan; empty if the output is discarded.
};

/// The destinations of all outputs, indexed by output number.
std::vector<Destination> destinations_of(const Plan& plan);

/// Such as "standard output" or "the topic `decisions`", for messages.
std::string describe_destination(const std::string& path);

/// The format that the extension of a destination stands for.
OutputFormat format_of_path(const std::string& path);

/// Gives every output the path that `path_of` makes of its name, and JSON lines as its format.
void name_outputs(Plan& plan,
                  const std::function<std::string(const std::string&)>& path_of = std::identity{});

/// Gives the plan these outputs and no others: nothing is published, finalized or alerted on, and a degraded
/// decision stays with the rest. It is for a replay that must not touch what the pipeline writes.
void replace_outputs(Plan& plan, OutputsPlan outputs);

}  // namespace tidegate
