#include "storage/checkpoint/block_database.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "base/fast_text.hpp"
#include "base/keys.hpp"
#include "base/pack.hpp"
#include "base/terminal_text.hpp"

namespace tidegate::blocks {
namespace {

constexpr std::string_view format_key = "!format";
constexpr std::string_view totals_key = "!totals";
constexpr std::size_t checksum_size = sizeof(std::uint64_t);
/// A block's key is its stream's name and this suffix: a zero byte and the block's number.
constexpr std::size_t key_suffix_size = 1 + sizeof(std::uint64_t);

/// Totals over all blocks. They reveal a block that is missing, or an old one that has come back, which a
/// block's own checksum cannot.
struct Totals {
  std::uint64_t next_number = 0;
  std::uint64_t checksums = 0;
};

std::uint64_t checksum_of(std::string_view key, std::string_view body) {
  return XXH3_64bits_withSeed(body.data(), body.size(), hash_text(key));
}

std::uint64_t stored_checksum(std::string_view value) {
  return load<std::uint64_t>(value.data());
}

std::uint64_t number_of(std::string_view key) {
  return __builtin_bswap64(load<std::uint64_t>(key.data() + key.size() - sizeof(std::uint64_t)));
}

/// Reading a stored block maps the pages around it too, which would stay in this process's resident memory.
/// This drops them. `value` must be one from the file, not one that the transaction has put.
void unmap_pages(std::string_view value) {
  static const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  // A small value may share a page that LMDB has copied to the heap.
  if (value.size() < 2 * page) return;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(value.data()) % page;
  ::madvise(const_cast<char*>(value.data()) - lead, lead + value.size(), MADV_DONTNEED);
}

/// A page that is touched unannounced makes the kernel read all around it, and drop pages that are of use.
void announce_start(std::string_view value, std::size_t bytes) {
  static const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(value.data()) % page;
  ::madvise(const_cast<char*>(value.data()) - lead, lead + bytes, MADV_WILLNEED);
}

std::uint64_t put(lmdb::Transaction& transaction, std::string_view key, std::string_view body) {
  const std::uint64_t checksum = checksum_of(key, body);
  copy_text(store(transaction.reserve(key, checksum_size + body.size()), checksum), body);
  return checksum;
}

std::string_view checked_body(std::string_view key, std::optional<std::string_view> value) {
  if (!value || value->size() < checksum_size ||
      stored_checksum(*value) != checksum_of(key, value->substr(checksum_size))) {
    throw Failure(fmt::format("is damaged: {} is missing or fails its checksum",
                              quoted_safely(key.substr(0, key.find('\0')))));
  }
  return value->substr(checksum_size);
}

Totals read_totals(const lmdb::Transaction& transaction) {
  Unpacker in(checked_body(totals_key, transaction.get(totals_key)));
  return {in.count(), in.count()};
}

void write_totals(lmdb::Transaction& transaction, Totals totals) {
  Bytes body;
  Packer(body).count(totals.next_number).count(totals.checksums);
  put(transaction, totals_key, body.view());
}

void write_format(lmdb::Transaction& transaction, std::uint64_t number) {
  Bytes body;
  Packer(body).count(number);
  put(transaction, format_key, body.view());
}

/// The least format that has what this change writes.
std::uint64_t format_for(const StreamWrite& change) {
  const std::string_view kind = stream::split(change.stream).kind;
  if ((kind == stream::cold_runs || kind == stream::parked) && !change.blocks.empty()) return 3;
  return kind == stream::row_sets ? 2 : 1;
}

}  // namespace

std::uint64_t stored_format(const lmdb::Transaction& transaction) {
  return Unpacker(checked_body(format_key, transaction.get(format_key))).count();
}

void initialise(lmdb::Transaction& transaction) {
  write_format(transaction, 2);
  write_totals(transaction, {});
}

void verify(const lmdb::Transaction& transaction, bool leaves_runs) {
  const std::uint64_t written = stored_format(transaction);
  if (written > format) {
    throw Failure(fmt::format("is in format {}, from a newer tidegate; this one reads up to format {}",
                              written, format));
  }
  const std::string runs = std::string(stream::cold_run) + '/';
  const std::size_t page = transaction.page_size();
  const auto is_left = [&](std::string_view key, std::string_view value) {
    return leaves_runs && key.starts_with(runs) && value.size() >= 2 * page;
  };
  transaction.scan(runs, [&](std::string_view key, std::string_view value) {
    if (leaves_runs) announce_start(value, is_left(key, value) ? checksum_size : value.size());
  });
  std::uint64_t checksums = 0;
  transaction.scan({}, [&](std::string_view key, std::string_view value) {
    if (!is_left(key, value)) checked_body(key, value);
    if (!key.starts_with('!')) checksums += stored_checksum(value);
  });
  if (checksums != read_totals(transaction).checksums) throw Failure("is damaged: blocks are missing");
  // Each list is a count and that many page numbers, or room for more.
  transaction.scan_free_pages([](std::string_view key, std::string_view list) {
    constexpr std::size_t word = sizeof(std::uint64_t);
    if (key.size() != word || list.size() < word || load<std::uint64_t>(list.data()) >= list.size() / word) {
      throw Failure("is damaged: a list of free pages is not valid");
    }
  });
}

std::map<std::string, StreamSize> list(const lmdb::Transaction& transaction) {
  std::map<std::string, StreamSize> streams;
  transaction.scan({}, [&](std::string_view key, std::string_view value) {
    if (key.starts_with('!')) return;
    StreamSize& size = streams[std::string(key.substr(0, key.size() - key_suffix_size))];
    ++size.blocks;
    size.bytes += value.size();
  });
  return streams;
}

void read(const lmdb::Transaction& transaction, const std::string& stream,
          const std::function<void(std::string_view, std::string_view)>& visit) {
  transaction.scan(stream + '\0', [&](std::string_view key, std::string_view value) {
    visit(key, value.substr(checksum_size));
  });
}

void write(lmdb::Transaction& transaction, const Snapshot& snapshot) {
  Totals totals = read_totals(transaction);
  const std::uint64_t first_new = totals.next_number;
  for (const StreamWrite& change : snapshot) {
    // A state that is upgraded gets its new streams and its new number in one transaction.
    if (const std::uint64_t needed = format_for(change); needed > 1 && needed > stored_format(transaction))
      write_format(transaction, needed);
    const std::string prefix = change.stream + '\0';
    if (change.replace) {
      transaction.scan(prefix, [&](std::string_view /*key*/, std::string_view value) {
        if (value.size() >= transaction.page_size()) announce_start(value, checksum_size);
      });
      std::vector<std::string> keys;
      std::vector<std::string_view> mapped;
      transaction.scan(prefix, [&](std::string_view key, std::string_view value) {
        keys.emplace_back(key);
        if (number_of(key) < first_new) mapped.push_back(value);
        totals.checksums -= stored_checksum(value);
      });
      for (const std::string& key : keys) transaction.erase(key);
      for (const std::string_view value : mapped) unmap_pages(value);
    }
    for (const Bytes& block : change.blocks) {
      const std::uint64_t big_endian = __builtin_bswap64(totals.next_number++);
      const std::string key =
          prefix + std::string(reinterpret_cast<const char*>(&big_endian), sizeof big_endian);
      totals.checksums += put(transaction, key, block.view());
    }
  }
  write_totals(transaction, totals);
}

std::optional<FilePlace> place_of(const lmdb::Transaction& transaction, std::string_view key,
                                  std::string_view block) {
  const std::size_t page = transaction.page_size();
  if (block.size() < page) return std::nullopt;
  // Such a value has pages of its own. Their header starts with the number of the first.
  constexpr std::size_t lead = 16 + checksum_size;
  return FilePlace{nullptr,
                   load<std::uint64_t>(block.data() - lead) * page + lead,
                   {{hash_text(key), load<std::uint64_t>(block.data() - checksum_size)}}};
}

}  // namespace tidegate::blocks
