#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/file/file_mark.hpp"
#include "formats/framer.hpp"

namespace tidegate {

/// How far a partition of a `path` source has been read.
struct FileCursor {
  enum class Kind : std::uint8_t {
    file = 0,
    stream = 1,   ///< A pipe cannot be read again, so only the path and the next position count.
    deleted = 2,  ///< A file that was read to its end and has gone.
  };

  /// The files that a `rolled` partition has read before the marked one.
  struct Rolled {
    std::string pattern;  ///< Empty in any other partition.
    std::string first;    ///< The path of the file with position 1. Empty if that file has been rotated away.
    std::uint64_t bytes = 0;  ///< What was read of all of them.
  };

  Kind kind = Kind::file;
  std::string path;  ///< The partition's name. After a rotation, `mark` is in a file of another name.
  FileMark mark;     ///< The place after the last whole record.
  bool at_end = false;
  std::int64_t first_position = 1;  ///< The position of the marked file's first line.
  FramerState framer;
  /// The ends of the latest rotated files, so that a glob does not take them for new ones.
  std::vector<FileMark> finished;
  Rolled rolled;

  /// Goes back to the start of the marked file.
  void rewind();

  /// A msgpack array that starts with its version.
  std::string encode() const;
  /// Throws a Failure if the bytes are damaged or of another version.
  static FileCursor decode(const std::string& bytes);
};

}  // namespace tidegate
