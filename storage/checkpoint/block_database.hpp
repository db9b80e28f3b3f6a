#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "messages/snapshot.hpp"
#include "storage/checkpoint/lmdb.hpp"

// How streams of blocks are laid out as LMDB entries; docs/architecture.md describes it.
namespace tidegate::blocks {

/// The newest. A state keeps format 2 until something in it has outgrown memory.
inline constexpr std::uint64_t format = 3;

struct StreamSize {
  std::uint64_t blocks = 0;
  std::uint64_t bytes = 0;
};

/// Turns an empty database into a state without streams.
void initialise(lmdb::Transaction& transaction);
/// Throws a Failure if anything is not as it was written. Its message is meant to follow "the state in DIR".
/// With `leaves_runs`, the large blocks of rows on disk are not read. `place_of` gives their checksums.
void verify(const lmdb::Transaction& transaction, bool leaves_runs);

/// The format that the file was last written in.
std::uint64_t stored_format(const lmdb::Transaction& transaction);

std::map<std::string, StreamSize> list(const lmdb::Transaction& transaction);
void read(const lmdb::Transaction& transaction, const std::string& stream,
          const std::function<void(std::string_view key, std::string_view block)>& visit);
void write(lmdb::Transaction& transaction, const Snapshot& snapshot);

/// Where a block that `read` is visiting is, but for the file. Nothing for a small one, which LMDB may move.
std::optional<FilePlace> place_of(const lmdb::Transaction& transaction, std::string_view key,
                                  std::string_view block);

}  // namespace tidegate::blocks
