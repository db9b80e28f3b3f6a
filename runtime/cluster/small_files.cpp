#include "runtime/cluster/small_files.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <sstream>

#include "messages/failure.hpp"

namespace tidegate::cluster {

void replace_file(const std::filesystem::path& path, const std::string& text) {
  const std::filesystem::path draft = path.string() + ".new";
  std::ofstream file(draft);
  if (!(file << text << std::flush) || std::rename(draft.c_str(), path.c_str()) != 0)
    throw Failure(fmt::format("cannot write {}: {}", path.string(), std::strerror(errno)));
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace tidegate::cluster
