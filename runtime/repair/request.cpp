#include "runtime/repair/request.hpp"
#include "base/time_text.hpp"

#include <charconv>

namespace tidegate {
namespace {

template <class Integer>
bool read_whole(std::string_view text, Integer& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() && !text.starts_with('-');
}

}  // namespace

bool read_replay_start(std::string_view text, RepairRequest& request) {
  if (text == "start") {
    request.from_start = true;
    return true;
  }
  ReplayStart start;
  if (const std::size_t colon = text.find(':'); colon != std::string_view::npos) {
    if (!read_whole(text.substr(0, colon), start.partition.emplace())) return false;
    text.remove_prefix(colon + 1);
  }
  if (!read_whole(text, start.position)) return false;
  request.from.push_back(start);
  return true;
}

std::optional<TimeSpan> read_replaced_span(std::string_view text) {
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const TimeReader times({});
  const std::optional<EventTime> from = times.read(text.substr(0, dots));
  const std::optional<EventTime> to = times.read(text.substr(dots + 2));
  return from && to && *from < *to ? std::optional(TimeSpan{*from, *to}) : std::nullopt;
}

}  // namespace tidegate
