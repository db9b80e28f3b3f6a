#include "storage/history/unchanged.hpp"

#include <array>
#include <string>

#include "base/json_members.hpp"
#include "storage/aggregate/cells.hpp"

namespace tidegate {
namespace {

/// As text, and in base64 for binary columns.
constexpr std::array<std::string_view, 2> placeholders{"\"__debezium_unavailable_value\"",
                                                       "\"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==\""};

std::string fill_cells(std::string_view cells, std::string_view earlier) {
  const auto take = [](std::string_view& rest) {
    if (rest.empty()) return std::string_view{"\0", 1};
    const std::string_view whole = rest;
    Cell::take(rest);
    return whole.substr(0, whole.size() - rest.size());
  };
  std::string filled;
  while (!cells.empty()) {
    const std::string_view cell = take(cells);
    const std::string_view before = take(earlier);
    filled += cell.front() == Cell::unchanged ? before : cell;
  }
  return filled;
}

std::string fill_object(std::string_view json_object, std::string_view earlier) {
  std::string filled = "{";
  for_each_member(json_object, [&](std::string_view name, std::string_view value) {
    if (is_placeholder(value)) {
      value = "null";
      for_each_member(earlier, [&](std::string_view earlier_name, std::string_view earlier_value) {
        if (earlier_name == name) value = earlier_value;
      });
    }
    if (filled.size() > 1) filled += ',';
    filled.append(name).append(":").append(value);
  });
  return filled + '}';
}

}  // namespace

bool is_placeholder(std::string_view json) {
  // An array column holds the placeholder as its only element.
  if (json.starts_with('[') && json.ends_with(']')) json = json.substr(1, json.size() - 2);
  return json == placeholders[0] || json == placeholders[1];
}

bool holds_placeholder(std::string_view json_object) {
  return json_object.find(placeholders[0]) != std::string_view::npos ||
         json_object.find(placeholders[1]) != std::string_view::npos;
}

std::string fill_unchanged(std::string_view payload, std::string_view earlier, bool cells) {
  return cells ? fill_cells(payload, earlier) : fill_object(payload, earlier);
}

void fill_unchanged(Version& version, std::span<const Version> versions, bool cells) {
  const std::string_view earlier = &version == versions.data() ? "" : (&version - 1)->payload.view();
  version.payload = Payload(fill_unchanged(version.payload.view(), earlier, cells));
  version.stamp.unfilled = false;
}

}  // namespace tidegate
