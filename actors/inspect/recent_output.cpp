#include "actors/inspect/recent_output.hpp"

#include "messages/admin_response.hpp"

namespace tidegate {
namespace {

/// Estimates a buffer's memory: it has spare capacity, and a small one costs more than its lines.
std::size_t weight_of(const OutputBatch& records) {
  return records.lines().size() + records.memory() + 256;
}

/// The start of the line that the byte at `offset` belongs to. A newline belongs to the line that it ends.
std::size_t line_start(std::string_view lines, std::size_t offset) {
  return offset == 0 ? 0 : lines.rfind('\n', offset - 1) + 1;
}

}  // namespace

void RecentOutput::append(SharedOutput records) {
  constexpr std::size_t most_weight = std::size_t{16} << 20U;
  const std::size_t size = records->lines().size();
  const std::lock_guard lock(mutex_);
  Output& kept = outputs_[records->output];
  kept.weight += weight_of(*records);
  kept.end += size;
  kept.blocks.push_back({kept.end - size, std::move(records)});
  for (; kept.weight > most_weight && kept.blocks.size() > 1; kept.blocks.pop_front())
    kept.weight -= weight_of(*kept.blocks.front().records);
}

RecentOutput::Output RecentOutput::copy_of(std::size_t output) const {
  const std::lock_guard lock(mutex_);
  const auto found = outputs_.find(output);
  return found == outputs_.end() ? Output{} : found->second;
}

RecentOutput::Page RecentOutput::read(std::size_t output, std::uint64_t cursor, std::size_t limit) const {
  const Output kept = copy_of(output);
  // A cursor past the end is from an earlier run.
  Page page{.cursor = cursor > kept.end ? 1 : cursor};
  if (cursor == 0) {
    page.cursor = kept.end;
    std::size_t left = limit;
    for (auto block = kept.blocks.rbegin(); block != kept.blocks.rend(); ++block) {
      for (; left > 0 && page.cursor > block->start; --left)
        page.cursor = block->start + line_start(block->records->lines(), page.cursor - block->start - 1);
    }
  }
  if (!kept.blocks.empty() && page.cursor < kept.blocks.front().start) {
    page.missed_bytes = kept.blocks.front().start - page.cursor;
    page.cursor += page.missed_bytes;
  }
  for (const Block& block : kept.blocks) {
    while (page.lines.size() < limit && page.cursor < block.start + block.records->lines().size()) {
      const std::string_view rest = block.records->lines().substr(page.cursor - block.start);
      const std::string_view line = rest.substr(0, rest.find('\n'));
      page.lines.emplace_back(line);
      page.cursor += line.size() + 1;
    }
  }
  return page;
}

std::vector<RecentOutput::Found> RecentOutput::find(std::size_t output, std::string_view id,
                                                    std::size_t limit) const {
  std::vector<Found> found;
  const Output kept = copy_of(output);
  for (auto block = kept.blocks.rbegin(); block != kept.blocks.rend(); ++block) {
    const OutputBatch& records = *block->records;
    for (std::size_t record = records.size(); record-- > 0 && found.size() < limit;) {
      if (records.text(records.label(record).id) == id)
        found.push_back({records.label(record), std::string(records.line(record)),
                         std::string(records.text(records.label(record).fields))});
    }
  }
  return found;
}

void RecentOutput::forget_lines() {
  const std::lock_guard lock(mutex_);
  for (auto& [number, output] : outputs_) output = {.end = output.end};
}

void RecentOutput::record_checkpoint(std::uint64_t number, ArrivalTime taken_at, Duration took,
                                     std::size_t bytes) {
  constexpr std::size_t most_kept = 20;
  const std::lock_guard lock(mutex_);
  checkpoints_.push_front({number, taken_at, took, bytes});
  if (checkpoints_.size() > most_kept) checkpoints_.pop_back();
  ++checkpoint_count_;
  checkpoint_time_ += took;
}

void RecentOutput::add_checkpoints(AdminResponse& response) const {
  const std::lock_guard lock(mutex_);
  response.health.checkpoints = checkpoint_count_;
  response.health.checkpoint_time = checkpoint_time_;
  for (const Checkpoint& one : checkpoints_)
    response.checkpoints.push_back({one.number, one.taken_at, one.took, one.bytes});
}

}  // namespace tidegate
