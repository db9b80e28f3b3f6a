#include "runtime/finalize/partition_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/failure.hpp"
#include "runtime/finalize/partitions.hpp"
#include "runtime/finalize/torn_line.hpp"

namespace tidegate {
namespace {

// A journal entry is a partition and a size, and may end with one of these.
constexpr std::string_view deleted_remark = " deleted";
constexpr std::string_view rewritten_remark = " rewritten";

/// Whether the file is still in its place, and has not been cut short by another process.
bool is_intact(const OutputFile& file) {
  Bytes last;
  if (file.size() > 0) file.read_at(file.size() - 1, 1, last);
  return file.is_linked() && (file.size() == 0 || !last.empty());
}

/// The journal's first line.
std::string header_of(const Partitioning& partition) {
  return fmt::format("tidegate partitions of {}\n", partition.text());
}

}  // namespace

void PartitionFiles::SavedSizes::pack(Packer& out) const {
  // A negative length says that a zone follows.
  out.text(folder).integer(partition.zone.empty() ? partition.length.count() : -partition.length.count());
  if (!partition.zone.empty()) out.text(partition.zone);
  out.count(journal_size).count(sizes.size());
  for (const auto& [start, size] : sizes) out.time(start).count(size);
}

PartitionFiles::SavedSizes PartitionFiles::SavedSizes::unpack(Unpacker& in) {
  SavedSizes saved{std::string(in.text()), {Duration{in.integer()}}};
  if (saved.partition.length < Duration{0} && saved.partition.length >= -std::chrono::days{1})
    saved.partition = {-saved.partition.length, std::string(in.text())};
  if (saved.partition.length <= Duration{0})
    throw Failure("the state is damaged: a folder's partitions have no length");
  saved.journal_size = in.count();
  for (auto left = in.count(); left > 0; --left) {
    const EventTime start = in.event_time();
    saved.sizes[start] = in.count();
  }
  return saved;
}

PartitionFiles::PartitionFiles(Disk& disk, std::string folder, Partitioning partition, bool durable)
    : disk_(disk),
      folder_(std::move(folder)),
      journal_path_(folder_ + "/_JOURNAL"),
      partition_(std::move(partition)),
      durable_(durable),
      is_parquet_(disk.exists(folder_ + '/' + parquet_folder_file)) {
  Entries entries = read_journal({});
  journaled_ = std::move(entries.journaled);
  deleted_ = std::move(entries.deleted);
  rewritten_ = std::move(entries.rewritten);
}

std::string PartitionFiles::path_of(EventTime partition) const {
  return path_in_partition(folder_, partition, partition_,
                           is_parquet_ ? partition_lines_file : partition_data_file);
}

void PartitionFiles::set_parquet(bool is_parquet) {
  const std::string path = folder_ + '/' + parquet_folder_file;
  if (is_parquet != std::exchange(is_parquet_, is_parquet))
    is_parquet ? disk_.replace(path, "") : disk_.remove(path);
}

void PartitionFiles::remove_parquet(EventTime partition) {
  if (is_parquet_) disk_.remove(path_in_partition(folder_, partition, partition_, partition_parquet_file));
}

OutputFile& PartitionFiles::journal() {
  if (!journal_) {
    journal_ = disk_.open(journal_path_);
    drop_torn_line(*journal_);
  }
  if (journal_->size() == 0) {
    journal_->write(header_of(partition_));
    journal_->sync();
  }
  return *journal_;
}

void PartitionFiles::append_to_journal(EventTime partition, std::uint64_t size, std::string_view remark) {
  journal().write(fmt::format("{} {}{}\n", format_time(partition), size, remark));
  if (durable_ || !remark.empty()) journal_->sync();
  journaled_.insert(partition);
  if (remark == rewritten_remark) rewritten_.insert(partition);
  if (remark != deleted_remark) return;
  deleted_.insert(partition);
  newly_deleted_.push_back(partition);
}

PartitionFiles::Entries PartitionFiles::read_journal(const SavedSizes& saved) const {
  Entries entries{saved.sizes, {}, {}, {}, {}};
  const Bytes text = read_whole(disk_, journal_path_);
  std::string_view rest = whole_lines(text.view());
  const std::string header = header_of(partition_);
  if (!rest.empty() && !rest.starts_with(header)) {
    throw Failure(fmt::format("{} holds partitions of another length or zone than {}; choose another folder",
                              folder_, partition_.text()));
  }
  rest.remove_prefix(std::min(rest.size(), std::max<std::size_t>(saved.journal_size, header.size())));
  const TimeReader times({});
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    const std::size_t space = line.find(' ');
    const auto start = space == std::string_view::npos ? std::nullopt : times.read(line.substr(0, space));
    std::uint64_t size = 0;
    if (!start || std::from_chars(line.data() + space + 1, line.data() + line.size(), size).ec != std::errc{})
      throw Failure(fmt::format("{} is damaged", journal_path_));
    if (line.ends_with(deleted_remark)) {
      entries.deleted.insert(*start);
      entries.unrepaired.insert(*start);
      entries.sizes.erase(*start);
    } else if (line.ends_with(rewritten_remark)) {
      entries.rewritten.insert(*start);
      entries.unrepaired.erase(*start);
      entries.sizes.erase(*start);
    }
    entries.journaled.insert(*start);
    entries.sizes.try_emplace(*start, size);
  }
  return entries;
}

