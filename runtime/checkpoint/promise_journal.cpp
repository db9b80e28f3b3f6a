#include "runtime/checkpoint/promise_journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iterator>

#include "base/failure.hpp"
#include "storage/checkpoint/private_files.hpp"

namespace tidegate {
namespace {

std::filesystem::path promise_file(const std::filesystem::path& directory, std::size_t turn) {
  return directory / fmt::format("promises.{}", turn % 2);
}

}  // namespace

void PromiseJournal::read_whole_entries(std::string_view bytes, Promises& promises) noexcept {
  try {
    for (Unpacker in(bytes); !in.done();) {
      const std::pair<std::string, std::size_t> partition{std::string(in.text()), in.count()};
      const Promise promise = Promise::unpack(in);
      promises[partition].push_back(promise);
    }
  } catch (const std::exception&) {
    return;
  }
}

PromiseJournal::Promises PromiseJournal::read(const std::filesystem::path& directory) {
  Promises promises;
  for (const std::size_t turn : {0U, 1U}) {
    std::ifstream file(promise_file(directory, turn), std::ios::binary);
    read_whole_entries(std::string(std::istreambuf_iterator<char>(file), {}), promises);
  }
  return promises;
}

PromiseJournal::PromiseJournal(std::filesystem::path directory) : directory_(std::move(directory)) {}

void PromiseJournal::open() {
  const std::filesystem::path path = promise_file(directory_, turn_);
  file_ = FileDescriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_TRUNC, private_file_mode));
  if (!file_) throw Failure(fmt::format("cannot open {}: {}", path.string(), std::strerror(errno)));
}

void PromiseJournal::add(const std::string& source, std::size_t partition, const Promise& promise) {
  // Nothing is promised before the first checkpoint, and a committed checkpoint covers what this file holds.
  if (!file_) open();
  Bytes entry;
  Packer out(entry);
  promise.pack(out.text(source).count(partition));
  if (::write(file_.get(), entry.data(), entry.size()) != static_cast<ssize_t>(entry.size()))
    throw Failure(fmt::format("cannot write to the state in {}; is the disk full?", directory_.string()));
  bytes_ += entry.size();
}

void PromiseJournal::save(Snapshot& /*snapshot*/) {
  // The checkpoint that is being cut may yet fail, so the file that is being written stays as it is.
  if (!file_) return;
  ++turn_;
  file_ = FileDescriptor();
  bytes_ = 0;
}

}  // namespace tidegate
