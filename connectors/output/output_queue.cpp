#include "connectors/output/output_queue.hpp"

#include <utility>

#include "base/stop_request.hpp"

namespace tidegate {
namespace {

constexpr std::size_t full_queue_bytes = std::size_t{16} << 20U;
/// The chunks that are under way when reading stops usually fit in between.
constexpr std::size_t most_queue_bytes = std::size_t{64} << 20U;
constexpr std::size_t queue_part_bytes = std::size_t{64} << 10U;

}  // namespace

OutputQueue::OutputQueue(OutputFile& file, std::function<void()> wake)
    : file_(file), wake_(std::move(wake)), thread_([this] { work(); }) {}

OutputQueue::~OutputQueue() {
  close();
}

void OutputQueue::write(std::string_view lines) {
  if (lines.empty()) return;
  std::unique_lock lock(mutex_);
  while (bytes_ >= most_queue_bytes && failure_.empty() && !is_closed_ && !is_stop_requested())
    changed_.wait_for(lock, std::chrono::milliseconds{100});
  if (parts_.empty()) waiting_since_ = Steady::now();
  // The thread reads the first part without the lock, so that one must not grow.
  if (parts_.size() < 2 || parts_.back().size() + lines.size() > queue_part_bytes) parts_.emplace_back();
  parts_.back().append(lines);
  bytes_ += lines.size();
  lock.unlock();
  changed_.notify_all();
}

bool OutputQueue::wait_until_empty(Duration longest) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, longest, [&] { return parts_.empty() || !failure_.empty(); });
  return parts_.empty();
}

void OutputQueue::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

OutputQueue::Status OutputQueue::status() const {
  const std::scoped_lock lock(mutex_);
  return {bytes_, bytes_ >= full_queue_bytes, parts_.empty() ? Duration{0} : Steady::now() - waiting_since_,
          failure_};
}

std::string OutputQueue::unwritten() const {
  const std::scoped_lock lock(mutex_);
  std::string lines;
  for (const std::string& part : parts_) lines += part;
  return lines.erase(0, std::string_view(lines).substr(0, offset_).rfind('\n') + 1);
}

void OutputQueue::work() {
  try {
    for (;;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return is_closed_ || !parts_.empty(); });
      if (is_closed_) return;
      const std::string_view lines = std::string_view(parts_.front()).substr(offset_);
      lock.unlock();
      if (const std::size_t count = file_.write_some(lines); count > 0) advance(count);
    }
  } catch (const std::exception& error) {
    const std::scoped_lock lock(mutex_);
    failure_ = error.what();
  }
  changed_.notify_all();
  wake_();
}

void OutputQueue::advance(std::size_t count) {
  std::unique_lock lock(mutex_);
  const bool has_room_again = bytes_ >= full_queue_bytes && bytes_ - count < full_queue_bytes;
  bytes_ -= count;
  offset_ += count;
  waiting_since_ = Steady::now();
  if (offset_ == parts_.front().size()) {
    parts_.pop_front();
    offset_ = 0;
    changed_.notify_all();
  }
  lock.unlock();
  if (has_room_again) wake_();
}

}  // namespace tidegate
