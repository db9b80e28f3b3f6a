#include "runtime/kafka/journal.hpp"

#include "messages/failure.hpp"
#include "messages/pack.hpp"

namespace tidegate::kafka {
namespace {

constexpr const char* journal_stream = "transactions";
/// A block that lists the writes, then their blocks.
constexpr const char* prepared_stream = "prepared";

}  // namespace

std::optional<Journal> Journal::read(const SavedState& saved) {
  std::optional<Journal> found;
  saved.read(journal_stream, [&](std::string_view block) {
    Unpacker in(block);
    found = Journal{std::string(in.text()), std::string(in.text()), {in.count(), in.count()}};
  });
  return found;
}

StreamWrite Journal::write() const {
  Bytes block;
  Packer(block).text(transactional_id).text(key).count(last.number).count(last.run);
  return replace_stream(journal_stream, std::move(block));
}

bool Prepared::exists(const SavedState& saved) {
  bool found = false;
  saved.read(prepared_stream, [&](std::string_view) { found = true; });
  return found;
}

std::optional<Prepared> Prepared::read(const SavedState& saved) {
  std::vector<Bytes> blocks;
  saved.read(prepared_stream, [&](std::string_view block) { blocks.emplace_back(block); });
  if (blocks.empty()) return std::nullopt;
  Unpacker in(blocks.front().view());
  Prepared prepared{{in.count(), in.count()}, {}};
  for (auto next = blocks.begin() + 1; !in.done();) {
    StreamWrite write{std::string(in.text()), in.flag(), {}};
    for (auto left = in.count(); left > 0; --left) {
      if (next == blocks.end()) throw Failure("the state is damaged: a prepared checkpoint lacks a block");
      write.blocks.push_back(std::move(*next++));
    }
    prepared.snapshot.push_back(std::move(write));
  }
  return prepared;
}

StreamWrite Prepared::write(const Marker& marker, const Snapshot& snapshot) {
  Bytes list;
  Packer out(list);
  out.count(marker.number).count(marker.run);
  for (const StreamWrite& write : snapshot)
    out.text(write.stream).flag(write.replace).count(write.blocks.size());
  StreamWrite all = replace_stream(prepared_stream, std::move(list));
  for (const StreamWrite& write : snapshot)
    all.blocks.insert(all.blocks.end(), write.blocks.begin(), write.blocks.end());
  return all;
}

StreamWrite Prepared::removal() {
  return {prepared_stream, true, {}};
}

}  // namespace tidegate::kafka
