#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/file/file_claims.hpp"
#include "connectors/file/file_cursor.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// A partition of an earlier run, with the file that it continues in.
struct SavedFile {
  FileCursor cursor;              ///< Its path is updated if the file has moved.
  std::optional<InputFile> file;  ///< Absent for a stream, or a file that was deleted after it was read.
};

/// Finds the file of each cursor by its content, and claims it. `matches` are the paths that the source's
/// patterns match now. Throws a Failure that says what to do if a file is missing, truncated or replaced.
std::vector<SavedFile> find_saved_files(const SourcePlan& source, const std::vector<std::string>& matches,
                                        std::vector<FileCursor> cursors, FileClaims& claims);

}  // namespace tidegate
