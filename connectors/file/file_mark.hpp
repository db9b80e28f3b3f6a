#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "connectors/file/input_file.hpp"

namespace tidegate {

/// An offset in a file, with fingerprints that recognize the file under any name, or a copy of it.
struct FileMark {
  static constexpr std::size_t fingerprint_bytes = 4096;

  std::uint64_t offset = 0;
  std::uint64_t head = 0;   ///< XXH3 of the first bytes, up to the offset.
  std::uint64_t tail = 0;   ///< XXH3 of the bytes before the offset.
  std::uint64_t inode = 0;  ///< Only breaks ties among files that match.

  /// Returns nothing if the file is shorter than `offset`.
  static std::optional<FileMark> at(const InputFile& file, std::uint64_t offset, std::uint64_t inode);

  /// Whether the file starts with the bytes that were marked. Every file matches a mark at offset 0.
  bool matches(const InputFile& file) const;
  /// Whether this is the very file that was finished at this mark, or a copy of it.
  bool is_end_of(const InputFile& file, const FileStatus& status) const;
};

/// Whether `file` starts with all that `part` holds.
bool starts_with_file(const InputFile& file, const InputFile& part);

}  // namespace tidegate
