#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate {

/// Where something is written in a file, counted from 1.
struct FilePlace {
  std::uint32_t line = 1;
  std::uint32_t column = 1;
  friend constexpr auto operator<=>(const FilePlace&, const FilePlace&) = default;
};

/// Gathers what is wrong with one file, so that the user can mend it all in one go.
class FileFaults {
 public:
  explicit FileFaults(std::string file) : file_(std::move(file)) {}

  /// Only the first fault at a place is kept: any others follow from it.
  void add(FilePlace place, std::string_view cause, std::string_view hint = {});

  bool empty() const { return faults_.empty(); }

  /// Throws a UsageError with a line `FILE:LINE:COLUMN: cause; hint` for each fault, in the file's order.
  void throw_if_any() const;

 private:
  struct Fault {
    FilePlace place;
    std::string text;
  };

  std::string file_;
  std::vector<Fault> faults_;  ///< Sorted by place.
};

}  // namespace tidegate
