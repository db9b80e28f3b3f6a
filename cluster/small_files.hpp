#pragma once

#include <filesystem>
#include <string>

namespace tidegate::cluster {

/// Replaces a small file atomically and durably. Only its owner can read it. Throws a Failure if it cannot.
void replace_file(const std::filesystem::path& path, const std::string& text);
/// Returns the file's contents, or an empty text if it cannot be read.
std::string read_file(const std::filesystem::path& path);

}  // namespace tidegate::cluster
