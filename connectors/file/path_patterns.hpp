#pragma once

#include <string>
#include <vector>

// glob(3) patterns, in which a backslash escapes the next character.
namespace tidegate {

/// The paths that match, sorted bytewise. A file whose very name is the pattern, such as `a[1].csv`, matches
/// if no other does.
std::vector<std::string> expand_pattern(const std::string& pattern);

/// Whether a file at `path` would match.
bool matches_pattern(const std::string& pattern, const std::string& path);

bool has_wildcards(const std::string& pattern);
/// The pattern that matches only this path.
std::string escape_pattern(const std::string& path);
std::string unescape_pattern(const std::string& pattern);

/// The folders in which a match could appear.
std::vector<std::string> folders_of_pattern(const std::string& pattern);

}  // namespace tidegate
