#include "connectors/output/disk.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>
#include <thread>

#include "base/failure.hpp"
#include "base/file_descriptor.hpp"
#include "base/log.hpp"
#include "connectors/output/direct_appender.hpp"
#include "connectors/output/write_behind.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;

constexpr const char* label_attribute = "user.tidegate.writer";

std::string label_file_of(const fs::path& path) {
  return path.parent_path() / fmt::format(".{}.writer", path.filename().string());
}

/// A name such as /dev/stdout may lead to a file that is not this output's alone.
bool is_stored_file(const std::string& path) {
  std::error_code absent;
  const bool is_descriptor = path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
                             (path.starts_with("/proc/") && path.find("/fd/") != std::string::npos);
  return path != "-" && !is_descriptor && fs::is_regular_file(path, absent);
}

class RealFile final : public OutputFile {
 public:
  RealFile(std::string name, FileDescriptor file, bool stored, bool durable = false)
      : name_(std::move(name)), file_(std::move(file)), stored_(stored) {
    if (!file_) fail("open");
    if (stored_) size_ = static_cast<std::uint64_t>(::lseek(file_.get(), 0, SEEK_END));
    if (stored_ && durable) write_behind_.emplace(file_.get(), size_);
  }

  RealFile(const RealFile&) = delete;
  RealFile& operator=(const RealFile&) = delete;
  ~RealFile() override {
    try {
      write_out();
    } catch (const Failure& failure) {
      log_warning("{}", failure.what());
    }
  }

  bool is_stored() const override { return stored_; }
  std::uint64_t size() const override { return size_; }
  bool reads_labels() const override { return false; }

  void allow_delay() override {
    // A short output is better off in the page cache.
    constexpr std::uint64_t short_output = std::uint64_t{16} << 20U;
    if (write_behind_) direct_from_ = size_ + short_output;
  }

  void write(std::string_view lines) override {
    const std::scoped_lock lock(writing_);
    if (is_locked_) throw_unless_intact();
    if (!direct_ && size_ >= direct_from_)
      direct_.emplace(file_.get(), size_, [this](std::string_view bytes) { write_cached(bytes); });
    if (direct_) {
      direct_->append(lines);
    } else {
      write_cached(lines);
      if (write_behind_) write_behind_->grown_to(size_ + lines.size());
    }
    size_ += lines.size();
    unsynced_ = true;
  }

  void read_at(std::uint64_t offset, std::size_t count, Bytes& into) const override {
    write_out();
    char* room = into.room(count);
    const ssize_t read = ::pread(file_.get(), room, count, static_cast<off_t>(offset));
    if (read < 0) fail("read");
    into.commit(room + read);
  }

  void truncate(std::uint64_t size) override {
    write_out();
    direct_.reset();
    if (::ftruncate(file_.get(), static_cast<off_t>(size)) != 0) fail("cut");
    size_ = size;
    unsynced_ = true;
  }

  void sync() override {
    if (!stored_ || !unsynced_.exchange(false)) return;
    write_out();
    if (::fdatasync(file_.get()) != 0) fail("sync");
  }

