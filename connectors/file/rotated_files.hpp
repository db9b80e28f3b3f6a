#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/file/file_claims.hpp"

// Searches the folder of a partition's `path` for the files that rotation made of it. Files that the source
// has claimed, and those that cannot be opened, are skipped.
namespace tidegate {

/// Whether `other` is named as rotation names `path`: `a.jsonl.1` or `a-2026-01-01.jsonl` for `a.jsonl`.
bool is_rotated_name(const std::string& path, const std::string& other);

/// The file that `mark` was made in, under another name, or else a copy of it that starts with `head`.
std::optional<InputFile> find_rotated(const std::string& path, const FileMark& mark, std::string_view head,
                                      const FileClaims& claims);

/// A copy that was taken before the reader got to `mark`, of a file that started with `head`.
std::optional<InputFile> find_shorter_copy(const std::string& path, const FileMark& mark,
                                           std::string_view head, const FileClaims& claims);

/// The files that were rotated after `older` and are numbered or dated as it is, oldest first. If `newer` is
/// among them, only those before it.
std::vector<InputFile> find_rotated_between(const std::string& path, const FileStatus& older,
                                            const FileStatus& newer, const FileClaims& claims);

}  // namespace tidegate
