#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct editline;
struct history;

namespace tidegate::console {

/// Reads lines from the terminal with libedit. It keeps the history in the user's state directory, if that is
/// writable.
class LineEditor {
 public:
  /// Returns the completions of the last word of `line`, sorted.
  using Complete = std::function<std::vector<std::string>(std::string_view line)>;

  explicit LineEditor(Complete complete);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;

  /// Returns an empty line after an interrupt, and nothing at the end of input.
  std::optional<std::string> read();

 private:
  static unsigned char on_tab(editline* editor, int key);

  Complete complete_;
  std::string history_file_;
  std::unique_ptr<struct history, void (*)(struct history*)> history_;
  std::unique_ptr<editline, void (*)(editline*)> editor_;
};

}  // namespace tidegate::console
