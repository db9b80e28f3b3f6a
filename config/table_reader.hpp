#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/file_errors.hpp"
#include "config/setting.hpp"
#include "plan/plan.hpp"

namespace tidegate {

enum class DurationRange : std::uint8_t { any, from_zero, positive, from_zero_or_never };

/// Reads one TOML table's settings by type. An invalid setting adds an error and reads as absent, so that
/// loading goes on and finds the other errors. The table and the FileErrors must outlive it.
class TableReader {
 public:
  /// Adds an error for each setting that is not `known`. A null table reads as an empty one. `title` names
  /// the table in messages, as in "source `payments`".
  TableReader(const Setting* table, std::string title, const std::vector<std::string_view>& known,
              FileErrors& errors);

  const std::string& title() const { return title_; }
  FileErrors& errors() const { return errors_; }
  const Setting* find(std::string_view name) const {
    return table_ != nullptr ? table_->find(name) : nullptr;
  }
  bool has(std::string_view name) const { return find(name) != nullptr; }

  /// Adds an error at a setting's value, or at the table if the setting is absent.
  void add_error(std::string_view name, std::string_view cause, std::string_view hint) const;
  /// Adds an error if a setting is absent, unless a misspelling of it has been reported already.
  void require(std::string_view name, std::string_view hint) const;

  /// Empty only if the setting is absent or invalid.
  std::string text(std::string_view name) const;
  /// Reads one string, or a list of strings without duplicates.
  std::vector<std::string> texts(std::string_view name, bool may_be_empty = false) const;
  std::optional<bool> flag(std::string_view name) const;
  std::optional<std::size_t> positive_integer(std::string_view name) const;
  std::optional<Duration> duration(std::string_view name, DurationRange range) const;
  /// Reads a duration for which `never` means the same as leaving it out.
  std::optional<Duration> time_limit(std::string_view name) const;

  /// The table's `time_unit`.
  std::optional<Duration> time_unit() const;
  /// The index of the setting's value among `words`.
  std::optional<std::size_t> one_of(std::string_view name, const std::vector<std::string_view>& words) const;
  /// `words` are in the order of the enumeration.
  template <class Enum>
  std::optional<Enum> choice(std::string_view name, const std::vector<std::string_view>& words) const {
    const auto index = one_of(name, words);
    return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
  }

  template <class Enum, std::size_t Count>
  std::optional<Enum> choice(std::string_view name, const std::array<std::string_view, Count>& words) const {
    return choice<Enum>(name, std::vector(words.begin(), words.end()));
  }

  /// The items of a table whose names are the user's own.
  const std::vector<Setting>& entries(std::string_view name, std::string_view example) const;
  /// Like `entries`, for a table whose names are field paths: `a.b = 1`, which TOML takes for a nested table,
  /// gives one entry named `a.b`.
  std::vector<Setting> field_entries(std::string_view name, std::string_view example) const;
  std::vector<Condition> where() const;

  /// These two read any value, such as an entry, and add an error if it has another type.
  std::string text_of(const Setting& value) const;
  std::optional<std::size_t> integer_of(const Setting& value, std::size_t least) const;

 private:
  bool expect(const Setting& value, Setting::Kind kind, std::string_view hint) const;

  const Setting* table_;
  std::string title_;
  FileErrors& errors_;
  std::vector<std::string> misspelled_;
};

}  // namespace tidegate
