#pragma once

#include <string>
#include <string_view>
#include <vector>

// glob(3) patterns, in which a backslash escapes the next character, and `**` stands for any number of
// folders. A pattern that matches a folder stands for the Parquet and Avro files in it, at any depth. No
// wildcard matches the markers that Spark and Hadoop leave beside their files.
namespace tidegate {

struct SourcePlan;

inline constexpr std::string_view s3_scheme = "s3://";

inline bool is_s3_path(const std::string& path) {
  return path.starts_with(s3_scheme);
}
bool is_in_s3(const SourcePlan& source);
/// Whether any of its inputs can be read only once.
bool reads_pipe(const SourcePlan& source);

/// The local paths that match, sorted bytewise. A file whose very name is the pattern, such as `a[1].csv`,
/// matches if no other does. A folder that has only files of other formats is itself a match.
std::vector<std::string> expand_pattern(const std::string& pattern);

/// Says that the pattern has no match.
std::string describe_no_match(const std::string& pattern);

/// Whether a file at `path` would match.
bool matches_pattern(const std::string& pattern, const std::string& path);

bool has_wildcards(const std::string& pattern);
/// Whether it is a glob, or is or may be a folder.
bool may_match_many(const std::string& pattern);
/// The pattern that matches only this path.
std::string escape_pattern(const std::string& path);
std::string unescape_pattern(const std::string& pattern);

/// The folders in which a match could appear.
std::vector<std::string> folders_of_pattern(const std::string& pattern);

}  // namespace tidegate
