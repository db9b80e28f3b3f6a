#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tidegate {

/// If there are several paths, and they differ only in a date with or without an hour: a glob for them and
/// for those of other dates. The year must come first, so that the order of the names is that of the dates.
std::optional<std::string> glob_of_dated_names(const std::vector<std::string>& paths);

}  // namespace tidegate