  bool try_lock() override {
    if (!stored_) return true;
    // A `check` holds the lock for a moment, and so may a process that has just been killed.
    for (int tries = 20; ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0; --tries) {
      if (errno != EWOULDBLOCK) fail("lock");
      if (tries == 0) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
    // The last holder may have written since the file was opened.
    size_ = static_cast<std::uint64_t>(status().st_size);
    is_locked_ = true;
    return true;
  }

  bool is_linked() const override { return !stored_ || is_at_its_path(status()); }

  void check_intact() const override {
    // A write that is under way has just looked.
    const std::unique_lock lock(writing_, std::try_to_lock);
    if (stored_ && lock) throw_unless_intact();
  }

  bool can_stall() const override {
    const mode_t mode = status().st_mode;
    return S_ISFIFO(mode) || S_ISSOCK(mode) || ::isatty(file_.get()) != 0;
  }

  std::size_t write_some(std::string_view lines) override {
    constexpr int timeout_ms = 100;
    pollfd writable{file_.get(), POLLOUT, 0};
    if (::poll(&writable, 1, timeout_ms) <= 0) return 0;
    // The descriptor is shared with other processes, so it has to stay a blocking one. A pipe with room takes
    // this much at once and whole, which also keeps a stop from tearing a line that fits.
    std::string_view part = lines.substr(0, PIPE_BUF);
    if (const std::size_t end = part.rfind('\n'); end != std::string_view::npos)
      part = part.substr(0, end + 1);
    const ssize_t written = ::write(file_.get(), part.data(), part.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) fail("write to");
    return static_cast<std::size_t>(std::max<ssize_t>(written, 0));
  }

 private:
  void write_cached(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
      if (written >= 0) {
        bytes.remove_prefix(static_cast<std::size_t>(written));
      } else if (errno == EAGAIN) {
        pollfd writable{file_.get(), POLLOUT, 0};
        ::poll(&writable, 1, -1);
      } else if (errno != EINTR) {
        fail_to_write();
      }
    }
  }

  void write_out() const {
    if (direct_from_ == never) return;
    const std::scoped_lock lock(writing_);
    if (write_behind_) write_behind_->wait();
    if (!direct_ || direct_->unwritten() == 0) return;
    direct_->flush();
    if (is_locked_) throw_unless_intact();
  }

  struct stat status() const {
    struct stat own {};
    if (::fstat(file_.get(), &own) != 0) fail("look at");
    return own;
  }

  bool is_at_its_path(const struct stat& own) const {
    struct stat named {};
    return ::stat(name_.c_str(), &named) == 0 && named.st_dev == own.st_dev && named.st_ino == own.st_ino;
  }

  void throw_unless_intact() const {
    const struct stat own = status();
    const auto size = static_cast<std::uint64_t>(own.st_size);
    const bool is_there = is_at_its_path(own);
    if (is_there && size <= size_ && size + (direct_ ? direct_->unwritten() : 0) >= size_) return;
    throw Failure(fmt::format(
        "the output {} was {} while tidegate was writing to it. Put it back as it was if you can, and start "
        "again; to rotate an output, stop the node first.",
        name_,
        !is_there      ? "deleted, moved or replaced"
        : size < size_ ? "truncated"
                       : "added to by something else"));
  }

  [[noreturn]] void fail(std::string_view action) const {
    throw Failure(fmt::format("cannot {} {}: {}", action, name_, std::strerror(errno)));
  }

  /// Leaves whole lines only.
  [[noreturn]] void fail_to_write() {
    const int cause = errno;
    if (stored_) {
      std::array<char, 4096> tail{};
      off_t end = status().st_size;
      for (std::size_t found = std::string_view::npos; found == std::string_view::npos && end > 0;) {
        const off_t begin = std::max<off_t>(0, end - std::ssize(tail));
        const auto count = static_cast<std::size_t>(end - begin);
        if (::pread(file_.get(), tail.data(), count, begin) != end - begin) fail("read");
        found = std::string_view(tail.data(), count).rfind('\n');
        end = begin + static_cast<off_t>(found + 1);
      }
      if (::ftruncate(file_.get(), end) != 0) fail("cut");
      size_ = static_cast<std::uint64_t>(end);
      unsynced_ = true;
    }
    errno = cause;
    fail("write to");
  }

  static constexpr std::uint64_t never = UINT64_MAX;

  std::string name_;
  FileDescriptor file_;
  bool stored_;
  mutable std::optional<WriteBehind> write_behind_;
  std::uint64_t direct_from_ = never;
  mutable std::optional<DirectAppender> direct_;
  mutable std::mutex writing_;
  bool is_locked_ = false;
  std::uint64_t size_ = 0;
  std::atomic<bool> unsynced_ = true;  ///< An earlier process may have died before its sync.
};

}  // namespace

