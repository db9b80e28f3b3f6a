#pragma once

#include <string>
#include <string_view>

namespace tidegate {

/// The name of a setting whose secret is written out in the pipeline's text, and does not come from a
/// `${VARIABLE}`. Empty if there is none. Throws a UsageError if the text is no TOML.
std::string find_literal_secret(std::string_view text, const std::string& file);

}  // namespace tidegate
