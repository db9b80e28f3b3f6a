#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/task_layout.hpp"
#include "plan/topology.hpp"

namespace tidegate {
struct Manifest;
class Redeployment;
struct TaskManifest;
}  // namespace tidegate

namespace tidegate::cluster {

/// A new version of a cluster's pipeline, as the metadata topic holds it. Of those with one number, the first
/// counts.
struct PipelineChange {
  std::uint64_t number = 0;         ///< From 1.
  std::string id;                   ///< Random.
  std::string text;                 ///< The pipeline file, with its `${VARIABLES}` as they were written.
  std::string version;              ///< Its `Plan::version`.
  std::uint64_t replaced_text = 0;  ///< A hash of the file that ran before.
  std::vector<TaskLayout> layouts;  ///< The last is its own. The first change also has that of version 0.

  std::vector<std::string> lost_starts;  ///< As `NodeOptions`'.
  TIDEGATE_FIELDS(number, id, text, version, replaced_text, layouts, lost_starts)
};

/// As `GateOptions::layouts`.
std::vector<TaskLayout> layouts_of(const std::vector<PipelineChange>& changes);

/// The manifest that a single node with all the tasks' state would have.
Manifest joined_manifest(const std::vector<TaskManifest>& tasks);
/// The change from `running`, which has left `saved`, to `wanted`. The caller fills in its id and texts.
PipelineChange next_change(const std::vector<PipelineChange>& earlier, const Plan& running,
                           const Plan& wanted, const Manifest& saved, const Redeployment& redeployment,
                           bool shares_rows);

}  // namespace tidegate::cluster
