#pragma once

#include <cstddef>
#include <string_view>

#include "base/bytes.hpp"

// What producers write that is not quite JSON lines: objects that run together, and numbers that JSON lacks.
namespace tidegate {

/// The length of the object that starts `text`, or `npos` if it does not end on its line. It does not
/// validate the object. A broken one ends at the next `}` that a `{` follows, so that it takes few others
/// with it.
std::size_t object_length(std::string_view text);

/// The length of the object that starts `text` if another one follows it on its line, or else `npos`.
std::size_t run_together_length(std::string_view text);

/// Replaces `out` by the JSON with `null` for each bare `NaN` and `Infinity`. Returns false if it has none.
bool replace_non_finite(std::string_view json, Bytes& out);

}  // namespace tidegate
