#pragma once

#include <span>
#include <string_view>

namespace tidegate::http {

struct DashboardFile {
  std::string_view name, content;
};

/// The files of this folder and the libraries that they use, which CMake puts into the binary.
std::span<const DashboardFile> dashboard_files();

}  // namespace tidegate::http
