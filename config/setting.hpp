#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/file_errors.hpp"

namespace tidegate {

/// A TOML value, with `${NAME}` replaced and its tables in the order written.
struct Setting {
  enum class Kind : std::uint8_t { text, integer, decimal, boolean, date, list, table };

  std::string name;  ///< The items of a list have the list's name.
  FileLocation name_location;
  FileLocation location;
  Kind kind = Kind::table;
  std::string text;  ///< A scalar's value: numbers and booleans as JSON, dates as RFC 3339.
  std::vector<Setting> items;
  std::shared_ptr<const std::string> document;  ///< For a text, the whole file that it is written in.

  /// A table's item, or null.
  const Setting* find(std::string_view item_name) const;

  /// A list's items, or else the value itself: one value can stand for a list of one.
  std::vector<const Setting*> one_or_many() const;

  /// The value as JSON, on one line.
  std::string json() const;
};

/// Reads a TOML document. Throws a UsageError if it is malformed or names a variable that is not set.
Setting parse_settings(std::string_view text, const std::string& file);

/// Where in the file a byte of a setting's text is.
FileLocation location_in(const Setting& setting, std::size_t offset);

}  // namespace tidegate
