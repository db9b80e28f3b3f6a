#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"

struct redisContext;

namespace tidegate {

using RedisCommand = std::vector<std::string>;

struct RedisReply {
  std::string error;  ///< Not empty if Redis refused the command.
  /// The elements of an array, with nested arrays flattened, or else the one value. A nil is nullopt.
  std::vector<std::optional<std::string>> values;
};

/// Redis could not be reached, did not answer in time, or cannot serve for now. The message holds no secret.
class RedisUnreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Whether an error reply reports a temporary state of the server, such as a failover or a full disk.
bool is_retriable(std::string_view error);

/// A blocking connection to Redis that connects and reconnects on demand. One thread uses it at a time.
class RedisConnection {
 public:
  /// `store` must outlive the connection.
  explicit RedisConnection(const StorePlan& store);

  /// The server's name in messages: "Redis at HOST:PORT".
  std::string name() const;

  /// Pipelines the commands, and returns their replies. `timeout` bounds each wait for the server. The
  /// commands may be sent twice. Throws RedisUnreachable, or a Failure if the user, password or database is
  /// refused.
  std::vector<RedisReply> run(const std::vector<RedisCommand>& commands, Duration timeout);
  /// The next `run` looks the host's name up again, and so follows a failover.
  void disconnect();
  /// Makes this and every later `run` fail without waiting for a reply. Any thread may call it.
  void cancel();

 private:
  void connect(Duration timeout);
  void handshake();
  std::vector<RedisReply> exchange(const std::vector<RedisCommand>& commands);
  [[noreturn]] void fail_as_unreachable();

  const StorePlan& store_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  bool timed_out_ = false;  ///< Whether the last connection failed by a timeout.
  std::mutex mutex_;        ///< Keeps `context_` in place while `cancel` uses it.
  bool is_cancelled_ = false;
};

}  // namespace tidegate
