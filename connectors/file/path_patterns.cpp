#include "connectors/file/path_patterns.hpp"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <memory>

#include "connectors/file/input_file.hpp"

namespace tidegate {

std::vector<std::string> expand_pattern(const std::string& pattern) {
  std::vector<std::string> paths;
  if (has_wildcards(pattern)) {
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
    if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0) {
      paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    }
    std::sort(paths.begin(), paths.end());
  }
  if (paths.empty() && status_of(unescape_pattern(pattern))) paths.push_back(unescape_pattern(pattern));
  return paths;
}

bool matches_pattern(const std::string& pattern, const std::string& path) {
  return path == unescape_pattern(pattern) ||
         ::fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
}

bool has_wildcards(const std::string& pattern) {
  return ::glob_pattern_p(pattern.c_str(), 1) != 0;
}

std::string escape_pattern(const std::string& path) {
  std::string escaped;
  for (const char byte : path) {
    if (std::string_view("\\*?[]").find(byte) != std::string_view::npos) escaped += '\\';
    escaped += byte;
  }
  return escaped;
}

std::string unescape_pattern(const std::string& pattern) {
  std::string path;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
    path += pattern[at];
  }
  return path;
}

std::vector<std::string> folders_of_pattern(const std::string& pattern) {
  const std::size_t slash = pattern.rfind('/');
  if (slash == std::string::npos) return {};
  return expand_pattern(pattern.substr(0, std::max<std::size_t>(slash, 1)));
}

}  // namespace tidegate
