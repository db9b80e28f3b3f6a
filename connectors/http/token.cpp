#include "connectors/http/token.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/failure.hpp"

namespace tidegate::http {

std::string find_token(const std::string& given, const std::string& file) {
  std::string token = given;
  if (token.empty() && !file.empty()) {
    std::ifstream lines(file);
    std::getline(lines, token);
    absl::StripAsciiWhitespace(&token);
    if (token.empty()) throw UsageError(fmt::format("--token-file: {} is empty or cannot be read", file));
  }
  if (const char* set = std::getenv("TIDEGATE_TOKEN"); token.empty() && set != nullptr) token = set;
  if (!std::all_of(token.begin(), token.end(), absl::ascii_isgraph))
    throw UsageError("a token may hold only ASCII letters, digits and punctuation");
  return token;
}

}  // namespace tidegate::http
