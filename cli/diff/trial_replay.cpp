#include "cli/diff/trial_replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/count_text.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/file/input_file.hpp"
#include "connectors/file/path_patterns.hpp"
#include "plan/destinations.hpp"

namespace tidegate::diff {
namespace {

std::set<std::string> pipes_of(const Plan& plan) {
  std::set<std::string> pipes;
  for (const SourcePlan& source : plan.sources) {
    for (const std::string& pattern : source.paths) {
      if (pattern == "-") pipes.insert("standard input");
      if (pattern == "-" || is_s3_path(pattern)) continue;
      for (const std::string& path : expand_pattern(pattern)) {
        const auto status = status_of(path);
        if (status && status->kind == FileStatus::Kind::stream) pipes.insert(path);
      }
    }
  }
  return pipes;
}

/// Calls `visit(name, has_same_input, old_number, new_number)` for each source that both pipelines read.
template <class Visit>
void for_each_shared_source(const Plan& old_plan, const Plan& new_plan, Visit visit) {
  for (std::size_t number = 0; number < old_plan.sources.size(); ++number) {
    const SourcePlan& source = old_plan.sources[number];
    const auto other = std::ranges::find(new_plan.sources, source.name, &SourcePlan::name);
    if (other == new_plan.sources.end() || source.from || other->from) continue;
    visit(source.name, source.paths == other->paths && source.kafka == other->kafka, number,
          static_cast<std::size_t>(other - new_plan.sources.begin()));
  }
}

}  // namespace

RunResult replay_into(Plan plan, const std::string& path, const RunOptions& options) {
  replace_outputs(plan, {.decisions = path});
  try {
    RunResult result = replay(plan, options);
    if (result.interrupted) throw Failure("the replay was interrupted");
    fail_if_unusable(plan, result);
    if (!result.lateness.empty()) throw Failure(result.lateness + "Nothing was compared.");
    return result;
  } catch (const Failure& failure) {
    throw Failure(fmt::format("{}: {}", plan.file, failure.what()));
  }
}

void check_shared_inputs(const Plan& old_plan, const Plan& new_plan) {
  const std::set<std::string> old_pipes = pipes_of(old_plan);
  for (const std::string& pipe : pipes_of(new_plan)) {
    if (!old_pipes.contains(pipe)) continue;
    throw UsageError(fmt::format(
        "both pipelines read {}, which can be read only once; save it to a file, and name that as the `path`",
        pipe));
  }
  for_each_shared_source(
      old_plan, new_plan, [](const std::string& name, bool is_same, std::size_t, std::size_t) {
        if (!is_same)
          log_warning("the pipelines name different inputs for the source `{}`, and each reads its own",
                      name);
      });
}

void warn_of_changed_inputs(const Plan& old_plan, const Plan& new_plan, const BothSides<RunResult>& results) {
  const auto records = [&](std::size_t side, std::size_t source) {
    return results[side].sources[source].used + results[side].sources[source].rejected;
  };
  for_each_shared_source(
      old_plan, new_plan, [&](const std::string& name, bool is_same, std::size_t in_old, std::size_t in_new) {
        if (!is_same || records(old_side, in_old) == records(new_side, in_new)) return;
        log_warning(
            "the source `{}` gave the old pipeline {} and the new one {}; if it is still growing, set --to",
            name, counted_with_commas(records(old_side, in_old), "record"),
            with_commas(records(new_side, in_new)));
      });
}

}  // namespace tidegate::diff
