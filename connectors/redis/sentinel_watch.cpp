#include "connectors/redis/sentinel_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/redis/slot_map.hpp"

namespace tidegate {

SentinelWatch::SentinelWatch(const StorePlan& store, RedisTls* tls)
    : master_name_(access_of(store).sentinel_master),
      sentinels_(addresses_of(store)),
      pool_({.user = access_of(store).sentinel_user,
             .password = access_of(store).sentinel_password,
             .role = RedisLogin::Role::sentinel},
            tls) {}

RedisAddress SentinelWatch::ask(const RedisAddress& sentinel, Duration timeout) {
  RedisConnection& connection = pool_.to(sentinel);
  const RedisReply reply =
      connection.run({{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", master_name_}}, timeout).front();
  if (auto address = announced_address(reply.text(0), reply.text(1), sentinel.host))
    return std::move(*address);
  if (reply.error.empty()) {
    throw Failure(fmt::format("{} knows no master `{}`. Check `master` in the store's `sentinel`.",
                              connection.name(), master_name_));
  }
  throw Failure(
      fmt::format("{} does not name its master: {}. {}", connection.name(),
                  reply.error.substr(0, reply.error.find(", with args")),
                  reply.error.starts_with("NOPERM")
                      ? "Add `+sentinel|get-master-addr-by-name` to the user's ACL."
                      : "With `sentinel`, the store's `redis` lists the Sentinels, not the master."));
}

const RedisAddress& SentinelWatch::master(Duration timeout) {
  using namespace std::chrono_literals;
  // A master that was replaced while it was alive goes on answering until a Sentinel demotes it, and what it
  // takes meanwhile is lost. So the Sentinels are asked even while all seems well.
  constexpr Duration check_interval = 1s;
  constexpr Duration interval_in_outage = 10s;
  constexpr Duration check_timeout = 500ms;
  if (master_ && std::chrono::steady_clock::now() < next_check_) return *master_;
  std::string cause;
  std::string refusal;
  for (std::size_t left = sentinels_.size(); left > 0; --left) {
    try {
      RedisAddress named = ask(sentinels_.front(), master_ ? std::min(timeout, check_timeout) : timeout);
      if (master_ && named != *master_)
        log_info("the Redis master `{}` is now at {}:{}", master_name_, named.host, named.port);
      next_check_ = std::chrono::steady_clock::now() + check_interval;
      return master_.emplace(std::move(named));
    } catch (const RedisUnreachable& error) {
      cause = error.what();
    } catch (const Failure& error) {
      cause = refusal = error.what();
    }
    std::ranges::rotate(sentinels_, sentinels_.begin() + 1);
  }
  if (!master_ && !refusal.empty()) throw Failure(refusal);
  if (!master_) throw RedisUnreachable(cause);
  if (const auto now = std::chrono::steady_clock::now(); now >= quiet_until_) {
    quiet_until_ = now + interval_in_outage;
    log_warning("no Sentinel names the Redis master `{}`, so a failover would be missed: {}", master_name_,
                cause);
  }
  next_check_ = std::chrono::steady_clock::now() + interval_in_outage;
  return *master_;
}

void SentinelWatch::invalidate() {
  // A Sentinel that is cut off from the others would name the old master for ever, so the next one is asked.
  std::ranges::rotate(sentinels_, sentinels_.begin() + 1);
  next_check_ = {};
}

}  // namespace tidegate
