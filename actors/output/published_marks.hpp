#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/keys.hpp"
#include "base/pack.hpp"
#include "formats/published_rows.hpp"

namespace tidegate {

/// The last line published for each slice. Changes come in one order in every run, so this is all it takes
/// to publish each once.
class PublishedMarks {
 public:
  struct Mark {
    EventTime time;
    std::string key;    ///< With its slice.
    bool whole = true;  ///< False between a `-U` and its `+U`.
  };

  /// The windows that one repair publishes again have an order of their own.
  Mark& of(std::string_view slice, std::string_view repair = {}) {
    return marks_[repair.empty() ? std::string(slice)
                                 : std::string(slice).append(1, match_separator).append(repair)];
  }
  /// The time of the last line of any slice.
  EventTime latest() const;
  /// Takes note of a line that an earlier run wrote. Returns false if it is no published record.
  /// `rows` is null for the default format.
  bool recover_line(const Bytes& line, PublishedRows* rows = nullptr);

  /// For when all the changes of each mark's time have been written: a mark whose key `is_erased` moves on to
  /// the next instant.
  template <class IsErased>
  void erase_if(IsErased is_erased) {
    for (auto& [slice, mark] : marks_) {
      if (is_erased(mark.key)) mark = {mark.time + Duration{1}, {}, false};
    }
  }

  void pack(Packer& out) const;
  static PublishedMarks unpack(Unpacker& in);

 private:
  std::map<std::string, Mark> marks_;
};

}  // namespace tidegate
