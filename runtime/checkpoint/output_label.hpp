#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/output/disk.hpp"

namespace tidegate {

/// A place in an output, by which the file is known again wherever it is moved.
struct OutputMark {
  std::uint64_t size = 0;
  std::uint64_t tail_hash = 0;  ///< Of the bytes before `size`.

  /// Where the file stands now.
  static OutputMark of(const OutputFile& file);
  /// Whether the file has this place, and perhaps more after it.
  bool is_in(const OutputFile& file) const;

  friend bool operator==(const OutputMark&, const OutputMark&) = default;
};

/// Who last wrote an output file. It is kept with the file, since a state cannot tell what happened after it
/// was saved, nor after it was backed up.
struct OutputLabel {
  static constexpr const char* stateless_replay = "replay";
  static constexpr const char* stateless_run = "run";
  static std::string writer_of_state(std::string_view id) { return "state-" + std::string(id); }

  /// The writer is empty if the text is no label.
  static OutputLabel parse(const std::string& text);
  std::string text() const;

  std::string writer;
  std::optional<OutputMark> end;  ///< Where the writer stopped. Absent while it writes, and after a crash.
  std::uint64_t checkpoint = 0;   ///< The one that it stopped with.
};

}  // namespace tidegate
