#pragma once

#include <span>
#include <string_view>

#include "base/value.hpp"
#include "storage/history/versions.hpp"

// Debezium sends a placeholder for a large value that an update did not change.
namespace tidegate {

/// Whether a JSON value is the placeholder, in any of its spellings.
bool is_placeholder(std::string_view json);
bool is_placeholder(const Value& value);
Value placeholder_value();
bool holds_placeholder(std::string_view json_object);

/// Replaces an object's placeholders by the members of `earlier`, or by null if that is empty.
std::string fill_object(std::string_view json_object, std::string_view earlier);
/// The same for a row's cells and those of the version before it. With `is_whole_value`, each has one cell,
/// which is an object.
std::string fill_unchanged(std::string_view cells, std::string_view earlier, bool is_whole_value);
/// The same for a version that is one of `versions`.
void fill_unchanged(Version& version, std::span<const Version> versions, bool is_whole_value);

}  // namespace tidegate
