#include "cli/diff/row_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "base/count_text.hpp"
#include "base/failure.hpp"
#include "base/pack.hpp"
#include "base/temporary_folder.hpp"
#include "base/terminal_text.hpp"

namespace tidegate::diff {
namespace {

[[noreturn]] void fail_to(const char* action) {
  throw Failure(fmt::format("cannot {} a temporary file: {}; set TMPDIR to another folder", action,
                            std::generic_category().message(errno)));
}

}  // namespace

RowStore::RowStore() {
  const TemporaryFolder folder("diff");
  file_ =
      FileDescriptor(::open((folder.path() + "/rows").c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file_) fail_to("make");
}

void RowStore::add(std::size_t side, const Row& row) {
  const std::size_t begin = buffer_.size();
  Packer packer(buffer_);
  packer.count(row.trigger).text(row.id);
  const XXH128_hash_t hash = XXH3_128bits(buffer_.data() + begin, buffer_.size() - begin);
  packer.time(row.time).integer(row.partition).integer(row.position).text(row.rules).text(row.cells);
  entries_.push_back({{hash.high64, hash.low64},
                      written_ + begin,
                      buffer_.since(begin).size,
                      static_cast<std::uint32_t>(side)});
  constexpr std::size_t buffer_bytes = std::size_t{1} << 20U;
  if (buffer_.size() >= buffer_bytes) flush();
}

void RowStore::flush() {
  for (std::string_view rest = buffer_.view(); !rest.empty();) {
    const ssize_t count = ::write(file_.get(), rest.data(), rest.size());
    if (count < 0 && errno != EINTR) fail_to("write");
    rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  written_ += buffer_.size();
  buffer_.clear();
}

Row RowStore::read(const Entry& entry) {
  char* const bytes = buffer_.room(entry.size);
  if (::pread(file_.get(), bytes, entry.size, static_cast<off_t>(entry.offset)) != entry.size)
    fail_to("read");
  Unpacker in({bytes, entry.size});
  return {in.count(),   std::string(in.text()), in.event_time(),       in.integer(),
          in.integer(), std::string(in.text()), std::string(in.text())};
}

/// Brings the entries of each id together, and the ids into the order in which they were first added. Two
/// files in about the same order are then read from front to back, which matters once they outgrow the cache.
void RowStore::order_by_id() {
  const auto sort = [&] {
    std::sort(entries_.begin(), entries_.end(), [](const Entry& left, const Entry& right) {
      return std::tie(left.hash, left.offset) < std::tie(right.hash, right.offset);
    });
  };
  sort();
  Entry first;
  for (Entry& entry : entries_) {
    if (first.size == 0 || entry.hash != first.hash) first = entry;
    entry.hash = {first.offset, 0};
  }
  sort();
}

void RowStore::for_each_id(const std::function<void(BothSides<std::vector<Row>>)>& visit) && {
  flush();
  order_by_id();
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    BothSides<std::vector<Row>> rows;
    for (const Hash id = entry->hash; entry != entries_.end() && entry->hash == id; ++entry) {
      constexpr std::size_t most_repeats = 100'000;
      std::vector<Row>& side = rows[entry->side];
      if (side.size() == most_repeats) {
        throw Failure(fmt::format(
            "more than {} rows have the id `{}`, so ids cannot pair them; choose another field as the id",
            with_commas(most_repeats), printable(side.front().id)));
      }
      side.push_back(read(*entry));
    }
    visit(std::move(rows));
  }
}

}  // namespace tidegate::diff
