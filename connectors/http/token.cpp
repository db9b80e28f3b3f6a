#include "connectors/http/token.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/failure.hpp"

namespace tidegate::http {

namespace {

std::string read_token(const std::string& given, const std::string& file, std::string_view flag,
                       const char* variable) {
  std::string token = given;
  if (token.empty() && !file.empty()) {
    std::ifstream lines(file);
    std::getline(lines, token);
    absl::StripAsciiWhitespace(&token);
    if (token.empty()) throw UsageError(fmt::format("{}: {} is empty or cannot be read", flag, file));
  }
  if (const char* set = std::getenv(variable); token.empty() && set != nullptr) token = set;
  if (!std::all_of(token.begin(), token.end(), absl::ascii_isgraph))
    throw UsageError("a token may hold only ASCII letters, digits and punctuation");
  return token;
}

}  // namespace

std::string find_token(const std::string& given, const std::string& file) {
  return read_token(given, file, "--token-file", "TIDEGATE_TOKEN");
}

std::string find_admin_token(const std::string& file) {
  return read_token("", file, "--admin-token-file", "TIDEGATE_ADMIN_TOKEN");
}

}  // namespace tidegate::http
