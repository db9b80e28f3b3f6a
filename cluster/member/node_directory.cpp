#include "cluster/member/node_directory.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "cluster/small_files.hpp"
#include "storage/checkpoint/private_files.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate::cluster {
namespace {

namespace fs = std::filesystem;

constexpr const char* lock_file = "node.lock";
constexpr const char* process_file = "node.json";
constexpr const char* boot_file = "boot";
constexpr const char* name_file = "cluster";
constexpr const char* copies_folder = "copies";

std::vector<fs::path> copies_in(const fs::path& directory) {
  std::error_code absent;
  std::vector<fs::path> copies;
  for (const auto& entry : fs::directory_iterator(directory / copies_folder, absent)) {
    if (entry.path().filename().string().find("-task-") != std::string::npos) copies.push_back(entry.path());
  }
  return copies;
}

}  // namespace

// Unlike `flock`, a record lock tells who holds it. A process id in a file could have been reused by another
// process.
std::uint64_t NodeDirectory::lock_holder(const fs::path& directory) {
  const FileDescriptor file(::open((directory / lock_file).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock lock {
    .l_type = F_WRLCK
  };
  const bool is_held = file && ::fcntl(file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  return is_held && lock.l_pid > 0 ? static_cast<std::uint64_t>(lock.l_pid) : 0;
}

std::optional<NodeDirectory::ProcessInfo> NodeDirectory::read_process_info(const fs::path& directory) {
  const Json json = Json::parse(read_file(directory / process_file)).value_or(Json());
  const std::int64_t pid = json["pid"].integer().value_or(-1);
  if (pid < 0) return std::nullopt;
  return ProcessInfo{static_cast<std::uint64_t>(pid), json["address"].string()};
}

bool NodeDirectory::exists(const fs::path& directory) {
  std::error_code absent;
  return fs::is_directory(directory / copies_folder, absent) && fs::exists(directory / lock_file, absent);
}

void NodeDirectory::check(const fs::path& directory) {
  if (!SnapshotStore::exists(directory)) return;
  throw UsageError(
      fmt::format("{} holds the state of a single node, which a cluster cannot take over; give --state a new "
                  "directory, and the cluster output topics of its own",
                  directory.string()));
}

std::string NodeDirectory::read_cluster_name(const fs::path& directory) {
  return read_file(directory / name_file);
}

void NodeDirectory::write_cluster_name(const std::string& name) const {
  replace_file(directory_ / name_file, name);
}

NodeDirectory::NodeDirectory(const fs::path& directory)
    : directory_(fs::absolute(directory).lexically_normal()) {
  check(directory);
  try {
    make_private_directory(directory_, {lock_file, process_file, boot_file, name_file, copies_folder});
    make_private_directory(directory_ / copies_folder, {});
  } catch (const fs::filesystem_error& fault) {
    throw Failure(fmt::format("cannot open the state in {}: {}", directory.string(), fault.code().message()));
  }
  lock_ = FileDescriptor(
      ::open((directory_ / lock_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, private_file_mode));
  struct flock lock {
    .l_type = F_WRLCK
  };
  if (!lock_ || ::fcntl(lock_.get(), F_SETLK, &lock) != 0) {
    throw Failure(
        errno == EAGAIN
            ? fmt::format("the state in {} is in use by another tidegate process", directory.string())
            : fmt::format("cannot lock the state in {}: {}", directory.string(), std::strerror(errno)));
  }
  drop_untrusted_copies();
}

NodeDirectory::~NodeDirectory() {
  // A node that fails leaves the file behind, so that `cluster status` shows it as dead.
  std::error_code ignored;
  if (std::uncaught_exceptions() == 0) fs::remove(directory_ / process_file, ignored);
}

void NodeDirectory::drop_untrusted_copies() const {
  // Copies are never synced, so after a power loss one may mix valid pages of different checkpoints.
  const std::string boot = read_file("/proc/sys/kernel/random/boot_id");
  const bool has_rebooted = read_file(directory_ / boot_file) != boot;
  for (const fs::path& copy : copies_in(directory_)) {
    try {
      if (has_rebooted || !SnapshotStore::exists(copy)) {
        fs::remove_all(copy);
      } else {
        const SnapshotStore checked(copy, SnapshotStore::Access::read);
      }
    } catch (const Failure& fault) {
      const std::string_view text = fault.what();
      log_warning("{}; it is deleted, and read again from the brokers",
                  text.substr(0, text.find(". Restore")));
      fs::remove_all(copy);
    }
  }
  if (!has_rebooted) return;
  sync_directory(directory_ / copies_folder);
  replace_file(directory_ / boot_file, boot);
}

void NodeDirectory::write_process_info(const std::string& address) const {
  replace_file(directory_ / process_file,
               Json::object({{"pid", ::getpid()}, {"address", address}}).dump() + '\n');
}

fs::path NodeDirectory::copy_of(const std::string& cluster_id, std::size_t task) const {
  return directory_ / copies_folder / fmt::format("{}-task-{}", cluster_id, task);
}

void NodeDirectory::delete_unused_copies(const std::function<bool(const fs::path&)>& is_in_use,
                                         bool at_once) {
  // This is long enough for a rolling restart to bring a task back.
  constexpr std::chrono::minutes kept_for{10};
  const auto now = std::chrono::steady_clock::now();
  const auto before = std::exchange(unused_since_, {});
  for (const fs::path& copy : copies_in(directory_)) {
    if (is_in_use(copy)) continue;
    const auto known = before.find(copy);
    const auto since = known == before.end() ? now : known->second;
    unused_since_[copy] = since;
    std::error_code ignored;
    if (at_once || now > since + kept_for) fs::remove_all(copy, ignored);
  }
}

}  // namespace tidegate::cluster
