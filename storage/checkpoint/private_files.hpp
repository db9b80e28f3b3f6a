#pragma once

#include <sys/types.h>

#include <filesystem>
#include <initializer_list>
#include <string_view>

// A state holds whole records, so only its owner may read it.
namespace tidegate {

inline constexpr mode_t private_file_mode = 0600;

/// Creates the directory, with its parents, so that only its owner has access. `own_files` names the files
/// that belong in it. An existing directory is closed to other users unless it holds anything else, and so
/// are those files. Access that was given to a group, and to nobody else, is left as it is. Throws a
/// `filesystem_error`.
void make_private_directory(const std::filesystem::path& directory,
                            std::initializer_list<std::string_view> own_files);

}  // namespace tidegate
