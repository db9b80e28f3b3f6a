#include "connectors/registry/schema_cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "base/log.hpp"
#include "base/retry.hpp"
#include "connectors/registry/registry_client.hpp"

namespace tidegate::registry {

SchemaCache::SchemaCache(RegistryPlan plan, bool for_debezium, std::function<void()> wake)
    : plan_(std::move(plan)), for_debezium_(for_debezium), wake_(std::move(wake)) {}

SchemaLookup SchemaCache::find(std::uint32_t id) {
  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) throw Failure(failure_);
  if (const auto found = known_.find(id); found != known_.end()) {
    // A damaged message may name an id that a real schema gets later. The time counts from the first use, so
    // that the message that has waited for the answer gets it.
    Entry& entry = found->second;
    if (entry.is_unknown) entry.expires = std::min(entry.expires, Clock::now() + std::chrono::seconds{5});
    if (Clock::now() < entry.expires) return entry.lookup;
    known_.erase(found);
  }
  wanted_.insert(id);
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  requested_.notify_one();
  return {};
}

SchemaCache::Clock::duration SchemaCache::unreachable_for() const {
  const std::scoped_lock lock(mutex_);
  return away_since_ ? Clock::now() - *away_since_ : Clock::duration::zero();
}

void SchemaCache::run(const std::stop_token& stop) try {
  using namespace std::chrono_literals;
  // A replica may lag behind the one that has just registered a schema, so a denial is believed only once it
  // has been repeated.
  constexpr int max_denials = 5;
  RegistryClient client(plan_, [&] { return stop.stop_requested(); });
  Backoff backoff(50ms, 2s);
  int denials = 0;
  std::unique_lock lock(mutex_);
  for (std::optional<std::uint32_t> id;
       requested_.wait(lock, stop, [&] { return !wanted_.empty(); }) && !stop.stop_requested();) {
    if (!id) id = *wanted_.begin();
    lock.unlock();
    std::optional<Entry> entry;
    const auto unusable = [&](const BadSchema& fault) {
      return SchemaLookup{.fault = fmt::format("the schema {} cannot be used: {}", *id, fault.what())};
    };
    try {
      entry = Entry{{client.fetch(*id, for_debezium_)}};
    } catch (const RetriableError& error) {
      if (!stop.stop_requested()) note_outage(error.what());
    } catch (const UnknownSchema& fault) {
      if (++denials == max_denials) entry = Entry{unusable(fault), true};
    } catch (const BadSchema& fault) {
      entry = Entry{unusable(fault)};
    }
    if (entry) {
      finish(*std::exchange(id, std::nullopt), std::move(*entry));
      backoff.reset();
      denials = 0;
    }
    lock.lock();
    if (id) requested_.wait_for(lock, stop, backoff.next(), [] { return false; });
  }
} catch (const std::exception& error) {
  {
    const std::scoped_lock lock(mutex_);
    failure_ = error.what();
  }
  wake_();
}

void SchemaCache::note_outage(const char* cause) {
  {
    const std::scoped_lock lock(mutex_);
    if (away_since_) return;
    away_since_ = Clock::now();
  }
  log_warning("the registry at {} cannot be reached ({}), so messages with a new schema wait", plan_.url,
              cause);
  wake_();
}

void SchemaCache::finish(std::uint32_t id, Entry entry) {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(away_since_, std::nullopt)) log_info("the registry at {} answers again", plan_.url);
    // Damaged messages can name any number of ids.
    constexpr std::size_t plenty = 4096;
    if (known_.size() >= plenty)
      std::erase_if(known_, [](const auto& known) { return !known.second.lookup.schema; });
    known_[id] = std::move(entry);
    wanted_.erase(id);
  }
  wake_();
}

}  // namespace tidegate::registry
