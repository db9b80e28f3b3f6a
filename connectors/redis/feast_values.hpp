#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tidegate {

/// The JSON of a serialised `feast.types.Value`. Bytes become base64, and times RFC 3339.
/// Nothing if it is damaged or of a type that is not known.
std::optional<std::string> feast_value_json(std::string_view message);

/// Reads a serialised `google.protobuf.Timestamp`.
std::optional<EventTime> feast_time(std::string_view message);

}  // namespace tidegate
