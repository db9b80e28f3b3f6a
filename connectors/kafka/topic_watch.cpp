#include "connectors/kafka/topic_watch.hpp"

#include <fmt/core.h>

#include "base/stop_request.hpp"

namespace tidegate::kafka {
namespace {

using namespace std::chrono_literals;

constexpr auto look_every = 500ms;
constexpr auto least_pause = 5ms;
constexpr auto fresh_for = 1500ms;
constexpr auto count_every = 2s;

}  // namespace

TopicWatch::TopicWatch(Client& asker, Client& fetcher, std::string topic, std::int32_t partitions,
                       std::function<void()> wake)
    : asker_(asker),
      fetcher_(fetcher),
      topic_(std::move(topic)),
      wake_(std::move(wake)),
      partitions_(partitions),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::uint64_t TopicWatch::ask_for_look() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(wanted_, true)) asked_.notify_one();
  return started_ + 1;
}

std::uint64_t TopicWatch::last_look_within(std::int32_t partition, std::int64_t offset) {
  const std::scoped_lock lock(mutex_);
  Looks& looks = looks_[partition];
  for (; !looks.ahead.empty() && looks.ahead.front().end <= offset; looks.ahead.pop_front()) {
    looks.reached = looks.ahead.front().number;
  }
  return looks.reached;
}

std::optional<std::int64_t> TopicWatch::fresh_end(std::int32_t partition) const {
  const std::scoped_lock lock(mutex_);
  const auto found = looks_.find(partition);
  if (found == looks_.end() || failing_ || Steady::now() > answered_at_ + fresh_for) return std::nullopt;
  return found->second.end;
}

Steady::duration TopicWatch::silence() const {
  const std::scoped_lock lock(mutex_);
  return failing_ ? Steady::now() - answered_at_ : Steady::duration::zero();
}

void TopicWatch::rouse_fetcher(std::int32_t partition) {
  const std::scoped_lock lock(mutex_);
  to_rouse_.insert(partition);
  asked_.notify_one();
}

void TopicWatch::run(const std::stop_token& stop) {
  for (auto next_count = Steady::now() + count_every; !stop.stop_requested();) {
    std::unique_lock lock(mutex_);
    asked_.wait_for(lock, stop, look_every, [&] { return wanted_ || !to_rouse_.empty(); });
    // Sources close one by one, and each would wait out a request to brokers that are away.
    if (stop.stop_requested() || (failing_ && is_stop_requested())) return;
    const std::uint64_t number = ++started_;
    const bool was_wanted = std::exchange(wanted_, false);
    const std::set<std::int32_t> to_rouse = std::exchange(to_rouse_, {});
    const bool was_failing = failing_;
    lock.unlock();

    const bool answered = look(number);
    if (was_wanted || was_failing) wake_();
    if (answered && !to_rouse.empty()) {
      std::vector<std::int64_t> ignored;
      fetcher_.list_offsets(topic_, *to_rouse.rbegin() + 1, RD_KAFKA_OFFSET_END, ignored);
    }
    if (answered && Steady::now() >= next_count && !stop.stop_requested()) {
      count_partitions();
      next_count = Steady::now() + count_every;
    }
    // Events that nobody takes would pile up.
    for (const Client* client : {&asker_, &fetcher_}) rd_kafka_poll(client->get(), 0);
    std::this_thread::sleep_for(answered ? least_pause : look_every);
  }
}

void TopicWatch::count_partitions() {
  std::int32_t count = 0;
  if (asker_.count_partitions(topic_, count) != RD_KAFKA_RESP_ERR_NO_ERROR || count <= partitions_) return;
  // The fetcher has to know of a partition before it can read it.
  if (fetcher_.count_partitions(topic_, count) != RD_KAFKA_RESP_ERR_NO_ERROR || count <= partitions_) return;
  partitions_ = count;
  wake_();
}

bool TopicWatch::look(std::uint64_t number) {
  std::vector<std::int64_t> ends;
  const Code code = asker_.list_offsets(topic_, partitions_, RD_KAFKA_OFFSET_END, ends);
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
  for (std::size_t partition = 0; partition < ends.size(); ++partition) {
    // Dropping a look only makes those who wait for it wait for the next.
    constexpr std::size_t most_looks = 4096;
    Looks& looks = looks_[static_cast<std::int32_t>(partition)];
    if (!looks.ahead.empty() &&
        (looks.ahead.back().end == ends[partition] || looks.ahead.size() == most_looks)) {
      looks.ahead.pop_back();
    }
    looks.ahead.push_back({number, ends[partition]});
    looks.end = ends[partition];
  }
  return true;
}

}  // namespace tidegate::kafka
