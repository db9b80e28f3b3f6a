#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "connectors/registry/schema_lookup.hpp"
#include "plan/schema_plan.hpp"

namespace tidegate::registry {

/// The schemas that one source has met. It fetches them on a thread of its own, so that the reading thread
/// never waits for the registry, and tries for as long as the registry is away.
class SchemaCache {
 public:
  using Clock = std::chrono::steady_clock;

  /// `wake` is called on the cache's thread when `find` or `unreachable_for` has something new to say.
  SchemaCache(RegistryPlan plan, bool for_debezium, std::function<void()> wake);

  /// Asks for the schema if it is not known. Throws a Failure once the registry has refused the settings.
  SchemaLookup find(std::uint32_t id);
  /// The time since requests began to fail; zero unless the last one did.
  Clock::duration unreachable_for() const;

 private:
  struct Entry {
    SchemaLookup lookup;
    bool is_unknown = false;  ///< The registry has no such id.
    Clock::time_point expires = Clock::time_point::max();
  };

  void run(const std::stop_token& stop);
  void note_outage(const char* cause);
  void finish(std::uint32_t id, Entry entry);

  RegistryPlan plan_;
  bool for_debezium_;
  std::function<void()> wake_;

  mutable std::mutex mutex_;
  std::condition_variable_any requested_;
  std::set<std::uint32_t> wanted_;
  std::map<std::uint32_t, Entry> known_;
  std::optional<Clock::time_point> away_since_;
  std::string failure_;
  std::jthread thread_;
};

}  // namespace tidegate::registry
