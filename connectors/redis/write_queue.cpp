#include "connectors/redis/write_queue.hpp"

#include "actors/output/recovered_records.hpp"
#include "base/failure.hpp"
#include "base/pack.hpp"
#include "plan/destinations.hpp"

namespace tidegate {
namespace {

std::size_t memory_of(const WriteQueue::Entry& entry) {
  return entry.records.lines().size() + sizeof entry + 2 * Bytes::padding;
}

}  // namespace

void WriteQueue::push(Entry entry) {
  bytes_ += memory_of(entry);
  entries_.push_back(std::move(entry));
}

void WriteQueue::pop() {
  bytes_ -= memory_of(entries_.front());
  if (saved_ > 0) {
    --saved_;
    ++newly_taken_;
    taken_bytes_ += memory_of(entries_.front());
  }
  entries_.pop_front();
}

WriteQueue::Batch WriteQueue::next_batch() const {
  constexpr std::size_t plenty = std::size_t{128} << 10U;
  Batch batch;
  for (; acknowledged_ + batch.entries < entries_.size() && batch.records.lines().size() < plenty;
       ++batch.entries) {
    const Entry& entry = entries_[acknowledged_ + batch.entries];
    if (!entry.is_stored) batch.records.append(entry.records);
  }
  return batch;
}

OutputBatch WriteQueue::take_acknowledged() {
  OutputBatch records;
  for (; acknowledged_ > 0; --acknowledged_) {
    records.append(entries_.front().records);
    pop();
  }
  return records;
}

void WriteQueue::save(Snapshot& snapshot) {
  if (saved_ == entries_.size() && newly_taken_ == 0) return;
  // The saved stream is only appended to, and is rewritten once more of it has been taken than is left.
  const bool rewrites = saved_ == 0 || taken_bytes_ > bytes_;
  if (rewrites) saved_ = newly_taken_ = taken_bytes_ = 0;
  StreamWrite& write = snapshot.emplace_back(StreamWrite{stream_, rewrites});
  if (entries_.empty()) return;
  Packer out(write.blocks.emplace_back());
  out.count(std::exchange(newly_taken_, 0));
  for (; saved_ < entries_.size(); ++saved_)
    out.flag(entries_[saved_].is_stored).text(entries_[saved_].records.lines());
}

void WriteQueue::restore(const SavedState& saved) {
  saved.read(stream_, [&](std::string_view block) {
    Unpacker in(block);
    const std::uint64_t taken = in.count();
    if (taken > entries_.size()) throw Failure("the state is damaged: `" + stream_ + "` lacks entries");
    for (std::uint64_t count = 0; count < taken; ++count) pop();
    while (!in.done()) {
      const bool is_stored = in.flag();
      push({recover_records(output::first_feature, in.text()), is_stored});
    }
    saved_ = entries_.size();
  });
  newly_taken_ = 0;
}

}  // namespace tidegate
