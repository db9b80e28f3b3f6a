#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "base/failure.hpp"

namespace tidegate {

/// A new folder under TMPDIR that only this user can enter. It is removed with all that it holds.
class TemporaryFolder {
 public:
  /// `purpose` is a word for its name. Throws a Failure if it cannot be made.
  explicit TemporaryFolder(std::string_view purpose)
      : path_(std::filesystem::absolute(std::filesystem::temp_directory_path()) /
              fmt::format("tidegate-{}-XXXXXX", purpose)) {
    if (::mkdtemp(path_.data()) != nullptr) return;
    const std::string cause = std::generic_category().message(errno);
    throw Failure(fmt::format("cannot make {}: {}; set TMPDIR to another folder", path_, cause));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace tidegate
