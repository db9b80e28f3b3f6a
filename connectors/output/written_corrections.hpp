#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/field_reader.hpp"

namespace tidegate {

/// The corrections that a file holds ahead of the state, as after a backup is restored. The node makes them
/// again as it catches up, and they must not be written twice.
class WrittenCorrections {
 public:
  bool empty() const { return answers_.empty(); }
  /// Takes whole lines, in the order of the file.
  void add_written(std::string_view lines);
  /// The lines from which `add_written` would restore this state.
  Bytes lines() const;

  /// Appends to `out` those of these new lines that the file lacks. Records may be read in another order than
  /// before. If an answer then changes differently, its `was` is set to what the file said last.
  void filter(std::string_view lines, Bytes& out);

 private:
  struct Correction {
    std::string now;
    std::string line;
  };

  /// Returns a key for the answer that the line corrects, or nothing if the line is no correction.
  std::string read(std::string_view line);

  std::map<std::string, std::deque<Correction>> answers_;
  Bytes line_;
  FieldReader fields_;
  std::vector<FieldId> answer_ = fields_.want_all({"trigger", "partition", "position", "need"});
  FieldId was_ = fields_.want("was");
  FieldId now_ = fields_.want("now");
};

}  // namespace tidegate
