#include "cluster/small_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <sstream>
#include <utility>

#include "base/failure.hpp"
#include "base/file_descriptor.hpp"
#include "storage/checkpoint/private_files.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate::cluster {

void replace_file(const std::filesystem::path& path, const std::string& text) {
  const std::filesystem::path draft = path.string() + ".new";
  const FileDescriptor file(
      ::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, private_file_mode));
  if (!file || std::cmp_not_equal(::write(file.get(), text.data(), text.size()), text.size()) ||
      ::fsync(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0)
    throw Failure(fmt::format("cannot write {}: {}", path.string(), std::strerror(errno)));
  sync_directory(path.parent_path());
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace tidegate::cluster
