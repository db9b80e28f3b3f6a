#pragma once

#include <sys/types.h>

#include <filesystem>
#include <initializer_list>
#include <string_view>

// A state holds whole records, so only its owner may read it.
namespace tidegate {

inline constexpr mode_t private_file_mode = 0600;

/// Makes the directory, with its parents, for its owner alone. `own_files` are those that belong in it. A
/// directory that is there already is closed to other users unless it holds anything else, and so are those
/// files. What was shared with a group, and nobody else, stays so. Throws a `filesystem_error`.
void make_private_directory(const std::filesystem::path& directory,
                            std::initializer_list<std::string_view> own_files);

}  // namespace tidegate
