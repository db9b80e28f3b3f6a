#include "connectors/kafka/transaction_state.hpp"

#include "actors/output/recovered_records.hpp"
#include "base/failure.hpp"
#include "base/pack.hpp"

namespace tidegate::kafka {
namespace {

constexpr const char* transaction_state_stream = "transactions";
/// This stream holds a block that lists the snapshot's writes, and then their blocks. `append_lines` adds a
/// block of topics, and blocks of lines.
constexpr const char* prepared_stream = "prepared";

}  // namespace

std::optional<TransactionState> TransactionState::read(const SavedState& saved) {
  std::optional<TransactionState> found;
  saved.read(transaction_state_stream, [&](std::string_view block) {
    Unpacker in(block);
    found = TransactionState{std::string(in.text()), std::string(in.text()), {in.count(), in.count()}};
    if (in.done()) return;
    found->topics.emplace();
    for (auto left = in.count(); left > 0; --left) found->topics->emplace(in.text());
  });
  return found;
}

StreamWrite TransactionState::write() const {
  Bytes block;
  Packer out(block);
  out.text(transactional_id).text(marker_key).count(last_marker.number).count(last_marker.run_id);
  if (topics) {
    out.count(topics->size());
    for (const std::string& topic : *topics) out.text(topic);
  }
  return replace_stream(transaction_state_stream, std::move(block));
}

bool PreparedCheckpoint::exists(const SavedState& saved) {
  bool found = false;
  saved.read(prepared_stream, [&](std::string_view) { found = true; });
  return found;
}

std::optional<PreparedCheckpoint> PreparedCheckpoint::read(const SavedState& saved) {
  std::vector<Bytes> blocks;
  saved.read(prepared_stream, [&](std::string_view block) { blocks.emplace_back(block); });
  if (blocks.empty()) return std::nullopt;
  Unpacker in(blocks.front().view());
  PreparedCheckpoint prepared{{in.count(), in.count()}, {}};
  auto next = blocks.begin() + 1;
  while (!in.done()) {
    StreamWrite write{std::string(in.text()), in.flag(), {}};
    for (auto left = in.count(); left > 0; --left) {
      if (next == blocks.end()) throw Failure("the state is damaged: a prepared checkpoint lacks a block");
      write.blocks.push_back(std::move(*next++));
    }
    prepared.snapshot.push_back(std::move(write));
  }
  if (next == blocks.end()) return prepared;
  for (Unpacker names(next->view()); !names.done();) prepared.topics.emplace_back(names.text());
  while (++next != blocks.end()) {
    Unpacker part(next->view());
    const std::size_t output = part.count();
    if (output >= prepared.topics.size() || prepared.topics[output].empty()) {
      throw Failure("the state is damaged: a prepared checkpoint has lines that fit no topic");
    }
    prepared.lines.push_back(std::make_shared<const OutputBatch>(recover_for_topic(output, part.text())));
  }
  return prepared;
}

StreamWrite PreparedCheckpoint::write(const CheckpointMarker& marker, const Snapshot& snapshot) {
  Bytes list;
  Packer out(list);
  out.count(marker.number).count(marker.run_id);
  for (const StreamWrite& write : snapshot)
    out.text(write.stream).flag(write.replace).count(write.blocks.size());
  StreamWrite all = replace_stream(prepared_stream, std::move(list));
  for (const StreamWrite& write : snapshot)
    all.blocks.insert(all.blocks.end(), write.blocks.begin(), write.blocks.end());
  return all;
}

StreamWrite PreparedCheckpoint::append_lines(const std::vector<std::string>& topics,
                                             const std::vector<SharedOutput>& lines) {
  StreamWrite more{prepared_stream, false, {}};
  more.blocks.emplace_back();
  for (const std::string& topic : topics) Packer(more.blocks.back()).text(topic);
  for (const SharedOutput& part : lines)
    Packer(more.blocks.emplace_back()).count(part->output).text(saved_for_topic(*part).view());
  return more;
}

StreamWrite PreparedCheckpoint::removal() {
  return {prepared_stream, true, {}};
}

void commit_one(SnapshotStore& store, StreamWrite write) {
  Snapshot snapshot;
  snapshot.push_back(std::move(write));
  store.commit(snapshot);
}

}  // namespace tidegate::kafka
