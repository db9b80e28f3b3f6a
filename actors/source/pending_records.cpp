#include "actors/source/pending_records.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace tidegate {
namespace {

/// The kinds of entry in the journal. The numbers are part of the state format.
enum class PendingEntry : std::uint8_t { gone = 0, pending = 1, owed = 2 };

void pack_head(Packer& out, PendingEntry kind, Position position) {
  out.count(static_cast<std::uint64_t>(kind)).position(position);
}

void add_entry(StateJournal& journal, PendingEntry kind, Position position) {
  Packer out = journal.add();
  pack_head(out, kind, position);
}

}  // namespace

void PendingRecords::add(Position position, std::string_view slice, Placement placement,
                         ArrivalTime read_at) {
  if (!owed_.empty() && owed_.erase(position) > 0) {
    placement.is_new = true;
    add_entry(journal_, PendingEntry::gone, position);
  }
  const std::size_t before = records_.size();
  Record& record = records_.try_emplace(records_.end(), position, Record{placement, read_at})->second;
  ensure(records_.size() > before, "a trigger was fired twice");
  if (placement.is_late) late_.insert(position);
  visible_.add(placement.visible);
  reads_.add(read_at);
  untimed_reads_.add(read_at);
  if (durable_) unsaved_.push_back(position);
  if (slice.empty()) return;
  auto known = slices_.find(slice);
  if (known == slices_.end()) known = slices_.try_emplace(std::string(slice)).first;
  record.slice = &*known;
  known->second.add(placement.visible);
  changed_slices_.insert(known->first);
}

std::optional<Placement> PendingRecords::take(Position position) {
  const auto found = records_.find(position);
  if (found == records_.end()) return std::nullopt;
  const Record record = found->second;
  records_.erase(found);
  if (record.placement.is_late) late_.erase(position);
  visible_.remove(record.placement.visible);
  reads_.remove(record.read_at);
  if (!record.is_timed) untimed_reads_.remove(record.read_at);
  if (record.slice != nullptr) {
    record.slice->second.remove(record.placement.visible);
    changed_slices_.insert(record.slice->first);
  }
  if (record.is_saved) add_entry(journal_, PendingEntry::gone, position);
  return record.placement;
}

void PendingRecords::start_timeout(Position position) {
  const auto found = records_.find(position);
  if (found != records_.end() && !std::exchange(found->second.is_timed, true))
    untimed_reads_.remove(found->second.read_at);
}

Position PendingRecords::clear_through(Position limit) const {
  return records_.empty() ? limit : std::min(limit, Position{records_.begin()->first.value - 1});
}

Position PendingRecords::clear_of_late_through(Position limit) const {
  return late_.empty() ? limit : std::min(limit, Position{late_.begin()->value - 1});
}

EventTime PendingRecords::greatest_before() const {
  return records_.empty() ? EventTime::max() : records_.begin()->second.placement.greatest;
}

EventTime PendingRecords::least_visible(std::string_view slice) const {
  // The empty slice name is also that of a source without slices, so its records are not kept apart.
  if (slice.empty()) return least_visible();
  const auto found = slices_.find(slice);
  return found == slices_.end() ? EventTime::max() : found->second.least();
}

void PendingRecords::close_through(Position position) {
  for (; !owed_.empty() && *owed_.begin() <= position; owed_.erase(owed_.begin()))
    add_entry(journal_, PendingEntry::gone, *owed_.begin());
}

void PendingRecords::pack_record(Position position, Record& record) {
  const Placement& placement = record.placement;
  Packer out = journal_.add();
  pack_head(out, PendingEntry::pending, position);
  out.text(record.slice == nullptr ? std::string_view() : record.slice->first)
      .time(placement.visible)
      .time(placement.greatest)
      .time(placement.late_until)
      .flag(placement.is_late)
      .flag(placement.is_row)
      .flag(placement.is_new);
  record.is_saved = true;
}

void PendingRecords::save(Snapshot& snapshot) {
  for (const Position position : std::exchange(unsaved_, {})) {
    if (const auto found = records_.find(position); found != records_.end())
      pack_record(position, found->second);
  }
  journal_.flush(snapshot, records_.size() + owed_.size(), [&] {
    for (auto& [position, record] : records_) pack_record(position, record);
    for (const Position position : owed_) add_entry(journal_, PendingEntry::owed, position);
  });
}

void PendingRecords::restore(const SavedState& saved, const ReadTimes& held) {
  std::map<Position, std::pair<std::string, Placement>> known;
  journal_.restore(saved, [&](Unpacker& in) {
    const std::uint64_t kind = in.count();
    const Position position = in.position();
    known.erase(position);
    owed_.erase(position);
    if (kind == static_cast<std::uint64_t>(PendingEntry::owed)) owed_.insert(position);
    if (kind != static_cast<std::uint64_t>(PendingEntry::pending)) return;
    auto& [slice, placement] = known[position];
    slice = in.text();
    placement = {in.event_time(), in.event_time(), in.event_time(), in.flag(), in.flag(), in.flag()};
  });
  journal_.invalidate();
  for (const auto& [position, record] : known) {
    if (const auto trigger = held.find(position); trigger != held.end()) {
      add(position, record.first, record.second, trigger->second);
    } else if (record.second.is_new) {
      owed_.insert(position);
    }
  }
}

}  // namespace tidegate
