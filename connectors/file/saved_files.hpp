#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/file/file_claims.hpp"
#include "connectors/file/file_cursor.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// A partition of an earlier run, as it is today.
struct SavedFile {
  FileCursor cursor;              ///< With today's path.
  std::optional<InputFile> file;  ///< Absent if it is a stream, or was deleted after it was read.
};

/// Finds the file of each cursor by its content, and claims it. `matches` are the source's paths today.
/// Throws a Failure that says what to do if one is missing, truncated or replaced.
std::vector<SavedFile> find_saved_files(const SourcePlan& source, const std::vector<std::string>& matches,
                                        std::vector<FileCursor> cursors, FileClaims& claims);

}  // namespace tidegate
