#include "storage/checkpoint/numbered_streams.hpp"

#include <fmt/core.h>

#include "base/pack.hpp"

namespace tidegate {

NumberedStreams::NumberedStreams(std::string_view list_kind, std::string_view kind, std::size_t shard,
                                 std::string owner)
    : list_(stream::name(list_kind, shard, owner)), kind_(kind), shard_(shard), owner_(std::move(owner)) {}

std::string NumberedStreams::name_of(std::uint64_t number) const {
  return fmt::format("{}/{}.{}/{}", kind_, shard_, number, owner_);
}

void NumberedStreams::restore(const SavedState& saved,
                              const std::function<void(const std::string&, std::string_view)>& visit) {
  Bytes list;
  saved.read(list_, [&](std::string_view block) { list.append(block); });
  Unpacker in(list.view());
  if (!in.done()) next_ = in.count();
  while (!in.done()) {
    const std::string name = name_of(unused_.emplace_back(in.count()));
    visit(name, in.text());
  }
  // A crash may have left streams that were written ahead of their checkpoint.
  first_leftover_ = next_;
  for (bool exists = true; exists;) {
    exists = false;
    saved.read(name_of(next_), [&](std::string_view /*block*/) { exists = true; });
    if (exists) unused_.push_back(next_++);
  }
}

std::shared_ptr<StoredStream> NumberedStreams::adopt(const SavedState& saved,
                                                     const std::shared_ptr<ScratchFile>& scratch) {
  auto stream = std::make_shared<StoredStream>();
  saved.read(name_of(unused_.back()), [&](std::string_view block) {
    if (std::optional<FilePlace> place = saved.place_of(block)) {
      stream->blocks.emplace_back(std::move(*place), block.size());
    } else {
      stream->blocks.emplace_back(scratch, block);
    }
  });
  numbers_.emplace(stream, unused_.back());
  unused_.pop_back();
  return stream;
}

void NumberedStreams::drop_leftovers(Snapshot& snapshot) const {
  for (std::uint64_t number = first_leftover_; number < next_; ++number)
    snapshot.push_back({name_of(number), true});
}

void NumberedStreams::save(Snapshot& snapshot, const std::vector<Entry>& entries,
                           const std::shared_ptr<ScratchFile>& scratch) {
  const std::size_t writes_before = snapshot.size();
  Numbers before = std::exchange(numbers_, {});
  Bytes listed;
  for (const auto& [stream, note] : entries) {
    const auto known = before.extract(stream);
    const std::uint64_t number = known ? known.mapped() : next_++;
    if (!known) snapshot.push_back({name_of(number), true, {}, stream});
    numbers_.emplace(stream, number);
    Packer(listed).count(number).text(note);
  }
  for (const auto& [stream, number] : before) {
    if (const std::shared_ptr<StoredStream> used = stream.lock()) used->move_to(scratch);
    unused_.push_back(number);
  }
  for (const std::uint64_t number : std::exchange(unused_, {})) snapshot.push_back({name_of(number), true});
  if (snapshot.size() == writes_before) return;
  StreamWrite& list = snapshot.emplace_back(StreamWrite{list_, true});
  // Without a list, the next start looks for leftovers from the first number on.
  if (entries.empty()) {
    next_ = 0;
    return;
  }
  Packer(list.blocks.emplace_back()).count(next_);
  list.blocks.back().append(listed.view());
}

}  // namespace tidegate
