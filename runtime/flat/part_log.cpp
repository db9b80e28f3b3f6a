#include "runtime/flat/part_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/failure.hpp"
#include "base/json.hpp"

namespace tidegate {
namespace {

/// Each run is its distance from the last one's end, and then its length.
Json json_of_runs(const std::vector<PositionRun>& runs) {
  Bytes text("[");
  std::int64_t end = 0;
  for (const PositionRun& run : runs) {
    if (text.size() > 1) text.append(',');
    text.append(fmt::format("{},{}", run.first - std::exchange(end, run.end), run.end - run.first));
  }
  text.append(']');
  return Json::raw(text.view());
}

/// `room` is how many more positions a part can have.
bool read_runs(std::span<const Json> numbers, std::int64_t& room, std::vector<PositionRun>& runs) {
  PositionRun run;
  for (; numbers.size() >= 2; numbers = numbers.subspan(2)) {
    const std::int64_t length = numbers[1].integer().value_or(0);
    if (length <= 0 || length > room ||
        __builtin_add_overflow(run.end, numbers[0].integer().value_or(0), &run.first) ||
        __builtin_add_overflow(run.first, length, &run.end))
      return false;
    room -= length;
    runs.push_back(run);
  }
  return numbers.empty();
}

}  // namespace

std::vector<PositionRun> runs_of(std::vector<std::int64_t> positions) {
  std::ranges::sort(positions);
  std::vector<PositionRun> runs;
  for (const std::int64_t position : positions) {
    if (runs.empty() || position > runs.back().end) runs.push_back({position});
    runs.back().end = position + 1;
  }
  return runs;
}

std::string PartEntry::line() const {
  const Json all = Json::array(decided, [](const auto& some) {
    return Json::array()
        .push_back(some.first.first)
        .push_back(some.first.second)
        .push_back(json_of_runs(some.second));
  });
  return Json::object({{"part", number}, {"begin", begin}, {"end", end}, {"decided", all}}).dump() + '\n';
}

std::optional<PartEntry> PartEntry::parse(std::string_view line) {
  const Json json = Json::parse(line).value_or(Json());
  bool is_sound = true;
  const auto count = [&](const Json& number) {
    is_sound &= number.integer().value_or(-1) >= 0;
    return static_cast<std::uint64_t>(number.integer().value_or(0));
  };
  PartEntry entry{count(json["part"]), count(json["begin"]), count(json["end"])};
  std::int64_t room = std::int64_t{1} << 32U;
  for (const Json& some : json["decided"].items()) {
    const std::span<const Json> items = some.items();
    if (items.size() != 3 || entry.decided.contains({items[0].string(), count(items[1])}) ||
        !read_runs(items[2].items(), room, entry.decided[{items[0].string(), count(items[1])}]))
      return std::nullopt;
  }
  return is_sound && entry.begin <= entry.end ? std::optional(std::move(entry)) : std::nullopt;
}

std::string PartPaths::work_folder() const {
  const std::filesystem::path path(output);
  return path.parent_path() / fmt::format(".{}.parts", path.filename().string());
}

std::string PartPaths::pending(std::uint64_t number) const {
  return fmt::format("{}/pending-{}", work_folder(), number);
}

std::string PartPaths::part(std::uint64_t number) const {
  return fmt::format("{}/part-{:010}.parquet", output, number);
}

std::map<std::string, std::optional<std::uint64_t>> PartPaths::list_folder() const {
  std::map<std::string, std::optional<std::uint64_t>> names;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(output, no_folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || name.starts_with('_')) continue;
    std::uint64_t number = 0;
    std::from_chars(name.data() + name.find('-') + 1, name.data() + name.size(), number);
    names[name] = entry.path() == part(number) ? std::optional(number) : std::nullopt;
  }
  return names;
}

PartLog PartLog::read(Disk& disk, const PartPaths& paths, const PartMark& from) {
  const auto file = disk.open_to_read(paths.log());
  if (!file) return {};
  constexpr std::size_t block = std::size_t{1} << 20U;
  Bytes text;
  file->read_at(0, block, text);
  const std::size_t writer_end = text.view().find('\n');
  if (writer_end == std::string_view::npos) return {};
  PartLog log{std::string(text.view().substr(0, writer_end)), {}, writer_end + 1};
  // The mark may be of another log, as after the output was moved.
  const std::string expected = fmt::format("\n{{\"part\":{},", from.number);
  text.clear();
  if (from.offset > 0) file->read_at(from.offset - 1, expected.size(), text);
  if (text.view() == expected) log.size = from.offset;

  text.clear();
  for (std::uint64_t next = log.size; next < file->size(); next += block) file->read_at(next, block, text);
  for (std::string_view rest = text.view(); rest.find('\n') != std::string_view::npos;) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    std::optional<PartEntry> entry = PartEntry::parse(line);
    // A power loss can leave a hole in the last line, whose part was never committed.
    if (!entry && rest.empty() && line.find('\0') != std::string_view::npos) break;
    if (!entry) throw Failure(fmt::format("{} is damaged at byte {}", paths.log(), log.size));
    entry->offset = std::exchange(log.size, log.size + line.size() + 1);
    log.entries.push_back(std::move(*entry));
  }
  return log;
}

}  // namespace tidegate
