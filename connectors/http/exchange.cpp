#include "connectors/http/exchange.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/json.hpp"

namespace tidegate::http {
namespace {

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr - digits.data() != 2)
        throw HttpError(400, fmt::format("`{}` is not percent-encoded; a percent sign is written %25", text));
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

/// Takes what precedes the first `mark` off `text`, and the mark too.
std::string_view take_until(std::string_view& text, char mark) {
  const std::string_view taken = text.substr(0, text.find(mark));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

}  // namespace

void Request::allow_only(std::initializer_list<std::string_view> names) const {
  for (const auto& entry : query) {
    if (std::find(names.begin(), names.end(), entry.first) != names.end()) continue;
    throw HttpError(400, fmt::format("unknown parameter `{}`; this takes {}{}", entry.first,
                                     names.size() == 0 ? "none" : "", fmt::join(names, ", ")));
  }
}

Response error_response(int status, std::string_view message) {
  return {Json::object({{"error", message}}).dump() + '\n', status};
}

Request parse_target(std::string_view target) {
  Request request;
  for (std::string_view path = take_until(target, '?'); path.starts_with('/');) {
    const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
    request.rest.push_back(percent_decode(segment));
    path.remove_prefix(segment.size() + 1);
  }
  while (!target.empty()) {
    std::string value(take_until(target, '&'));
    if (value.empty()) continue;
    std::replace(value.begin(), value.end(), '+', ' ');
    std::string_view pair = value;
    const std::string name = percent_decode(take_until(pair, '='));
    if (!request.query.emplace(name, percent_decode(pair)).second)
      throw HttpError(400, fmt::format("the parameter `{}` is given twice", name));
  }
  return request;
}

}  // namespace tidegate::http
