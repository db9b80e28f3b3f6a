#include "runtime/pipeline/paths.hpp"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <vector>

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

std::vector<std::string> matches(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> files;
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0) {
    files.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return files;
}

}  // namespace

PipelineFolder::PipelineFolder(const std::string& pipeline_file)
    : folder_(fs::absolute(pipeline_file).parent_path()) {}

std::string PipelineFolder::input(const std::string& pattern) const {
  if (pattern == "-") return pattern;
  return without_dots(fs::path(escape_pattern(folder_)) / pattern);
}

std::string escape_pattern(const std::string& path) {
  std::string escaped;
  for (const char letter : path) {
    if (std::string_view("\\*?[]").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string PipelineFolder::output(const std::string& path) const {
  return path == "-" ? path : without_dots(folder_ / path);
}

bool has_wildcard(std::string_view pattern) {
  for (std::size_t at = 0; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
    if (pattern[at] == '*' || pattern[at] == '?' || pattern[at] == '[') return true;
  }
  return false;
}

bool matches_a_file(const std::string& pattern) {
  return !matches(pattern).empty();
}

bool would_read(const std::string& pattern, const std::string& output) {
  if (pattern == "-") return false;
  const auto normal = [](const std::string& path) { return fs::path(path).lexically_normal(); };
  return fnmatch(normal(pattern).c_str(), normal(output).c_str(), FNM_PATHNAME | FNM_PERIOD) == 0 ||
         std::ranges::any_of(matches(pattern),
                             [&](const std::string& file) { return is_same_file(file, output); });
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing) || resolved(one) == resolved(other);
}

}  // namespace tidegate
