#include "connectors/file/path_patterns.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <memory>
#include <set>
#include <utility>

#include "base/failure.hpp"
#include "connectors/file/input_file.hpp"
#include "plan/plan.hpp"

namespace tidegate {
namespace {

bool is_marker(std::string_view name) {
  constexpr std::array<std::string_view, 6> names{"_SUCCESS",   "_metadata",  "_common_metadata",
                                                  "_temporary", "_delta_log", "_spark_metadata"};
  return std::ranges::count(names, name) > 0 || name.starts_with("_started_") ||
         name.starts_with("_committed_") || name.ends_with(".crc") || name.ends_with("_$folder$");
}

/// Hadoop's rule for what is not a part of a table.
bool is_hidden(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string_view::npos) ||
         is_marker(name);
}

bool is_table_file(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  return lower.ends_with(".parquet") || lower.ends_with(".avro");
}

bool is_folder(const std::string& path) {
  const std::optional<FileStatus> status = status_of(path);
  return status && status->kind == FileStatus::Kind::directory;
}

std::vector<std::string> names_in(const std::string& path) {
  return absl::StrSplit(path, '/', absl::SkipEmpty());
}

bool matches_name(const std::string& pattern, const std::string& name) {
  return name == unescape_pattern(pattern) ||
         (!is_marker(name) && ::fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0);
}

/// What glob(3) finds, in no order.
std::vector<std::string> glob_matches(const std::string& pattern, int flags = 0) {
  std::vector<std::string> paths;
  if (has_wildcards(pattern)) {
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
    if (::glob(pattern.c_str(), GLOB_NOSORT | flags, nullptr, &found) == 0) {
      paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    }
  }
  if (paths.empty() && status_of(unescape_pattern(pattern))) paths.push_back(unescape_pattern(pattern));
  return paths;
}

/// Finds the files in folders and below them. It enters a folder once, however many links lead to it.
class FolderWalk {
 public:
  std::vector<std::string> files_in(const std::string& folder) {
    visit(folder);
    return std::exchange(files_, {});
  }

 private:
  void visit(const std::string& folder) {
    const std::optional<FileStatus> status = status_of(folder);
    if (!status || !seen_.insert(status->identity()).second) return;
    std::error_code error;
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      if (is_hidden(entry->path().filename().string())) continue;
      entry->is_directory(gone) ? visit(entry->path()) : files_.push_back(entry->path());
    }
    if (error && error != std::errc::no_such_file_or_directory)
      throw Failure("cannot list " + folder + ": " + error.message());
  }

  std::set<std::pair<std::uint64_t, std::uint64_t>> seen_;
  std::vector<std::string> files_;
};

/// The part of a pattern before its first `**`, or all of it.
std::string before_any_depth(const std::string& pattern) {
  const std::size_t deep = (pattern + '/').find("/**/");
  return deep == std::string::npos ? pattern : pattern.substr(0, deep + 1);
}

}  // namespace

bool is_in_s3(const SourcePlan& source) {
  return !source.paths.empty() && is_s3_path(source.paths.front());
}

std::vector<std::string> expand_pattern(const std::string& pattern) {
  const std::string start = before_any_depth(pattern);
  const std::vector<std::string> roots = glob_matches(start);
  // A folder's listing tells what is surely no folder, which spares thousands of files a look each.
  std::vector<std::string> may_be_folders = glob_matches(start, GLOB_ONLYDIR);
  std::ranges::sort(may_be_folders);
  const auto matches = [&](const std::string& path) { return matches_pattern(pattern, path); };
  std::vector<std::string> paths;
  FolderWalk walk;
  for (const std::string& root : roots) {
    if (!matches_pattern(start, root)) continue;
    if (!std::ranges::binary_search(may_be_folders, root) || !is_folder(root)) {
      paths.push_back(root);
      continue;
    }
    const std::vector<std::string> files = walk.files_in(root);
    const std::size_t before = paths.size();
    std::ranges::copy_if(files, std::back_inserter(paths), matches);
    if (start == pattern && paths.size() == before && (!files.empty() || roots.size() == 1))
      paths.push_back(root);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::string describe_no_match(const std::string& pattern) {
  const std::string path = unescape_pattern(pattern);
  if (has_wildcards(pattern)) return "no file matches " + path;
  return "there is no file " + path + (is_s3_path(path) ? ", and no Parquet or Avro file under it" : "");
}

bool matches_pattern(const std::string& pattern, const std::string& path) {
  if (path == unescape_pattern(pattern)) return true;
  const std::vector<std::string> names = names_in(path);
  // For each count of the path's first names, whether the pattern so far matches those.
  std::vector<bool> reached(names.size() + 1);
  reached[0] = true;
  const auto pass_any_depth = [&] {
    for (std::size_t name = 0; name < names.size(); ++name)
      reached[name + 1] = reached[name + 1] || (reached[name] && !is_hidden(names[name]));
  };
  for (const std::string& part : names_in(pattern)) {
    if (part == "**") {
      pass_any_depth();
      continue;
    }
    for (std::size_t name = names.size(); name > 0; --name)
      reached[name] = reached[name - 1] && matches_name(part, names[name - 1]);
    reached[0] = false;
  }
  if (!reached.back() && is_table_file(path)) pass_any_depth();
  return reached.back();
}

bool may_match_many(const std::string& pattern) {
  return has_wildcards(pattern) || is_s3_path(pattern) || is_folder(unescape_pattern(pattern));
}

bool reads_pipe(const SourcePlan& source) {
  if (is_in_s3(source)) return false;
  const auto is_pipe = [](const std::string& path) {
    const auto status = status_of(path);
    return status && status->kind == FileStatus::Kind::stream;
  };
  return std::ranges::any_of(source.paths, [&](const std::string& pattern) {
    return pattern == "-" || std::ranges::any_of(expand_pattern(pattern), is_pipe);
  });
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
  std::vector<std::string> folders = glob_matches(pattern.substr(0, std::max<std::size_t>(slash, 1)));
  if (is_folder(unescape_pattern(pattern))) folders.push_back(unescape_pattern(pattern));
  std::sort(folders.begin(), folders.end());
  return folders;
}

}  // namespace tidegate
