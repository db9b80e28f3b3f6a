#include "connectors/kafka/end_offset_poller.hpp"

#include <fmt/core.h>

#include "base/stop_request.hpp"

namespace tidegate::kafka {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_period = 500ms;
constexpr auto least_pause = 5ms;
constexpr auto fresh_for = 1500ms;
constexpr auto partition_count_period = 2s;

}  // namespace

EndOffsetPoller::EndOffsetPoller(KafkaClient& metadata_client, KafkaClient& fetcher,
                                 std::unique_ptr<KafkaClient> uncommitted_client, std::string topic,
                                 std::int32_t partitions, std::function<void()> wake)
    : metadata_client_(metadata_client),
      fetcher_(fetcher),
      uncommitted_client_(std::move(uncommitted_client)),
      topic_(std::move(topic)),
      wake_(std::move(wake)),
      partitions_(partitions),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::uint64_t EndOffsetPoller::request_poll() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(is_poll_requested_, true)) requested_.notify_one();
  return polls_started_ + 1;
}

std::uint64_t EndOffsetPoller::last_poll_reached(std::int32_t partition, std::int64_t offset, End end) {
  const std::scoped_lock lock(mutex_);
  PartitionPolls& polls = (end == End::written ? written_polls_ : polls_)[partition];
  for (; !polls.ahead.empty() && polls.ahead.front().end <= offset; polls.ahead.pop_front()) {
    polls.reached = polls.ahead.front().number;
  }
  return polls.reached;
}

std::optional<std::int64_t> EndOffsetPoller::fresh_end(std::int32_t partition) const {
  const std::scoped_lock lock(mutex_);
  const auto found = polls_.find(partition);
  if (found == polls_.end() || failing_ || Steady::now() > answered_at_ + fresh_for) return std::nullopt;
  return found->second.end;
}

Steady::duration EndOffsetPoller::unreachable_for() const {
  const std::scoped_lock lock(mutex_);
  return failing_ ? Steady::now() - answered_at_ : Steady::duration::zero();
}

void EndOffsetPoller::run(const std::stop_token& stop) {
  for (auto next_count = Steady::now() + partition_count_period; !stop.stop_requested();) {
    std::unique_lock lock(mutex_);
    const Steady::duration period = has_readers_ ? Steady::duration{poll_period} : partition_count_period;
    requested_.wait_for(lock, stop, period, [&] { return is_poll_requested_; });
    // At a stop during an outage, polling ends at once: sources close one by one, and each would wait for its
    // request to time out.
    if (stop.stop_requested() || (failing_ && is_stop_requested())) return;
    const std::uint64_t number = ++polls_started_;
    const bool was_wanted = std::exchange(is_poll_requested_, false);
    const bool was_failing = failing_;
    lock.unlock();

    const bool answered = !has_readers_ || poll_end_offsets(number);
    if (was_wanted || was_failing) wake_();
    if (answered && Steady::now() >= next_count && !stop.stop_requested()) {
      count_partitions();
      next_count = Steady::now() + partition_count_period;
    }
    // Events would pile up in the clients' main queues if nobody polled them.
    for (const KafkaClient* client : {&metadata_client_, &fetcher_}) rd_kafka_poll(client->get(), 0);
    if (uncommitted_client_) rd_kafka_poll(uncommitted_client_->get(), 0);
    std::this_thread::sleep_for(answered ? least_pause : poll_period);
  }
}

void EndOffsetPoller::count_partitions() {
  std::int32_t count = 0;
  if (metadata_client_.count_partitions(topic_, count) != RD_KAFKA_RESP_ERR_NO_ERROR || count <= partitions_)
    return;
  // The fetcher has to know of a partition before it can read it.
  if (fetcher_.count_partitions(topic_, count) != RD_KAFKA_RESP_ERR_NO_ERROR || count <= partitions_) return;
  if (std::int32_t same = 0; uncommitted_client_) uncommitted_client_->count_partitions(topic_, same);
  partitions_ = count;
  wake_();
}

bool EndOffsetPoller::poll_end_offsets(std::uint64_t number) {
  std::vector<std::int64_t> ends;
  const ErrorCode code = metadata_client_.list_offsets(topic_, partitions_, RD_KAFKA_OFFSET_END, ends);
  // It stays empty if its request fails, and the next poll then stands in for this one.
  std::vector<std::int64_t> written;
  if (uncommitted_client_ && code == RD_KAFKA_RESP_ERR_NO_ERROR)
    uncommitted_client_->list_offsets(topic_, partitions_, RD_KAFKA_OFFSET_END, written);
  const std::scoped_lock lock(mutex_);
  const bool was_failing = std::exchange(failing_, code != RD_KAFKA_RESP_ERR_NO_ERROR);
  if (failing_) {
    if (was_failing) return false;
    ++outages_;
    warn(fmt::format("the topic `{}` cannot be reached: {}", topic_, rd_kafka_err2str(code)));
    return false;
  }
  if (was_failing) inform(fmt::format("the topic `{}` can be reached again", topic_));
  answered_at_ = Steady::now();
  record(number, ends, polls_);
  record(number, written, written_polls_);
  return true;
}

void EndOffsetPoller::record(std::uint64_t number, const std::vector<std::int64_t>& ends,
                             std::map<std::int32_t, PartitionPolls>& all) {
  for (std::size_t partition = 0; partition < ends.size(); ++partition) {
    // Dropping a poll is safe: a reader that waits for it waits for the next one instead.
    constexpr std::size_t max_polls = 4096;
    PartitionPolls& polls = all[static_cast<std::int32_t>(partition)];
    if (!polls.ahead.empty() &&
        (polls.ahead.back().end == ends[partition] || polls.ahead.size() == max_polls)) {
      polls.ahead.pop_back();
    }
    polls.ahead.push_back({number, ends[partition]});
    polls.end = ends[partition];
  }
}

}  // namespace tidegate::kafka
