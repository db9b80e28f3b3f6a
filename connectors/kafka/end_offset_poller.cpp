#include "connectors/kafka/end_offset_poller.hpp"

namespace tidegate::kafka {

EndOffsetPoller::EndOffsetPoller(TopicWatch& watch, KafkaClient& fetcher, std::string topic,
                                 std::int32_t partitions, std::function<void()> wake)
    : watch_(watch),
      fetcher_(fetcher),
      topic_(std::move(topic)),
      wake_(std::move(wake)),
      partitions_(partitions) {
  watch_.add(*this);
}

void EndOffsetPoller::follow(std::int32_t partition) {
  const std::scoped_lock lock(mutex_);
  polls_.try_emplace(partition);
  written_polls_.try_emplace(partition);
}

std::uint64_t EndOffsetPoller::request_poll() {
  const std::scoped_lock lock(mutex_);
  return wanted_ = watch_.request_poll();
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
  constexpr std::chrono::milliseconds fresh_for{1500};
  const auto found = polls_.find(partition);
  if (found == polls_.end() || failing_ || Steady::now() > answered_at_ + fresh_for) return std::nullopt;
  return found->second.end;
}

Steady::duration EndOffsetPoller::unreachable_for() const {
  const std::scoped_lock lock(mutex_);
  return failing_ ? Steady::now() - answered_at_ : Steady::duration::zero();
}

void EndOffsetPoller::take(const TopicWatch::Poll& poll) {
  rd_kafka_poll(fetcher_.get(), 0);
  // The fetcher has to know of a partition before it can read it.
  std::int32_t count = 0;
  if (poll.partitions > partitions_) fetcher_.count_partitions(topic_, count);
  const bool has_grown = count > partitions_;
  if (has_grown) partitions_ = count;

  const std::scoped_lock lock(mutex_);
  const bool was_failing = std::exchange(failing_, poll.code != RD_KAFKA_RESP_ERR_NO_ERROR);
  if (failing_ && !was_failing) ++outages_;
  if (!failing_) answered_at_ = Steady::now();
  record(poll.number, poll.committed, polls_);
  record(poll.number, poll.written, written_polls_);
  if (has_grown || was_failing || wanted_ != 0) wake_();
  if (wanted_ <= poll.number) wanted_ = 0;
}

void EndOffsetPoller::record(std::uint64_t number, const std::vector<std::int64_t>& ends,
                             std::map<std::int32_t, PartitionPolls>& all) {
  for (auto& [followed, polls] : all) {
    const auto partition = static_cast<std::size_t>(followed);
    if (partition >= ends.size()) return;
    // Dropping a poll is safe: a reader that waits for it waits for the next one instead.
    constexpr std::size_t max_polls = 4096;
    if (!polls.ahead.empty() &&
        (polls.ahead.back().end == ends[partition] || polls.ahead.size() == max_polls)) {
      polls.ahead.pop_back();
    }
    polls.ahead.push_back({number, ends[partition]});
    polls.end = ends[partition];
  }
}

}  // namespace tidegate::kafka
