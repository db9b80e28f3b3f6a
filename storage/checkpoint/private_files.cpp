#include "storage/checkpoint/private_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace tidegate {
namespace {

namespace fs = std::filesystem;

/// Only an owner can change a mode, and a mounted volume may belong to another user, so this may do nothing.
void close_to_others(const fs::path& path, fs::perms unless_none_of) {
  std::error_code not_ours;
  if ((fs::status(path, not_ours).permissions() & unless_none_of) == fs::perms::none) return;
  fs::permissions(path, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, not_ours);
}

}  // namespace

void make_private_directory(const fs::path& directory, std::initializer_list<std::string_view> own_files) {
  const fs::path named = directory.has_filename() ? directory : directory.parent_path();
  if (named.has_parent_path()) fs::create_directories(named.parent_path());
  if (::mkdir(directory.c_str(), S_IRWXU) == 0) return;
  if (const std::error_code cause(errno, std::generic_category()); cause != std::errc::file_exists)
    throw fs::filesystem_error("cannot make the directory", directory, cause);

  bool holds_other_files = false;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    if (std::ranges::find(own_files, entry.path().filename().string()) == own_files.end()) {
      holds_other_files = true;
    } else {
      close_to_others(entry.path(), fs::perms::others_all);
    }
  }
  if (holds_other_files) return;
  // An empty directory got its mode before it was meant for a state, so its group loses access too.
  close_to_others(directory, fs::is_empty(directory) ? fs::perms::all : fs::perms::others_all);
}

}  // namespace tidegate
