#include "actors/shells/scheduler.hpp"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <caf/actor_clock.hpp>
#include <caf/group.hpp>
#include <caf/mailbox_element.hpp>
#include <condition_variable>
#include <deque>
#include <random>
#include <thread>

namespace tidegate {
namespace {

/// No actor uses CAF's timers: they cannot be cancelled, so routers keep the deadlines.
class NoTimers final : public caf::actor_clock {
 public:
  time_point now() const noexcept override { return {}; }
  void set_ordinary_timeout(time_point, caf::abstract_actor*, caf::atom_value, std::uint64_t) override {}
  void set_multi_timeout(time_point, caf::abstract_actor*, caf::atom_value, std::uint64_t) override {}
  void set_request_timeout(time_point, caf::abstract_actor*, caf::message_id) override {}
  void cancel_ordinary_timeout(caf::abstract_actor*, caf::atom_value) override {}
  void cancel_request_timeout(caf::abstract_actor*, caf::message_id) override {}
  void cancel_timeouts(caf::abstract_actor*) override {}
  void schedule_message(time_point, caf::strong_actor_ptr, caf::mailbox_element_ptr) override {}
  void schedule_message(time_point, caf::group, caf::strong_actor_ptr, caf::message) override {}
  void cancel_all() override {}
};

class BasicScheduler : public Scheduler {
 public:
  explicit BasicScheduler(caf::actor_system& system) : Scheduler(system), unit_(*this) {}

  bool detaches_utility_actors() const override { return false; }
  caf::actor_clock& clock() noexcept override { return timers_; }

 protected:
  void run(caf::resumable* job, std::size_t messages) {
    if (job->resume(&unit_, messages) == caf::resumable::resume_later) {
      enqueue(job);
    } else {
      intrusive_ptr_release(job);
    }
  }

 private:
  class Unit final : public caf::execution_unit {
   public:
    explicit Unit(Scheduler& owner) : execution_unit(&owner.system()), owner_(owner) {}
    void exec_later(caf::resumable* job) override { owner_.enqueue(job); }

   private:
    Scheduler& owner_;
  };

  Unit unit_;
  NoTimers timers_;
};

class ThreadScheduler final : public BasicScheduler {
 public:
  ThreadScheduler(caf::actor_system& system, std::size_t threads) : BasicScheduler(system), count_(threads) {}

  void start() override {
    while (threads_.size() < count_) threads_.emplace_back([this] { work(); });
  }

  void stop() override {
    drain();
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    has_work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void enqueue(caf::resumable* job) override {
    std::unique_lock lock(mutex_);
    queue_.push_back(job);
    const bool someone_sleeps = running_ < count_;
    lock.unlock();
    if (someone_sleeps) has_work_.notify_one();
  }

  void drain() override {
    std::unique_lock lock(mutex_);
    is_idle_.wait(lock, [&] { return queue_.empty() && running_ == 0; });
  }

 private:
  void work() {
    constexpr std::size_t messages_per_turn = 256;
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
      if (stopping_) return;
      caf::resumable* job = queue_.front();
      queue_.pop_front();
      ++running_;
      lock.unlock();
      run(job, messages_per_turn);
      lock.lock();
      if (--running_ == 0 && queue_.empty()) is_idle_.notify_all();
    }
  }

  std::size_t count_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_idle_;
  std::deque<caf::resumable*> queue_;
  std::size_t running_ = 0;
  bool stopping_ = false;
};

class SeededScheduler final : public BasicScheduler {
 public:
  SeededScheduler(caf::actor_system& system, Scheduling scheduling)
      : BasicScheduler(system), any_order_(scheduling.any_order), random_(scheduling.seed) {}

  void start() override {}
  void stop() override { drain(); }

  void set_stage(caf::resumable* actor, Stage stage) override {
    if (!any_order_) stages_[actor] = stage;
  }

  void enqueue(caf::resumable* job) override {
    const auto known = stages_.find(job);
    queues_[static_cast<std::size_t>(known == stages_.end() ? Stage::key : known->second)].push_back(job);
  }

  void drain() override {
    constexpr std::size_t whole_mailbox = std::size_t{1} << 30U;
    for (auto* queue = queues_.begin(); queue != queues_.end();) {
      if (queue->empty()) {
        ++queue;
        continue;
      }
      if (queue->size() > 1) std::swap(queue->back(), (*queue)[random_() % queue->size()]);
      caf::resumable* job = queue->back();
      queue->pop_back();
      run(job, any_order_ ? 1 : whole_mailbox);
      queue = queues_.begin();
    }
  }

 private:
  bool any_order_;
  std::mt19937_64 random_;
  absl::flat_hash_map<caf::resumable*, Stage> stages_;
  std::array<std::vector<caf::resumable*>, static_cast<std::size_t>(Stage::output) + 1> queues_;
};

}  // namespace

void Scheduler::install(caf::actor_system_config& config, Scheduling scheduling) {
  config.module_factories.emplace_back([scheduling](caf::actor_system& system) -> caf::actor_system::module* {
    if (scheduling.threads == 0) return new SeededScheduler(system, scheduling);
    return new ThreadScheduler(system, scheduling.threads);
  });
}

}  // namespace tidegate
