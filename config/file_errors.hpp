#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate {

/// Where something is written in a file, counted from 1.
struct FileLocation {
  std::uint32_t line = 1;
  std::uint32_t column = 1;
  friend constexpr auto operator<=>(const FileLocation&, const FileLocation&) = default;
};

/// Gathers what is wrong with one file, so that the user can mend it all in one go.
class FileErrors {
 public:
  explicit FileErrors(std::string file) : file_(std::move(file)) {}

  /// Only the first fault at a place is kept: any others follow from it.
  void add(FileLocation location, std::string_view cause, std::string_view hint = {});

  bool empty() const { return errors_.empty(); }

  /// Throws a UsageError with a line `FILE:LINE:COLUMN: cause; hint` for each fault, in the file's order.
  void throw_if_any() const;

 private:
  struct Error {
    FileLocation location;
    std::string text;
  };

  std::string file_;
  std::vector<Error> errors_;  ///< Sorted by place.
};

}  // namespace tidegate