bool PartitionFiles::has_at_least(const std::string& path, std::uint64_t size) const {
  return disk_.exists(path) && disk_.open(path)->size() >= size;
}

bool PartitionFiles::exceeds(EventTime partition, std::uint64_t size) const {
  return partition >= final_before_ && has_at_least(path_of(partition), size + 1);
}

bool PartitionFiles::continues(const SavedSizes& saved) const {
  return saved.partition == partition_ && has_at_least(journal_path_, saved.journal_size);
}

std::vector<EventTime> PartitionFiles::find_lost(const SavedSizes& saved) const {
  std::vector<EventTime> lost;
  for (const auto& [partition, size] : read_journal(saved).sizes) {
    const std::string path = path_of(partition);
    if (!has_at_least(path, size) && (partition >= final_before_ || disk_.exists(path)))
      lost.push_back(partition);
  }
  return lost;
}

std::vector<EventTime> PartitionFiles::find_grown(const SavedSizes& saved) const {
  const std::set<EventTime> entered = read_journal(saved).journaled;
  std::vector<EventTime> grown;
  for (const auto& [partition, size] : saved.sizes) {
    if (!entered.contains(partition) && exceeds(partition, size)) grown.push_back(partition);
  }
  return grown;
}

void PartitionFiles::recover(const SavedSizes& saved, const RecoveryVisitor& visit) {
  const Entries entries = read_journal(saved);
  newly_deleted_.assign(entries.unrepaired.begin(), entries.unrepaired.end());
  for (const auto& [partition, size] : entries.sizes) {
    const std::string path = path_of(partition);
    if (!has_at_least(path, size)) continue;
    const auto file = disk_.open(path);
    if (entries.rewritten.contains(partition)) {
      drop_torn_line(*file);
    } else {
      visit(*file, path, size);
    }
    in_use_[partition].size = file->size();
  }
  journal().sync();
}

std::set<EventTime> PartitionFiles::all() const {
  std::set<EventTime> partitions = list_partitions(disk_, folder_, partition_);
  partitions.insert(journaled_.begin(), journaled_.end());
  std::erase_if(partitions, [&](EventTime partition) { return !disk_.exists(path_of(partition)); });
  return partitions;
}

std::vector<EventTime> PartitionFiles::missing() const {
  std::vector<EventTime> partitions(journaled_.begin(), journaled_.end());
  std::erase_if(partitions, [&](EventTime partition) { return disk_.exists(path_of(partition)); });
  return partitions;
}

void PartitionFiles::remove_all() {
  for (const EventTime partition : all()) {
    remove_parquet(partition);
    disk_.remove(path_of(partition));
  }
  journal_.reset();
  disk_.remove(journal_path_);
  journaled_ = deleted_ = rewritten_ = {};
  final_before_ = {};
}

bool PartitionFiles::is_deleted(EventTime partition) const {
  return deleted_.contains(partition) ||
         (journaled_.contains(partition) && !disk_.exists(path_of(partition)));
}

void PartitionFiles::fail_for_loss(const std::string& path) const {
  throw Failure(
      fmt::format("{} was deleted, moved or cut short while it was being written, so its partition gets no "
                  "marker. Put it back, or start again to see how to go on without it.",
                  path));
}

