#include "base/stored_bytes.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>
#include <xxhash.h>
#include <bit>
#include <filesystem>
#include <system_error>

#include "base/failure.hpp"

namespace tidegate {
namespace {

/// A piece shares no page with another, so that all of it can be given back. The file is sparse, so rounding
/// up costs no disk.
std::size_t room_for(std::size_t size) {
  constexpr std::size_t page = 4096;
  return std::bit_ceil(std::max(size, page));
}

}  // namespace

void ScratchFile::fail() const {
  const std::string cause = std::generic_category().message(errno);
  throw Failure(
      fmt::format("cannot keep what does not fit in memory in {}: {}; make room there, or raise --memory",
                  folder_, cause));
}

FilePlace ScratchFile::allocate(std::size_t size) {
  const std::lock_guard lock(mutex_);
  if (!file_) {
    if (folder_.empty()) folder_ = std::filesystem::temp_directory_path();
    std::string path = folder_ + "/.tidegate-scratch-XXXXXX";
    FileDescriptor made(::mkostemp(path.data(), O_CLOEXEC | O_NOATIME));
    if (!made) fail();
    ::unlink(path.c_str());
    ::posix_fadvise(made.get(), 0, 0, POSIX_FADV_RANDOM);
    file_ = std::make_shared<const FileDescriptor>(std::move(made));
  }
  std::vector<std::uint64_t>& vacant = free_[room_for(size)];
  if (vacant.empty()) return {file_, std::exchange(end_, end_ + room_for(size))};
  const std::uint64_t offset = vacant.back();
  vacant.pop_back();
  return {file_, offset};
}

FilePlace ScratchFile::write(std::string_view bytes) {
  FilePlace place = allocate(bytes.size());
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = ::pwrite(place.file->get(), bytes.data() + done, bytes.size() - done,
                                     static_cast<off_t>(place.offset + done));
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) done += static_cast<std::size_t>(written);
  }
  return place;
}

void ScratchFile::release(std::uint64_t offset, std::size_t size) {
  const std::lock_guard lock(mutex_);
  ::fallocate(file_->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(room_for(size)));
  free_[room_for(size)].push_back(offset);
}

StoredBytes::~StoredBytes() {
  if (scratch_) scratch_->release(place_.offset, size_);
}

bool StoredBytes::fetch(std::size_t offset, std::size_t count, bool may_wait, char* out) const {
  const int file = place_.file->get();
  const auto at = static_cast<off_t>(place_.offset + offset);
  if (!may_wait) {
    const iovec room{out, count};
    const ssize_t got = ::preadv2(file, &room, 1, at, RWF_NOWAIT);
    if (std::cmp_equal(got, count)) return true;
    // Not every file system can tell.
    if (got >= 0 || errno == EAGAIN) {
      ::posix_fadvise(file, at, static_cast<off_t>(count), POSIX_FADV_WILLNEED);
      return false;
    }
  }
  for (std::size_t done = 0; done < count;) {
    const ssize_t got = ::pread(file, out + done, count - done, at + static_cast<off_t>(done));
    if (got > 0) {
      done += static_cast<std::size_t>(got);
    } else if (got == 0 || errno != EINTR) {
      throw Failure("cannot read what is kept on disk: " +
                    (got == 0 ? "its file was cut short" : std::generic_category().message(errno)));
    }
  }
  return true;
}

bool StoredBytes::append(std::size_t offset, std::size_t count, bool may_wait, Bytes& out) const {
  const std::lock_guard lock(mutex_);
  if (place_.unchecked) {
    Bytes whole;
    if (!fetch(0, size_, may_wait, whole.room(size_))) return false;
    if (XXH3_64bits_withSeed(whole.data(), size_, place_.unchecked->seed) != place_.unchecked->value)
      throw Failure(
          "the state is damaged: rows on disk fail their checksum. Restore a backup, or start over with a "
          "new directory");
    place_.unchecked.reset();
    out.append({whole.data() + offset, count});
    return true;
  }
  char* const room = out.room(count);
  if (!fetch(offset, count, may_wait, room)) return false;
  out.commit(room + count);
  return true;
}

Bytes StoredBytes::read() const {
  Bytes all;
  read(0, size_, all);
  return all;
}

void StoredBytes::move_to(const std::shared_ptr<ScratchFile>& scratch) {
  if (scratch_) return;
  FilePlace copy = scratch->write(read().view());
  const std::lock_guard lock(mutex_);
  place_ = std::move(copy);
  scratch_ = scratch;
}

}  // namespace tidegate
