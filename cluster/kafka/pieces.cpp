#include "cluster/kafka/pieces.hpp"

#include "base/failure.hpp"
#include "base/pack.hpp"

namespace tidegate::cluster {

void split_entry(std::string_view entry, std::size_t sender, std::size_t piece_bytes,
                 const PieceHandler& take) {
  const std::size_t pieces = (entry.size() + piece_bytes - 1) / piece_bytes;
  Bytes key;
  for (std::size_t index = 0; index < pieces; ++index) {
    key.clear();
    Packer(key).count(sender).count(index).count(pieces);
    take(key.view(), entry.substr(index * piece_bytes, piece_bytes));
  }
}

void PieceJoiner::add(std::int64_t offset, std::string_view key, std::string_view value) {
  Unpacker in(key);
  const std::uint64_t sender = in.count();
  const std::uint64_t index = in.count();
  const std::uint64_t pieces = in.count();
  if (!in.done() || index >= pieces) throw Failure("its key names no piece");
  end_ = offset + 1;
  PartialEntry*& entry = unfinished_[sender];
  // This piece belongs to an entry that was returned before the offset at which reading resumed.
  if (entry == nullptr && index > 0) return;
  if (entry == nullptr) entry = &entries_.emplace_back(PartialEntry{offset, pieces, {}});
  if (entry->pieces_left != pieces - index) throw Failure("a piece before it is missing");
  entry->bytes.append(value);
  if (--entry->pieces_left == 0) entry = nullptr;
}

std::optional<TaskLog::Entry> PieceJoiner::take() {
  if (entries_.empty() || entries_.front().pieces_left > 0) return std::nullopt;
  std::string bytes = std::move(entries_.front().bytes);
  entries_.pop_front();
  return TaskLog::Entry{entries_.empty() ? end_ : entries_.front().first, std::move(bytes)};
}

}  // namespace tidegate::cluster
