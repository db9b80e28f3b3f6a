#include "connectors/file/input_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/failure.hpp"

namespace tidegate {
namespace {

/// A read of this much is part of a backlog, so more is likely to follow.
constexpr std::size_t large_read = std::size_t{256} << 10U;

[[noreturn]] void fail(const std::string& path) {
  const int error = errno;
  throw Failure("cannot read " + path + ": " + std::generic_category().message(error) +
                (error == EMFILE ? "; raise the limit with `ulimit -n`" : ""));
}

/// The kernel gives the least number that is free, so a high one tells that few are left.
bool is_among_the_last(int descriptor) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(descriptor) > limit.rlim_cur / 2;
}

FileStatus convert(const struct stat& raw) {
  using Kind = FileStatus::Kind;
  const Kind other = S_ISDIR(raw.st_mode) ? Kind::directory : Kind::stream;
  return {.device = raw.st_dev,
          .inode = raw.st_ino,
          .size = static_cast<std::uint64_t>(raw.st_size),
          .modified = raw.st_mtim.tv_sec * 1'000'000'000 + raw.st_mtim.tv_nsec,
          .kind = S_ISREG(raw.st_mode) ? Kind::regular : other,
          .deleted = raw.st_nlink == 0};
}

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat raw {};
  if (::stat(path.c_str(), &raw) != 0) return std::nullopt;
  return convert(raw);
}

std::optional<InputFile> InputFile::open(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0 && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (descriptor < 0) fail(path);
  InputFile file(descriptor, path);
  if (is_among_the_last(descriptor) && (file.last_ = file.status()).kind == FileStatus::Kind::regular) {
    file.name_ = path;
    ::close(std::exchange(file.descriptor_, -1));
  }
  return file;
}

bool InputFile::find() const {
  const auto is_at = [&](const std::string& name) {
    const std::optional<FileStatus> found = status_of(name);
    if (!found || found->identity() != last_.identity()) return false;
    last_ = *found;
    return true;
  };
  if (name_.empty()) return false;
  if (is_at(name_)) return true;
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::absolute(std::exchange(name_, {})).parent_path();
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (name_.empty() && is_at(entry.path())) name_ = entry.path();
  }
  return !name_.empty();
}

FileDescriptor InputFile::reopen() const {
  do {
    FileDescriptor opened(::open(name_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    if (!opened && errno != ENOENT) fail(path_);
    struct stat raw {};
    if (opened && ::fstat(opened.get(), &raw) == 0 && convert(raw).identity() == last_.identity())
      return opened;
  } while (find());
  throw Failure(path_ +
                " was removed before it had been read, and there are too many files to keep them all open; "
                "raise the limit with `ulimit -n`");
}

InputFile InputFile::standard_input() {
  const std::string name = "standard input";
  const int descriptor = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (descriptor < 0) fail(name);
  return {descriptor, name};
}

InputFile::InputFile(InputFile&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      path_(std::move(other.path_)),
      name_(std::move(other.name_)),
      last_(other.last_) {}

InputFile& InputFile::operator=(InputFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  std::swap(name_, other.name_);
  std::swap(last_, other.last_);
  return *this;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

FileStatus InputFile::status() const {
  if (descriptor_ < 0) {
    find();
    return last_;
  }
  struct stat raw {};
  if (::fstat(descriptor_, &raw) != 0) fail(path_);
  return convert(raw);
}

std::size_t InputFile::read_at(std::uint64_t offset, std::size_t count, Bytes& out) const {
  char* const room = out.room(count);
  const std::size_t done = read_exactly(offset, count, room);
  out.commit(room + done);
  if (done >= large_read && descriptor_ >= 0) read_ahead(offset + done);
  return done;
}

std::size_t InputFile::read_exactly(std::uint64_t offset, std::size_t count, char* out) const {
  const FileDescriptor reopened = descriptor_ < 0 && !kept_ ? reopen() : FileDescriptor();
  const int descriptor = std::max({descriptor_, kept_.get(), reopened.get()});
  std::size_t done = 0;
  while (done < count) {
    const ssize_t got = ::pread(descriptor, out + done, count - done, static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail(path_);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return done;
}

void InputFile::read_ahead(std::uint64_t offset) const {
  constexpr std::uint64_t most_ahead = std::uint64_t{8} << 20U;
  // Linux cuts one request down to what the disk takes at once.
  constexpr std::uint64_t step = std::uint64_t{512} << 10U;
  const std::uint64_t end = offset + std::min(offset, most_ahead);
  if (fetched_to_ < offset || fetched_to_ > end) fetched_to_ = offset;
  for (; fetched_to_ + step <= end; fetched_to_ += step)
    ::posix_fadvise(descriptor_, static_cast<off_t>(fetched_to_), step, POSIX_FADV_WILLNEED);
}

Bytes InputFile::head(std::size_t count) const {
  Bytes bytes;
  read_at(0, count, bytes);
  return bytes;
}

bool InputFile::read_ready(std::size_t count, Bytes& out) const {
  // Standard input is shared with other processes, so it is polled and not made non-blocking.
  pollfd ready{.fd = descriptor_, .events = POLLIN};
  while (count > 0 && ::poll(&ready, 1, 0) > 0) {
    char* const room = out.room(count);
    const ssize_t got = ::read(descriptor_, room, count);
    if (got == 0) return false;
    if (got < 0) {
      if (errno == EAGAIN || errno == EINTR) break;
      fail(path_);
    }
    out.commit(room + got);
    count -= static_cast<std::size_t>(got);
  }
  return true;
}

std::uint64_t InputFile::ready_bytes() const {
  // FIONREAD counts in an int, which a regular file can overflow.
  if (const FileStatus now = status(); now.kind == FileStatus::Kind::regular) {
    const auto offset = static_cast<std::uint64_t>(::lseek(descriptor_, 0, SEEK_CUR));
    return now.size - std::min(offset, now.size);
  }
  int count = 0;
  return ::ioctl(descriptor_, FIONREAD, &count) == 0 ? static_cast<std::uint64_t>(count) : 0;
}

void raise_open_file_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace tidegate
