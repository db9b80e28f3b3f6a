#pragma once

#include <filesystem>
#include <string>

namespace tidegate::cluster {

/// Replaces a small file whole and durably, for its owner alone. Throws a Failure.
void replace_file(const std::filesystem::path& path, const std::string& text);
/// Empty if it cannot be read.
std::string read_file(const std::filesystem::path& path);

}  // namespace tidegate::cluster
