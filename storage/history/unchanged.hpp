#pragma once

#include <span>
#include <string_view>

#include "storage/history/versions.hpp"

// Debezium sends a placeholder for a large value that an update did not change.
namespace tidegate {

/// Whether a JSON value is the placeholder, in any of its spellings.
bool is_placeholder(std::string_view json);
bool holds_placeholder(std::string_view json_object);

/// Replaces a payload's placeholders by the values of the version before it, or by null if `earlier` is
/// empty. `cells` tells the kind of payload.
std::string fill_unchanged(std::string_view payload, std::string_view earlier, bool cells);
/// The same for a version that is one of `versions`.
void fill_unchanged(Version& version, std::span<const Version> versions, bool cells);

}  // namespace tidegate
