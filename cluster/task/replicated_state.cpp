#include "cluster/task/replicated_state.hpp"

#include <algorithm>
#include <array>
#include <map>
#include "base/failure.hpp"
#include "base/pack.hpp"
#include "base/retry.hpp"
#include "cluster/task/patches.hpp"

namespace tidegate::cluster {
namespace {

// The kinds of change, which are part of the wire format.
constexpr std::uint64_t checkpoint = 0;
constexpr std::uint64_t base_part = 1;
constexpr std::uint64_t base_end = 2;
/// A checkpoint that has patches, each of which starts with a mark.
constexpr std::uint64_t patched_checkpoint = 3;

constexpr const char* inbox_stream = "inbox";
/// This stream exists only in the copy, and says how far the copy has followed the log.
constexpr const char* copy_stream = "copy";

/// A base's last part records the number of parts, by removing a stream `parts/N` that never exists.
constexpr std::string_view parts_prefix = "parts/";

[[noreturn]] void refuse_lost_beginning() {
  throw Failure("the log of a task's changes has lost its beginning; its topic must keep records for ever");
}

/// Whether the stream has something of every slice in one block, of which a checkpoint changes little.
bool lists_slices(std::string_view name) {
  constexpr std::array<std::string_view, 5> kinds{stream::partition, stream::progress, stream::parent,
                                                  stream::feed, stream::published};
  return std::ranges::count(kinds, name.substr(0, name.find('/'))) > 0;
}

}  // namespace

ReplicatedState::ReplicatedState(TaskLog& log, SnapshotStore& copy, ChangeLogSizes sizes, std::size_t version)
    : log_(log), copy_(copy), sizes_(sizes), version_(version), base_offset_(log.first_change()) {
  copy_.read(copy_stream, [&](std::string_view block) {
    Unpacker in(block);
    change_offset_ = in.integer();
    bytes_since_base_ = in.count();
  });
  catch_up();
  std::uint64_t saved_version = 0;
  copy_.read(inbox_stream, [&](std::string_view block) {
    Unpacker in(block);
    inbox_offset_ = in.integer();
    if (!in.done()) saved_version = in.count();
  });
  if (saved_version > version_)
    throw RetriableError("its pipeline has changed, and this node has yet to hear of that");
}

Bytes ReplicatedState::only_block_of(const std::string& stream) const {
  Bytes only;
  std::size_t count = 0;
  copy_.read(stream, [&](std::string_view block) {
    if (++count == 1 && block.size() <= max_patched_bytes) only.append(block);
  });
  return count == 1 ? only : Bytes();
}

void ReplicatedState::unpack_writes(Unpacker& in, Snapshot& writes) {
  while (!in.done()) {
    if (in.take_mark()) {
      const std::string stream(in.text());
      writes.push_back(replace_stream(stream, apply_patch(only_block_of(stream).view(), in.text())));
      continue;
    }
    StreamWrite& write = writes.emplace_back(StreamWrite{std::string(in.text()), in.flag(), {}});
    for (auto left = in.count(); left > 0; --left) write.blocks.emplace_back(in.text());
  }
}

void ReplicatedState::catch_up() {
  Snapshot writes;
  // A trimmed log starts with a base, which a copy that is further behind needs. Any other base repeats what
  // the changes said, and is skipped.
  bool needs_base = change_offset_ < base_offset_;
  if (needs_base || change_offset_ == 0) {
    for (const auto& [name, size] : copy_.streams()) writes.push_back({name, true});
    change_offset_ = base_offset_;
  }
  std::size_t gathered = 0, entries = 0;
  log_.read_changes(change_offset_, [&](const TaskLog::Entry& entry) {
    Unpacker in(entry.bytes);
    const std::uint64_t stated = in.count();
    const std::uint64_t kind = stated == patched_checkpoint ? checkpoint : stated;
    if (kind == checkpoint && needs_base) refuse_lost_beginning();
    if (stated == patched_checkpoint) {
      update_copy(writes);
      writes.clear();
    }
    if (kind == checkpoint || needs_base) unpack_writes(in, writes);
    ++entries;
    if (kind == base_end && needs_base && !writes.empty() && writes.back().stream.starts_with(parts_prefix) &&
        writes.back().stream.substr(parts_prefix.size()) != std::to_string(entries))
      refuse_lost_beginning();
    needs_base = needs_base && kind != base_end;
    bytes_since_base_ = kind == checkpoint ? bytes_since_base_ + entry.bytes.size() : 0;
    change_offset_ = entry.next;
    gathered += entry.bytes.size();
    if (gathered < sizes_.batch) return;
    // A restart cannot resume in the middle of a base, so the copy's offset is saved only once the base is
    // whole.
    needs_base ? copy_.commit(writes) : update_copy(writes);
    writes.clear();
    gathered = 0;
  });
  if (needs_base)
    throw Failure("the log of a task's changes has been emptied; its topic must keep records for ever");
  update_copy(writes);
}

void ReplicatedState::update_copy(Snapshot& writes) {
  Bytes block;
  Packer(block).integer(change_offset_).count(bytes_since_base_);
  writes.push_back(replace_stream(copy_stream, std::move(block)));
  copy_.commit(writes);
}

void ReplicatedState::write(TaskLog::Transaction& transaction, std::uint64_t kind, const Snapshot& writes) {
  std::map<const StreamWrite*, Bytes> patches;
  for (const StreamWrite& write : writes) {
    if (kind != checkpoint || !lists_slices(write.stream) || !write.replace || write.blocks.size() != 1)
      continue;
    const std::string_view after = write.blocks.front().view();
    if (after.size() < sizes_.patched || after.size() > max_patched_bytes) continue;
    const Bytes before = only_block_of(write.stream);
    if (before.empty()) continue;
    if (Bytes patch = make_patch(before.view(), after); patch.size() < after.size())
      patches.emplace(&write, std::move(patch));
  }
  Packer out(transaction.change);
  out.count(patches.empty() ? kind : patched_checkpoint);
  for (const StreamWrite& write : writes) {
    if (const auto patch = patches.find(&write); patch != patches.end()) {
      out.mark().text(write.stream).text(patch->second.view());
      continue;
    }
    out.text(write.stream).flag(write.replace).count(write.blocks.size());
    for (const Bytes& block : write.blocks) out.text(block.view());
  }
  change_offset_ = log_.commit(transaction);
  bytes_written_ += transaction.change.size();
  bytes_since_base_ = kind == checkpoint ? bytes_since_base_ + transaction.change.size() : 0;
}

void ReplicatedState::commit(TaskLog::Transaction transaction, Snapshot& snapshot,
                             std::int64_t inbox_offset) {
  Bytes block;
  Packer(block).integer(inbox_offset).count(version_);
  snapshot.push_back(replace_stream(inbox_stream, std::move(block)));
  write(transaction, checkpoint, snapshot);
  inbox_offset_ = inbox_offset;
  update_copy(snapshot);
  write_base_if_due();
  constexpr std::uint64_t commits_between_trims = 32;
  if (++commits_ % commits_between_trims == 0) log_.trim(inbox_offset_, base_offset_);
}

void ReplicatedState::write_base_if_due() {
  if (bytes_since_base_ < std::max(sizes_.slack, base_due_at_bytes_)) return;
  const auto streams = copy_.streams();
  base_due_at_bytes_ = sizes_.slack;
  for (const auto& [name, size] : streams) base_due_at_bytes_ += 2 * size.bytes;
  if (bytes_since_base_ >= base_due_at_bytes_) write_base();
}

void ReplicatedState::write_base() {
  const auto streams = copy_.streams();

  const std::int64_t start = change_offset_;
  Snapshot part;
  std::size_t gathered = 0, parts = 1;
  const auto send = [&](std::uint64_t kind) {
    TaskLog::Transaction transaction;
    write(transaction, kind, std::exchange(part, {}));
    gathered = 0;
    ++parts;
  };
  for (const auto& stream : streams) {
    const std::string& name = stream.first;
    if (name == copy_stream) continue;
    copy_.read(name, [&](std::string_view block) {
      if (part.empty() || part.back().stream != name) part.push_back({name});
      part.back().blocks.emplace_back(block);
      gathered += block.size();
      if (gathered >= sizes_.batch) send(base_part);
    });
  }
  part.push_back({std::string(parts_prefix) + std::to_string(parts), true});
  send(base_end);
  update_copy(part);
  base_offset_ = start;
  log_.trim(inbox_offset_, base_offset_);
}

}  // namespace tidegate::cluster
