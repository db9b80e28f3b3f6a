#include "runtime/finalize/partition_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "messages/failure.hpp"
#include "runtime/finalize/partitions.hpp"
#include "runtime/finalize/torn_line.hpp"

namespace tidegate {
namespace {

/// The journal's first line.
std::string header_of(Duration partition) {
  return fmt::format("tidegate partitions of {}\n", format_duration(partition));
}

}  // namespace

void PartitionFiles::Mark::pack(Packer& out) const {
  out.text(folder).integer(partition.count()).count(journal_size).count(sizes.size());
  for (const auto& [start, size] : sizes) out.time(start).count(size);
}

PartitionFiles::Mark PartitionFiles::Mark::unpack(Unpacker& in) {
  Mark mark{std::string(in.text()), Duration{in.integer()}, in.count(), {}};
  for (auto left = in.count(); left > 0; --left) {
    const EventTime start = in.event_time();
    mark.sizes[start] = in.count();
  }
  return mark;
}

PartitionFiles::PartitionFiles(Disk& disk, std::string folder, Duration partition, bool durable)
    : disk_(disk),
      folder_(std::move(folder)),
      journal_path_(folder_ + "/_JOURNAL"),
      partition_(partition),
      durable_(durable) {
  if (!disk_.exists(journal_path_)) return;
  journal_ = disk_.open(journal_path_);
  drop_torn_line(*journal_);
  const std::string header = header_of(partition_);
  Bytes found;
  journal_->read_at(0, header.size(), found);
  if (found.empty() || found.view() == header) return;
  throw Failure(fmt::format("{} holds partitions of another length than {}; choose another folder", folder_,
                            format_duration(partition_)));
}

std::string PartitionFiles::path_of(EventTime partition) const {
  return fmt::format("{}/{}/part-0.jsonl", folder_, partition_name(partition, partition_));
}

OutputFile& PartitionFiles::journal() {
  if (!journal_) journal_ = disk_.open(journal_path_);
  if (journal_->size() == 0) {
    journal_->write(header_of(partition_));
    journal_->sync();
  }
  return *journal_;
}

std::map<EventTime, std::uint64_t> PartitionFiles::read_journal(std::uint64_t from) const {
  std::map<EventTime, std::uint64_t> sizes;
  from = std::max<std::uint64_t>(from, header_of(partition_).size());
  if (!journal_ || journal_->size() <= from) return sizes;
  Bytes text;
  journal_->read_at(from, journal_->size() - from, text);
  const TimeReader times({});
  for (std::string_view rest = text.view(); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    const std::size_t space = line.find(' ');
    const auto start = space == std::string_view::npos ? std::nullopt : times.read(line.substr(0, space));
    std::uint64_t size = 0;
    if (!start || std::from_chars(line.data() + space + 1, line.data() + line.size(), size).ec != std::errc{})
      throw Failure(fmt::format("{} is damaged", journal_path_));
    sizes.try_emplace(*start, size);
  }
  return sizes;
}

bool PartitionFiles::continues(const Mark& mark) const {
  return mark.partition == partition_ && journal_ && journal_->size() >= mark.journal_size;
}

std::string PartitionFiles::recover(const Mark& mark, const Recover& visit) {
  std::map<EventTime, std::uint64_t> sizes = mark.sizes;
  sizes.merge(read_journal(mark.journal_size));
  std::string lost;
  for (const auto& [partition, size] : sizes) {
    const std::string path = path_of(partition);
    const auto file = disk_.exists(path) ? disk_.open(path) : nullptr;
    if ((file ? file->size() : 0) < size) {
      lost = path;
    } else if (file) {
      visit(*file, path, size);
    }
    in_use_[partition].size = file ? file->size() : 0;
  }
  journal().sync();
  return lost;
}

std::set<EventTime> PartitionFiles::all() const {
  std::set<EventTime> partitions;
  for (const auto& entry : read_journal(0)) partitions.insert(entry.first);
  return partitions;
}

void PartitionFiles::remove_all() {
  for (const EventTime partition : all()) disk_.remove(path_of(partition));
  journal_.reset();
  disk_.remove(journal_path_);
}

PartitionFiles::InUse& PartitionFiles::open(EventTime partition) {
  const auto [entry, is_new] = in_use_.try_emplace(partition);
  InUse& use = entry->second;
  use.last_use = ++uses_;
  if (use.file) return use;
  if (open_.size() == most_open) {
    const auto oldest =
        std::ranges::min_element(open_, {}, [&](EventTime start) { return in_use_.at(start).last_use; });
    in_use_.at(*oldest).file.reset();
    open_.erase(oldest);
  }
  use.file = disk_.open(path_of(partition));
  open_.push_back(partition);
  use.size = use.file->size();
  if (is_new) {
    journal().write(fmt::format("{} {}\n", format_time(partition), use.size));
    if (durable_) journal_->sync();
  }
  return use;
}

void PartitionFiles::write(EventTime partition, std::string_view lines) {
  InUse& use = open(partition);
  use.written = true;
  use.file->write(lines);
  use.size = use.file->size();
}

void PartitionFiles::sync(EventTime partition) {
  if (durable_ && in_use_.contains(partition)) open(partition).file->sync();
}

PartitionFiles::Cut PartitionFiles::cut(EventTime final_before) {
  std::erase_if(in_use_,
                [&](const auto& entry) { return entry.first < final_before && !entry.second.written; });
  std::erase_if(open_, [&](EventTime partition) { return !in_use_.contains(partition); });
  Cut cut{{folder_, partition_, journal().size(), {}}, {}};
  for (auto& [partition, use] : in_use_) {
    cut.mark.sizes[partition] = use.size;
    if (std::exchange(use.written, false) && use.size > 0) cut.unsynced.push_back(path_of(partition));
  }
  return cut;
}

}  // namespace tidegate
