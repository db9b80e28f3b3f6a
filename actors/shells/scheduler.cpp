#include "actors/shells/scheduler.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <caf/actor_clock.hpp>
#include <caf/group.hpp>
#include <caf/mailbox_element.hpp>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <random>
#include <thread>
#include <vector>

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

/// A thread pool with one run queue. A worker collects the actors that become ready while it runs, and queues
/// them all under one lock. It wakes another worker only once it has been busy for a while, since that costs
/// more than a live run's usual step.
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
    if (current != nullptr && current->owner == this) {
      if (std::exchange(current->runs_receivers, false)) {
        run(job, current->is_guest ? 1 : messages_per_turn);
        current->runs_receivers = true;
        return;
      }
      current->readied.push_back(job);
      if (current->readied.size() < max_at_once && !wants_help(*current)) return;
      const std::lock_guard lock(mutex_);
      hand_over(*current);
      if (wants_help(*current)) wake_one();
      return;
    }
    const std::lock_guard lock(mutex_);
    queue_.push_back(job);
    wake_one();
  }

  void run_receivers_here(const std::function<void()>& send) override {
    if (current == nullptr) return run_as_guest(send);
    const absl::Cleanup reset = [] { current->runs_receivers = false; };
    current->runs_receivers = true;
    send();
  }

  void drain() override {
    std::unique_lock lock(mutex_);
    is_idle_.wait(lock, [&] { return queue_.empty() && running_ == 0; });
  }

 private:
  using Steady = std::chrono::steady_clock;
  struct Worker {
    const ThreadScheduler* owner;
    Steady::time_point busy_since;
    std::vector<caf::resumable*> readied;
    bool runs_receivers = false;
    bool is_guest = false;  ///< Its thread is not of the pool, and has other work to go back to.
  };
  static constexpr std::size_t max_at_once = 64;
  /// A router must handle in one turn all the answers that a batch of notifications causes, or they pile up.
  static constexpr std::size_t messages_per_turn = 65536;
  static inline thread_local Worker* current = nullptr;

  /// Only the thread that calls `drain` may be a guest, since a guest does not count as running.
  void run_as_guest(const std::function<void()>& send) {
    Worker guest{this, Steady::now(), {}, true, true};
    const absl::Cleanup leave = [&] {
      current = nullptr;
      const std::lock_guard lock(mutex_);
      hand_over(guest);
      if (!queue_.empty()) wake_one();
    };
    current = &guest;
    send();
  }

  bool wants_help(const Worker& worker) const {
    constexpr std::chrono::microseconds a_while{150};
    return sleepers_.load(std::memory_order_relaxed) > 0 && Steady::now() - worker.busy_since > a_while;
  }

  // The next three are called with the lock held.

  void hand_over(Worker& worker) {
    queue_.insert(queue_.end(), worker.readied.begin(), worker.readied.end());
    worker.readied.clear();
  }

  void wake_one() {
    if (sleepers_ == 0) return;
    --sleepers_;
    ++wakes_;
    has_work_.notify_one();
  }

  void sleep(std::unique_lock<std::mutex>& lock) {
    if (running_ == 0) is_idle_.notify_all();
    ++sleepers_;
    has_work_.wait(lock, [&] { return stopping_ || wakes_ > 0; });
    if (!stopping_) --wakes_;
  }

  void work() {
    Worker worker{this, Steady::now()};
    current = &worker;
    std::vector<caf::resumable*> taken;
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      if (queue_.empty()) {
        sleep(lock);
        worker.busy_since = Steady::now();
        continue;
      }
      // Only key actors make the queue long, and each of those has little to do.
      const std::size_t share = std::clamp<std::size_t>(queue_.size() / max_at_once, 1, max_at_once);
      const auto end = queue_.begin() + static_cast<std::ptrdiff_t>(share);
      taken.assign(queue_.begin(), end);
      queue_.erase(queue_.begin(), end);
      if (!queue_.empty() && wants_help(worker)) wake_one();
      ++running_;
      lock.unlock();
      for (caf::resumable* job : taken) run(job, messages_per_turn);
      lock.lock();
      hand_over(worker);
      --running_;
    }
    current = nullptr;
  }

  std::size_t count_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_idle_;
  std::deque<caf::resumable*> queue_;
  std::size_t running_ = 0;
  std::atomic<std::size_t> sleepers_ = 0;  ///< Sleeping workers that have not been signalled yet.
  std::size_t wakes_ = 0;
  bool stopping_ = false;
};

/// Runs actors on the thread that calls `drain`, stage by stage, and within a stage in an order drawn from
/// the seed.
class SeededScheduler final : public BasicScheduler {
 public:
  SeededScheduler(caf::actor_system& system, Scheduling scheduling)
      : BasicScheduler(system), any_order_(scheduling.any_order), random_(scheduling.seed) {}

  void start() override {}
  void stop() override { drain(); }

  void set_stage(caf::resumable* actor, SchedulingStage stage) override {
    if (!any_order_) stages_[actor] = stage;
  }

  void enqueue(caf::resumable* job) override {
    const auto known = stages_.find(job);
    queues_[static_cast<std::size_t>(known == stages_.end() ? SchedulingStage::key : known->second)]
        .push_back(job);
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
  absl::flat_hash_map<caf::resumable*, SchedulingStage> stages_;
  std::array<std::vector<caf::resumable*>, static_cast<std::size_t>(SchedulingStage::output) + 1> queues_;
};

}  // namespace

void Scheduler::install(caf::actor_system_config& config, Scheduling scheduling) {
  config.module_factories.emplace_back([scheduling](caf::actor_system& system) -> caf::actor_system::module* {
    if (scheduling.threads == 0) return new SeededScheduler(system, scheduling);
    return new ThreadScheduler(system, scheduling.threads);
  });
}

}  // namespace tidegate
