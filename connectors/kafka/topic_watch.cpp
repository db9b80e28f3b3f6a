#include "connectors/kafka/topic_watch.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <tuple>

#include "base/stop_request.hpp"

namespace tidegate::kafka {

std::unique_ptr<KafkaClient> make_uncommitted_client(const KafkaPlan& plan) {
  KafkaClient::Config config = consumer_config();
  config.overrides["isolation.level"] = "read_uncommitted";
  return std::make_unique<KafkaClient>(plan, config);
}

std::shared_ptr<TopicWatch> TopicWatch::of(const KafkaPlan& plan, const std::string& topic,
                                           bool polls_written) {
  static std::mutex mutex;
  static std::map<std::tuple<decltype(plan.settings), std::string, bool>, std::weak_ptr<TopicWatch>> watches;
  const std::scoped_lock lock(mutex);
  std::erase_if(watches, [](const auto& known) { return known.second.expired(); });
  std::weak_ptr<TopicWatch>& known = watches[{plan.settings, topic, polls_written}];
  std::shared_ptr<TopicWatch> watch = known.lock();
  if (!watch) known = watch = std::make_shared<TopicWatch>(plan, topic, polls_written);
  return watch;
}

TopicWatch::TopicWatch(const KafkaPlan& plan, std::string topic, bool polls_written)
    : topic_(std::move(topic)),
      client_(plan, consumer_config()),
      uncommitted_client_(polls_written ? make_uncommitted_client(plan) : nullptr) {}

void TopicWatch::add(Listener& listener) {
  if (uncommitted_client_) uncommitted_client_->await_topic(topic_);
  const std::scoped_lock lock(listeners_mutex_);
  listeners_.push_back(&listener);
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void TopicWatch::remove(Listener& listener) {
  const std::scoped_lock lock(listeners_mutex_);
  std::erase(listeners_, &listener);
}

std::uint64_t TopicWatch::request_poll() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(is_poll_requested_, true)) requested_.notify_one();
  return polls_started_ + 1;
}

void TopicWatch::run(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  constexpr auto poll_period = 500ms;
  constexpr auto least_pause = 5ms;
  constexpr auto count_period = 2s;
  bool is_failing = false;
  for (auto next_count = Steady::now() + count_period;;) {
    std::unique_lock lock(mutex_);
    requested_.wait_for(lock, stop, poll_period, [&] { return is_poll_requested_; });
    // At a stop during an outage, polling ends at once: sources close one by one, and each would wait for its
    // request to time out.
    if (stop.stop_requested() || (is_failing && is_stop_requested())) return;
    const std::uint64_t number = ++polls_started_;
    is_poll_requested_ = false;
    lock.unlock();

    std::unique_lock listening(listeners_mutex_);
    std::int32_t partitions = 0;
    for (const Listener* listener : listeners_) partitions = std::max(partitions, listener->partitions());
    listening.unlock();
    if (partitions == 0) continue;
    const Poll found = poll(number, partitions, Steady::now() >= next_count && !stop.stop_requested());
    if (found.partitions > 0) next_count = Steady::now() + count_period;
    const bool was_failing = std::exchange(is_failing, found.code != RD_KAFKA_RESP_ERR_NO_ERROR);
    if (is_failing && !was_failing)
      warn(fmt::format("the topic `{}` cannot be reached: {}", topic_, rd_kafka_err2str(found.code)));
    if (was_failing && !is_failing) inform(fmt::format("the topic `{}` can be reached again", topic_));
    listening.lock();
    for (Listener* listener : listeners_) listener->take(found);
    listening.unlock();
    std::this_thread::sleep_for(is_failing ? poll_period : least_pause);
  }
}

TopicWatch::Poll TopicWatch::poll(std::uint64_t number, std::int32_t partitions, bool counts) {
  Poll found{number};
  found.code = client_.list_offsets(topic_, partitions, RD_KAFKA_OFFSET_END, found.committed);
  // Events would pile up in the clients' main queues if nobody polled them.
  rd_kafka_poll(client_.get(), 0);
  if (uncommitted_client_) rd_kafka_poll(uncommitted_client_->get(), 0);
  if (found.code != RD_KAFKA_RESP_ERR_NO_ERROR) return found;
  if (counts) client_.count_partitions(topic_, found.partitions);
  if (!uncommitted_client_) return found;
  uncommitted_client_->list_offsets(topic_, partitions, RD_KAFKA_OFFSET_END, found.written);
  if (std::int32_t same = 0; found.partitions > partitions)
    uncommitted_client_->count_partitions(topic_, same);
  return found;
}

}  // namespace tidegate::kafka
