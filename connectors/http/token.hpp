#pragma once

#include <string>
#include <string_view>

namespace tidegate::http {

/// A browser sends this to another site only if that site agrees beforehand, and a node never does.
inline constexpr const char* command_header = "X-Tidegate-Command";

/// The advice at the end of a message about a missing or wrong token.
inline constexpr std::string_view token_advice = "give --token-file or --token, or set TIDEGATE_TOKEN";

inline constexpr std::string_view admin_token_advice = "give --admin-token-file, or set TIDEGATE_ADMIN_TOKEN";

/// The token given, else the first line of `file`, else `TIDEGATE_TOKEN`, else none. Throws a UsageError.
std::string find_token(const std::string& given, const std::string& file);
/// Likewise for the token that changes take, with `TIDEGATE_ADMIN_TOKEN`.
std::string find_admin_token(const std::string& file);

}  // namespace tidegate::http
