#pragma once

#include <catch2/catch.hpp>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "runtime/feed/open_source.hpp"
#include "tests/support/decoded.hpp"
#include "tests/support/scratch_directory.hpp"

namespace tidegate::testing {

using Lines = std::vector<std::string>;

struct Folder : ScratchDirectory {
  void rename(std::string_view from, std::string_view to) const {
    std::filesystem::rename(*this / from, *this / to);
  }
  void copy_and_truncate(std::string_view from, std::string_view to) const {
    write(to, read(from));
    write(from, "");
  }
};

/// `POSITION JSON` for a record, and `POSITION! RAW` for a reject.
inline Lines lines_of(Chunk framed) {
  const Chunk chunk = decoded(std::move(framed));
  Lines lines;
  for (const Frame& frame : chunk.frames) {
    lines.push_back(std::to_string(frame.position.value) + (frame.reject_reason.size > 0 ? "! " : " ") +
                    std::string(chunk.bytes[frame.text]));
  }
  return lines;
}

/// A source on files of a folder, with its partitions' readers.
struct Input {
  Input(const Folder& folder, const Lines& patterns, ReadOptions options = {}) : follow(options.follow) {
    SourcePlan plan{.name = "events"};
    for (const std::string& pattern : patterns) plan.paths.push_back(pattern == "-" ? "-" : folder / pattern);
    source = open_source(plan, std::move(options));
    discover();
  }

  std::size_t discover() {
    auto found = source->discover();
    for (auto& reader : found) readers.push_back(std::move(reader));
    return found.size();
  }

  /// When following, it reads only as far as `available` says, which tests that promise too.
  Lines take(std::size_t partition = 0) {
    PartitionReader& reader = *readers.at(partition);
    const std::uint64_t goal = reader.available();
    Lines lines;
    for (int turn = 0; follow ? reader.consumed() < goal : !reader.ended(); ++turn) {
      if (turn == 10'000) FAIL("the reader does not get on");
      for (std::string& line : lines_of(reader.read(3))) lines.push_back(std::move(line));
    }
    CHECK(reader.available() >= goal);
    return lines;
  }

  ReadOptions saved() const {
    ReadOptions options{.follow = follow, .durable = true};
    for (const auto& reader : readers) options.resume.push_back({reader->cursor()});
    return options;
  }

  bool follow;
  std::unique_ptr<SourceReader> source;
  std::vector<std::unique_ptr<PartitionReader>> readers;
};

inline ReadOptions after_reading(const Folder& folder, const Lines& patterns) {
  Input input(folder, patterns);
  for (std::size_t partition = 0; partition < input.readers.size(); ++partition) input.take(partition);
  return input.saved();
}

inline const ReadOptions following{.follow = true};
inline const ReadOptions following_durably{.follow = true, .durable = true};

}  // namespace tidegate::testing
