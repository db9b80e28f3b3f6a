#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate {

/// A line and column in a file, both counted from 1.
struct FileLocation {
  std::uint32_t line = 1;
  std::uint32_t column = 1;
  friend constexpr auto operator<=>(const FileLocation&, const FileLocation&) = default;
};

/// Collects the errors in one file, so that the user can fix them all at once.
class FileErrors {
 public:
  explicit FileErrors(std::string file) : file_(std::move(file)) {}

  /// Only the first error at a location is kept, since any others there follow from it.
  void add(FileLocation location, std::string_view cause, std::string_view hint = {});

  bool empty() const { return errors_.empty(); }

  /// Throws a UsageError with a line `FILE:LINE:COLUMN: cause; hint` for each error, in the file's order.
  void throw_if_any() const;

 private:
  struct Error {
    FileLocation location;
    std::string text;
  };

  std::string file_;
  std::vector<Error> errors_;  ///< Sorted by location.
};

}  // namespace tidegate