void PartitionFiles::close(EventTime partition) {
  in_use_.erase(partition);
  std::erase(open_, partition);
}

void PartitionFiles::rewrite(EventTime partition, std::string_view lines) {
  close(partition);
  if (journaled_.contains(partition) && !disk_.exists(path_of(partition)))
    append_to_journal(partition, 0, deleted_remark);
  append_to_journal(partition, 0, rewritten_remark);
  remove_parquet(partition);
  disk_.replace(path_of(partition), lines);
  if (partition >= final_before_) in_use_[partition].size = lines.size();
}

PartitionFiles::InUse& PartitionFiles::open(EventTime partition) {
  if (const auto known = in_use_.find(partition); known != in_use_.end()) {
    InUse& use = known->second;
    use.last_use = ++uses_;
    if (use.file && is_intact(*use.file)) return use;
    if (use.file || !has_at_least(path_of(partition), use.size)) {
      if (partition >= final_before_) fail_for_loss(path_of(partition));
      close(partition);
    }
  }
  if (open_.size() == max_open_files) {
    const auto oldest =
        std::ranges::min_element(open_, {}, [&](EventTime start) { return in_use_.at(start).last_use; });
    in_use_.at(*oldest).file.reset();
    open_.erase(oldest);
  }
  const auto [entry, is_new] = in_use_.try_emplace(partition);
  const std::string path = path_of(partition);
  // The deletion is recorded before the file is created again, which would hide the loss from the next start.
  if (is_new && journaled_.contains(partition) && !disk_.exists(path))
    append_to_journal(partition, 0, deleted_remark);
  InUse& use = entry->second;
  use.last_use = ++uses_;
  use.file = disk_.open(path);
  open_.push_back(partition);
  // A backfill that was interrupted can have left half a line.
  if (is_rewritten(partition)) drop_torn_line(*use.file);
  // An open partition keeps the size that this run gave it, so that `cut` finds what others have added.
  if (is_new || partition < final_before_) use.size = use.file->size();
  // The entry also shows a state from a backup that a later run wrote the lines after its checkpoint.
  if (!std::exchange(use.is_journaled, true))
    append_to_journal(partition, use.size, is_new && is_backfill_ ? rewritten_remark : "");
  return use;
}

void PartitionFiles::write(EventTime partition, std::string_view lines) {
  InUse& use = open(partition);
  use.written = true;
  use.file->write(lines);
  use.size += lines.size();
}

void PartitionFiles::sync(EventTime partition) {
  const auto known = in_use_.find(partition);
  if (!durable_ || known == in_use_.end()) return;
  if (known->second.file) return known->second.file->sync();
  if (const std::string path = path_of(partition); disk_.exists(path)) disk_.open(path)->sync();
}

PartitionFiles::Cut PartitionFiles::cut() {
  std::erase_if(in_use_,
                [&](const auto& entry) { return entry.first < final_before_ && !entry.second.written; });
  std::erase_if(open_, [&](EventTime partition) { return !in_use_.contains(partition); });
  Cut cut{
      {folder_, partition_, journal().size(), {}}, {}, std::exchange(newly_deleted_, {}), final_before_, {}};
  for (auto& [partition, use] : in_use_) {
    cut.saved.sizes[partition] = use.size;
    if (exceeds(partition, use.size)) cut.grown.push_back(partition);
    if (std::exchange(use.written, false) && use.size > 0) cut.unsynced.push_back(path_of(partition));
  }
  return cut;
}

void PartitionFiles::make_durable(const Cut& cut) const {
  // Each file is opened again, because the sink's thread may close its own handle at any time.
  for (const std::string& path : cut.unsynced) {
    if (disk_.exists(path)) disk_.open(path)->sync();
  }
  for (auto open = cut.saved.sizes.lower_bound(cut.final_before); open != cut.saved.sizes.end(); ++open) {
    if (!has_at_least(path_of(open->first), open->second)) fail_for_loss(path_of(open->first));
  }
  if (!has_at_least(journal_path_, cut.saved.journal_size)) {
    throw Failure(fmt::format("{} was deleted, moved or cut short while it was being written. Put it back.",
                              journal_path_));
  }
}

}  // namespace tidegate
