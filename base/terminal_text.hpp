#pragma once

#include <string>
#include <string_view>
#include <vector>

// Text that is safe to print to a terminal.
namespace tidegate {

/// Escapes as `\uXXXX` whatever a terminal would act on instead of showing: control characters, and those
/// that change the direction of writing.
std::string printable(std::string_view text);
/// Like `printable`, for JSON. The result is JSON with the same meaning.
std::string printable_json(std::string json);
/// Any bytes in quotes, for a message. fmt 9's `{:?}` aborts on some that are not UTF-8.
std::string quoted_safely(std::string_view bytes);

/// Lines up rows under a heading, makes each cell printable, and leaves out columns with nothing in them.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> heading) : rows_{std::move(heading)} {}
  void add(std::vector<std::string> row);
  /// Empty if no row was added.
  std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tidegate