bool RealDisk::exists(const std::string& path) const {
  std::error_code absent;
  return fs::exists(path, absent);
}

void RealDisk::make_folder_of(const std::string& path) const {
  const fs::path folder = fs::path(path).parent_path();
  fs::path first_old = folder;
  while (first_old.has_relative_path() && !exists(first_old)) first_old = first_old.parent_path();
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Failure(fmt::format("cannot make the folder of {}: {}", path, error.message()));
  for (fs::path made = folder; durable_ && made != first_old; made = made.parent_path())
    sync_directory(made.parent_path());
}

std::unique_ptr<OutputFile> RealDisk::open(const std::string& path) {
  if (path == "-") {
    return std::make_unique<RealFile>("standard output",
                                      FileDescriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)), false);
  }
  make_folder_of(path);
  const bool is_new = !exists(path);
  const bool stored = is_new || is_stored_file(path);
  constexpr mode_t anyone_may_write = 0666;
  const int flags = (stored ? O_RDWR : O_WRONLY) | O_CREAT | O_APPEND | O_CLOEXEC;
  auto file = std::make_unique<RealFile>(path, FileDescriptor(::open(path.c_str(), flags, anyone_may_write)),
                                         stored, durable_);
  if (is_new && durable_) sync_directory(fs::path(path).parent_path());
  return file;
}

std::unique_ptr<OutputFile> RealDisk::open_to_read(const std::string& path) {
  if (!is_stored_file(path)) return nullptr;
  return std::make_unique<RealFile>(path, FileDescriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), true);
}

std::string RealDisk::label(const std::string& path) const {
  std::array<char, 256> text{};
  const ssize_t size = ::getxattr(path.c_str(), label_attribute, text.data(), text.size());
  if (size >= 0) return {text.data(), static_cast<std::size_t>(size)};
  std::ifstream(label_file_of(path)).getline(text.data(), text.size());
  return text.data();
}

void RealDisk::set_label(const std::string& path, const std::string& text) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (::fsetxattr(file.get(), label_attribute, text.data(), text.size(), 0) != 0) {
    ::fremovexattr(file.get(), label_attribute);
    return replace(label_file_of(path), text + '\n');
  }
  // `fdatasync` need not keep an attribute.
  if (durable_ && ::fsync(file.get()) != 0)
    throw Failure(fmt::format("cannot sync {}: {}", path, std::strerror(errno)));
}

void RealDisk::replace(const std::string& path, std::string_view content) {
  if (content.empty() && !exists(path)) return static_cast<void>(open(path));
  const std::string draft = path + ".new";
  const auto file = open(draft);
  file->truncate(0);
  file->write(content);
  file->sync();
  rename(draft, path);
}

void RealDisk::rename(const std::string& from, const std::string& to) {
  make_folder_of(to);
  std::error_code error;
  fs::rename(from, to, error);
  if (error) throw Failure(fmt::format("cannot write {}: {}", to, error.message()));
  sync_directory(fs::path(to).parent_path());
}

std::vector<std::string> RealDisk::list(const std::string& folder) const {
  std::vector<std::string> paths;
  std::error_code error;
  if (!fs::is_directory(folder, error)) return paths;
  constexpr auto options =
      fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator next(folder, options, error), end; !error && next != end;
       next.increment(error)) {
    if (std::error_code gone; next->is_regular_file(gone)) paths.push_back(next->path());
  }
  if (error) throw Failure(fmt::format("cannot list {}: {}", folder, error.message()));
  std::ranges::sort(paths);
  return paths;
}

void RealDisk::remove(const std::string& path) {
  std::error_code error;
  const bool was_there = fs::remove(path, error);
  if (error) throw Failure(fmt::format("cannot remove {}: {}", path, error.message()));
  if (was_there && durable_) sync_directory(fs::path(path).parent_path());
}

}  // namespace tidegate
