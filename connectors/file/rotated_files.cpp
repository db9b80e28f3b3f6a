#include "connectors/file/rotated_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <tuple>

namespace tidegate {
namespace {

namespace fs = std::filesystem;

struct Sibling {
  std::string path;
  FileStatus status;
};

/// The other readable regular files of the folder, newest first.
std::vector<Sibling> siblings_of(const std::string& path) {
  std::vector<Sibling> siblings;
  std::error_code error;
  const fs::path own(path);
  for (fs::directory_iterator entry(own.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename() == own.filename()) continue;
    const std::string other = entry->path().string();
    const auto status = status_of(other);
    if (status && status->kind == FileStatus::Kind::regular && ::access(other.c_str(), R_OK) == 0) {
      siblings.push_back({other, *status});
    }
  }
  std::sort(siblings.begin(), siblings.end(), [](const Sibling& left, const Sibling& right) {
    return std::tie(right.status.modified, left.path) < std::tie(left.status.modified, right.path);
  });
  return siblings;
}

/// What rotation added to a name, split into the digits and all else.
struct Suffix {
  std::string shape;
  std::string digits;

  Suffix(const std::string& path, const std::string& other) {
    const std::string name = fs::path(other).filename().string();
    for (const char byte : name.substr(fs::path(path).stem().string().size())) {
      const bool is_digit = byte >= '0' && byte <= '9';
      if (is_digit) digits += byte;
      if (!is_digit || !shape.ends_with('0')) shape += is_digit ? '0' : byte;
    }
  }

  /// Dates grow with each rotation, while a counter such as `.2` grows with age.
  bool is_older_than(const Suffix& other) const {
    constexpr std::size_t shortest_date = 6;
    if (digits.size() >= shortest_date) return digits < other.digits;
    return std::pair(digits.size(), digits) > std::pair(other.digits.size(), other.digits);
  }
};

std::optional<InputFile> best_fit(const std::vector<Sibling>& siblings, const std::string& path,
                                  const FileMark& mark, std::string_view head, const FileClaims& claims) {
  std::optional<InputFile> best;
  int best_score = -1;
  for (const Sibling& sibling : siblings) {
    const bool same_inode = sibling.status.inode == mark.inode;
    const bool named = is_rotated_name(path, sibling.path);
    // Every file matches a mark at offset 0, so there the name and the inode or the head must match too.
    if (mark.offset == 0 && !(named && (same_inode || !head.empty()))) continue;
    const int score = (same_inode ? 2 : 0) + (named ? 1 : 0);
    if (score <= best_score || sibling.status.size < mark.offset || claims.holds(sibling.status)) continue;
    auto file = InputFile::open(sibling.path);
    if (!file || !mark.matches(*file) || file->head(head.size()).view() != head) continue;
    if (!same_inode && claims.covers(*file)) continue;
    best = std::move(file);
    best_score = score;
  }
  return best;
}

std::vector<InputFile> open_between(std::vector<Sibling> siblings, const std::string& path,
                                    const FileStatus& older, const FileStatus& newer,
                                    const FileClaims& claims) {
  std::erase_if(siblings, [&](const Sibling& sibling) { return !is_rotated_name(path, sibling.path); });
  const auto found = std::find_if(siblings.begin(), siblings.end(), [&](const Sibling& sibling) {
    return sibling.status.identity() == older.identity();
  });
  if (found == siblings.end()) return {};
  const Sibling start = *found;
  const std::string shape = Suffix(path, start.path).shape;

  // Files that are written within one tick of the clock have the same time.
  const auto is_older = [&](const Sibling& left, const Sibling& right) {
    if (left.status.modified != right.status.modified) return left.status.modified < right.status.modified;
    return Suffix(path, left.path).is_older_than(Suffix(path, right.path));
  };
  std::erase_if(siblings, [&](const Sibling& sibling) {
    return Suffix(path, sibling.path).shape != shape || !is_older(start, sibling);
  });
  std::stable_sort(siblings.begin(), siblings.end(), is_older);

  std::vector<InputFile> later;
  for (const Sibling& sibling : siblings) {
    if (sibling.status.identity() == newer.identity()) break;
    auto file = InputFile::open(sibling.path);
    if (file && !claims.covers(*file)) later.push_back(std::move(*file));
  }
  return later;
}

/// Repeats a search until the folder stays the same during it. Rotation renames one file after another, and a
/// search that overlaps it can miss any of them.
template <class Search>
auto search_settled(const std::string& path, const Search& search) {
  constexpr int most_tries = 50;
  const auto same = [](const Sibling& left, const Sibling& right) {
    return left.path == right.path && left.status.inode == right.status.inode;
  };
  std::vector<Sibling> before = siblings_of(path);
  for (int tries = 1;; ++tries) {
    auto found = search(before);
    std::vector<Sibling> after = siblings_of(path);
    if (tries == most_tries ||
        std::is_permutation(before.begin(), before.end(), after.begin(), after.end(), same))
      return found;
    before = std::move(after);
  }
}

}  // namespace

bool is_rotated_name(const std::string& path, const std::string& other) {
  const fs::path own(path);
  const std::string stem = own.stem().string();
  const std::string name = fs::path(other).filename().string();
  return path != other && own.parent_path() == fs::path(other).parent_path() && name.size() > stem.size() &&
         name.starts_with(stem) && std::isalnum(static_cast<unsigned char>(name[stem.size()])) == 0;
}

std::optional<InputFile> find_rotated(const std::string& path, const FileMark& mark, std::string_view head,
                                      const FileClaims& claims) {
  return search_settled(path,
                        [&](const auto& siblings) { return best_fit(siblings, path, mark, head, claims); });
}

std::optional<InputFile> find_shorter_copy(const std::string& path, const FileMark& mark,
                                           std::string_view head, const FileClaims& claims) {
  for (const Sibling& sibling : siblings_of(path)) {
    if (!is_rotated_name(path, sibling.path) || sibling.status.size >= mark.offset) continue;
    auto file = InputFile::open(sibling.path);
    if (!file || claims.covers(*file)) continue;
    const Bytes start = file->head(head.size());
    if (!start.empty() && head.starts_with(start.view())) return file;
  }
  return std::nullopt;
}

std::vector<InputFile> find_rotated_between(const std::string& path, const FileStatus& older,
                                            const FileStatus& newer, const FileClaims& claims) {
  return search_settled(
      path, [&](const auto& siblings) { return open_between(siblings, path, older, newer, claims); });
}

}  // namespace tidegate
