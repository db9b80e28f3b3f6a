#include "runtime/finalize/writer_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/pack.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {

bool WrittenPositions::includes(const std::string& source, std::size_t partition, Position position) const {
  const auto known = positions.find(source);
  return known != positions.end() && partition < known->second.size() && position <= known->second[partition];
}

bool WrittenPositions::is_behind(const WrittenPositions& other) const {
  return std::ranges::any_of(other.positions, [&](const auto& entry) {
    const auto& [source, last] = entry;
    for (std::size_t partition = 0; partition < last.size() && positions.contains(source); ++partition) {
      if (!includes(source, partition, last[partition])) return true;
    }
    return false;
  });
}

std::optional<WriterFile> WriterFile::read(Disk& disk, const std::string& folder) {
  const std::string path = folder + "/_WRITER";
  if (!disk.exists(path)) return std::nullopt;
  const Bytes bytes = read_whole(disk, path);
  try {
    Unpacker in(bytes.view());
    const auto kind = static_cast<Kind>(std::min(in.count(), static_cast<std::uint64_t>(Kind::node)));
    WriterFile writer{kind, in.count(), {in.event_time(), {}}, {}};
    for (auto sources = in.count(); sources > 0; --sources) {
      std::vector<Position>& last = writer.written.positions[std::string(in.text())];
      for (auto left = in.count(); left > 0; --left) last.push_back(in.position());
    }
    while (!in.done()) writer.erased.insert(in.event_time());
    return writer;
  } catch (const Failure&) {
    throw Failure(fmt::format("{} is damaged; put it back, or choose another folder", path));
  }
}

void WriterFile::write(Disk& disk, const std::string& folder) const {
  Bytes bytes;
  Packer out(bytes);
  out.count(static_cast<std::uint64_t>(kind)).count(id).time(written.before).count(written.positions.size());
  for (const auto& [source, last] : written.positions) {
    out.text(source).count(last.size());
    for (const Position position : last) out.position(position);
  }
  for (const EventTime time : erased) out.time(time);
  disk.replace(folder + "/_WRITER", bytes.view());
}

}  // namespace tidegate
