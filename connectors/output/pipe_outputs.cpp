#include "connectors/output/pipe_outputs.hpp"

#include <algorithm>
#include <utility>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/pack.hpp"
#include "connectors/output/output_queue.hpp"
#include "plan/destinations.hpp"

namespace tidegate {
namespace {

constexpr const char* unwritten_stream = "unwritten";
constexpr Duration stalled_after = std::chrono::seconds{1};
constexpr Duration stop_grace = std::chrono::seconds{2};
constexpr Duration look_interval = std::chrono::milliseconds{50};

}  // namespace

std::map<std::string, std::string> PipeOutputs::read_unwritten(const SavedState& saved) {
  std::map<std::string, std::string> lines;
  saved.read(unwritten_stream, [&](std::string_view block) {
    Unpacker in(block);
    const std::string path(in.text());
    lines[path] += in.text();
  });
  return lines;
}

PipeOutputs::PipeOutputs(std::function<void()> wake) : wake_(std::move(wake)) {}

PipeOutputs::~PipeOutputs() {
  if (is_finished_) return;
  for (const auto& [path, queue] : queues_) {
    while (!queue->wait_until_empty(look_interval)) {
      const OutputQueue::Status status = queue->status();
      if (status.stalled_for >= stop_grace || !status.failure.empty()) break;
    }
  }
}

LineWriter* PipeOutputs::add(const std::string& path, OutputFile& file) {
  if (!file.can_stall()) return &file;
  std::unique_ptr<OutputQueue>& queue = queues_[path];
  if (!queue) queue = std::make_unique<OutputQueue>(file, wake_);
  return queue.get();
}

void PipeOutputs::step() {
  if (queues_.empty()) return;
  is_full_ = false;
  queued_bytes_ = 0;
  std::string stall;
  for (const auto& [path, queue] : queues_) {
    const OutputQueue::Status status = queue->status();
    if (!status.failure.empty()) throw Failure(status.failure);
    is_full_ |= status.is_full;
    queued_bytes_ += status.bytes;
    if (status.stalled_for >= stalled_after) stall = describe_destination(path) + " takes no lines";
  }
  if (stall == stall_) return;
  if (stall.empty()) {
    log_info("every output takes lines again");
  } else {
    log_warning("{}, since its reader has stalled; they wait for it", stall);
  }
  stall_ = std::move(stall);
}

void PipeOutputs::save(Snapshot& snapshot) {
  const bool had_lines = std::exchange(saved_bytes_, 0) > 0;
  StreamWrite write{unwritten_stream, true, {}};
  for (const auto& [path, queue] : queues_) {
    const std::string lines = queue->unwritten();
    if (lines.empty()) continue;
    saved_bytes_ += lines.size();
    Packer(write.blocks.emplace_back()).text(path).text(lines);
  }
  if (had_lines || saved_bytes_ > 0) snapshot.push_back(std::move(write));
}

void PipeOutputs::finish(bool are_saved, const std::function<bool()>& stop_requested) {
  const auto started = std::chrono::steady_clock::now();
  for (const auto& [path, queue] : queues_) {
    while (!queue->wait_until_empty(look_interval)) {
      step();
      const Duration waited = std::chrono::steady_clock::now() - started;
      if (stop_requested() && (are_saved ? waited : queue->status().stalled_for) >= stop_grace) break;
    }
    queue->close();
  }
  is_finished_ = true;
}

std::size_t PipeOutputs::unwritten_lines() const {
  std::size_t count = 0;
  for (const auto& [path, queue] : queues_)
    count += static_cast<std::size_t>(std::ranges::count(queue->unwritten(), '\n'));
  return count;
}

}  // namespace tidegate
