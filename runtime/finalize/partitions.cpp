#include "runtime/finalize/partitions.hpp"
#include "base/trim.hpp"

#include <fmt/core.h>

namespace tidegate {

std::string path_in_partition(const std::string& folder, EventTime start, const Partitioning& partition,
                              std::string_view file) {
  return fmt::format("{}/{}/{}", folder, partition.name(start), file);
}

std::optional<EventTime> partition_of_file(const std::string& folder, const Partitioning& partition,
                                           std::string_view path) {
  const std::size_t end = path.rfind('/');
  if (end == std::string_view::npos || end <= folder.size()) return std::nullopt;
  return partition.start_of_named(path.substr(0, end).substr(folder.size() + 1));
}

std::set<EventTime> list_partitions(const Disk& disk, const std::string& folder,
                                    const Partitioning& partition) {
  std::set<EventTime> partitions;
  for (const std::string& path : disk.list(folder)) {
    if (const auto start = partition_of_file(folder, partition, path)) partitions.insert(*start);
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
