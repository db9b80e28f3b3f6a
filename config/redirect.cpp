#include "config/redirect.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/failure.hpp"
#include "connectors/file/paths.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {

void redirect_outputs(Plan& plan, const std::string& folder) {
  const auto path_of = [&](const std::string& name) {
    if (name.find('/') != std::string::npos) {
      throw UsageError(
          fmt::format("--out cannot name a file for `{}`: rename the feature without a slash", name));
    }
    std::string path = (std::filesystem::absolute(folder) / (name + ".jsonl")).lexically_normal();
    for (const SourcePlan& source : plan.sources) {
      for (const std::string& pattern : source.paths) {
        if (pattern == "-" || !would_read(pattern, path)) continue;
        throw UsageError(fmt::format(
            "--out would write {}, which the source `{}` reads; choose another folder", path, source.name));
      }
    }
    return path;
  };
  name_outputs(plan, path_of);
  redirect_finalized(plan, folder);
}

}  // namespace tidegate
