#include "runtime/outputs/disk.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <optional>

#include "messages/descriptor.hpp"
#include "messages/failure.hpp"
#include "runtime/outputs/write_behind.hpp"
#include "storage/snapshot_store.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;

class RealFile final : public OutputFile {
 public:
  RealFile(std::string name, Descriptor file, bool stored, bool durable = false)
      : name_(std::move(name)), file_(std::move(file)), stored_(stored) {
    if (!file_) fail("open");
    if (stored_) size_ = static_cast<std::uint64_t>(::lseek(file_.get(), 0, SEEK_END));
    if (stored_ && durable) write_behind_.emplace(file_.get(), size_);
  }

  bool is_stored() const override { return stored_; }
  std::uint64_t size() const override { return size_; }

  void write(std::string_view lines) override {
    for (std::string_view rest = lines; !rest.empty();) {
      const ssize_t written = ::write(file_.get(), rest.data(), rest.size());
      if (written >= 0) {
        rest.remove_prefix(static_cast<std::size_t>(written));
      } else if (errno == EAGAIN) {
        pollfd writable{file_.get(), POLLOUT, 0};
        ::poll(&writable, 1, -1);
      } else if (errno != EINTR) {
        fail_to_write(lines.substr(0, lines.size() - rest.size()));
      }
    }
    size_ += lines.size();
    unsynced_ = true;
    if (write_behind_) write_behind_->grown_to(size_);
  }

  void read_at(std::uint64_t offset, std::size_t count, Bytes& into) const override {
    char* room = into.room(count);
    const ssize_t read = ::pread(file_.get(), room, count, static_cast<off_t>(offset));
    if (read < 0) fail("read");
    into.commit(room + read);
  }

  void truncate(std::uint64_t size) override {
    if (::ftruncate(file_.get(), static_cast<off_t>(size)) != 0) fail("cut");
    size_ = size;
    unsynced_ = true;
  }

  void sync() override {
    if (stored_ && unsynced_.exchange(false) && ::fdatasync(file_.get()) != 0) fail("sync");
  }

  bool try_lock() override {
    if (!stored_ || ::flock(file_.get(), LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) fail("lock");
    return false;
  }

  bool is_linked() const override {
    struct stat status {};
    if (::fstat(file_.get(), &status) != 0) fail("look at");
    return !stored_ || status.st_nlink > 0;
  }

 private:
  [[noreturn]] void fail(std::string_view action) const {
    throw Failure(fmt::format("cannot {} {}: {}", action, name_, std::strerror(errno)));
  }

  /// Leaves whole lines only.
  [[noreturn]] void fail_to_write(std::string_view written) {
    const int cause = errno;
    if (stored_ && !written.empty()) truncate(size_ + written.rfind('\n') + 1);
    errno = cause;
    fail("write to");
  }

  std::string name_;
  Descriptor file_;
  bool stored_;
  std::optional<WriteBehind> write_behind_;
  std::uint64_t size_ = 0;
  std::atomic<bool> unsynced_ = true;  ///< An earlier process may have died before its sync.
};

}  // namespace

bool RealDisk::exists(const std::string& path) const {
  std::error_code absent;
  return fs::exists(path, absent);
}

std::unique_ptr<OutputFile> RealDisk::open(const std::string& path) {
  if (path == "-") {
    return std::make_unique<RealFile>("standard output",
                                      Descriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)), false);
  }
  const fs::path folder = fs::path(path).parent_path();
  std::error_code error;
  fs::path first_old = folder;
  while (first_old.has_relative_path() && !exists(first_old)) first_old = first_old.parent_path();
  fs::create_directories(folder, error);
  if (error) throw Failure(fmt::format("cannot make the folder of {}: {}", path, error.message()));
  const bool is_new = !exists(path);
  // A name such as /dev/stdout may lead to a file that is not this output's alone.
  const bool stored = is_new || (fs::is_regular_file(path, error) && !path.starts_with("/dev/std") &&
                                 !path.starts_with("/dev/fd/") && !path.starts_with("/proc/"));
  constexpr mode_t anyone_may_write = 0666;
  const int flags = (stored ? O_RDWR : O_WRONLY) | O_CREAT | O_APPEND | O_CLOEXEC;
  auto file = std::make_unique<RealFile>(path, Descriptor(::open(path.c_str(), flags, anyone_may_write)),
                                         stored, durable_);
  if (!is_new || !durable_) return file;
  for (fs::path changed = folder; changed != first_old; changed = changed.parent_path())
    sync_directory(changed);
  sync_directory(first_old);
  return file;
}

void RealDisk::replace(const std::string& path, std::string_view content) {
  if (content.empty() && !exists(path)) return static_cast<void>(open(path));
  const std::string draft = path + ".new";
  const auto file = open(draft);
  file->truncate(0);
  file->write(content);
  file->sync();
  std::error_code error;
  fs::rename(draft, path, error);
  if (error) throw Failure(fmt::format("cannot write {}: {}", path, error.message()));
  sync_directory(fs::path(path).parent_path());
}

void RealDisk::remove(const std::string& path) {
  std::error_code error;
  const bool was_there = fs::remove(path, error);
  if (error) throw Failure(fmt::format("cannot remove {}: {}", path, error.message()));
  if (was_there && durable_) sync_directory(fs::path(path).parent_path());
}

}  // namespace tidegate
