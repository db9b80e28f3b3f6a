#include "connectors/file/paths.hpp"

#include <algorithm>

#include "connectors/file/input_file.hpp"
#include "connectors/file/path_patterns.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;

/// Keeps `..`, since dropping it would change where a path through a symbolic link leads.
std::string without_dots(const fs::path& path) {
  fs::path out;
  for (const fs::path& part : path) {
    if (part != ".") out /= part;
  }
  return out.string();
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), error);
  return error ? path.lexically_normal() : real;
}

}  // namespace

PipelineFolder::PipelineFolder(const std::string& pipeline_file)
    : folder_(fs::absolute(pipeline_file).parent_path()) {
  // A pipeline that comes through a descriptor, as with the shell's `<(...)`, is in no folder.
  if (folder_ == "/dev/fd" || pipeline_file == "/dev/stdin") folder_ = fs::current_path();
}

std::string PipelineFolder::input(const std::string& pattern) const {
  if (pattern == "-" || is_s3_path(pattern)) return pattern;
  // Hadoop's name for the same objects.
  if (pattern.starts_with("s3a://")) return std::string(pattern).erase(2, 1);
  return without_dots(fs::path(escape_pattern(folder_)) / pattern);
}

std::string PipelineFolder::output(const std::string& path) const {
  return path == "-" ? path : without_dots(folder_ / path);
}

bool would_read(const std::string& pattern, const std::string& output) {
  if (pattern == "-" || is_s3_path(pattern)) return false;
  const auto normal = [](const std::string& path) { return fs::path(path).lexically_normal(); };
  const std::optional<FileStatus> written = status_of(output);
  const auto is_output = [&](const std::string& file) {
    // A link that leads nowhere may come to lead to the output.
    const std::optional<FileStatus> read = status_of(file);
    return read ? written && read->identity() == written->identity() : resolved(file) == resolved(output);
  };
  return matches_pattern(normal(pattern), normal(output)) ||
         std::ranges::any_of(expand_pattern(pattern), is_output);
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing) || resolved(one) == resolved(other);
}

}  // namespace tidegate
