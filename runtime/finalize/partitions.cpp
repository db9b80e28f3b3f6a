#include "runtime/finalize/partitions.hpp"
#include "base/trim.hpp"

#include <fmt/core.h>

#include <filesystem>

namespace tidegate {

std::string partition_name(EventTime start, Duration length) {
  const std::string time = format_time(start);
  std::string name = "date=" + time.substr(0, time.find('T'));
  if (length < std::chrono::days{1}) name.append("/hour=").append(time, time.find('T') + 1, 2);
  return name;
}

std::string path_in_partition(const std::string& folder, EventTime start, Duration length, const char* file) {
  return fmt::format("{}/{}/{}", folder, partition_name(start, length), file);
}

std::set<EventTime> list_partitions(const Disk& disk, const std::string& folder, Duration length) {
  std::set<EventTime> partitions;
  if (!disk.exists(folder)) return partitions;
  constexpr std::string_view label = "date=";
  const TimeReader times({});
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename().string();
    const auto day = name.starts_with(label) ? times.read(name.substr(label.size())) : std::nullopt;
    if (!day) continue;
    for (EventTime start = *day; start < *day + std::chrono::days{1}; start = start + length) {
      if (disk.exists(fmt::format("{}/{}", folder, partition_name(start, length)))) partitions.insert(start);
    }
  }
  return partitions;
}

void for_each_line_of(const OutputFile& file, std::uint64_t from,
                      const std::function<void(std::string_view)>& visit) {
  constexpr std::size_t block = std::size_t{1} << 20U;
  Bytes text;
  for (; from < file.size(); from += block) {
    file.read_at(from, block, text);
    std::string_view lines = text.view().substr(0, text.view().rfind('\n') + 1);
    Bytes rest(text.view().substr(lines.size()));
    while (!lines.empty()) visit(take_line(lines));
    text = std::move(rest);
  }
}

Bytes read_whole(Disk& disk, const std::string& path) {
  Bytes text;
  if (!disk.exists(path)) return text;
  const auto file = disk.open(path);
  // One read gives at most about 2 GiB.
  for (std::size_t before = 1; text.size() < file->size() && text.size() != before;) {
    before = text.size();
    file->read_at(before, file->size() - before, text);
  }
  return text;
}

}  // namespace tidegate
