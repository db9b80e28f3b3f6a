#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "messages/plan.hpp"

struct redisContext;

namespace tidegate {

using RedisCommand = std::vector<std::string>;

struct RedisReply {
  std::string error;  ///< Not empty if Redis refused the command.
  /// An array's elements, or else the one value. Nothing stands for nil.
  std::vector<std::optional<std::string>> values;
};

/// Redis could not be reached, or did not answer in time. The message holds no secret.
class RedisUnreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A blocking connection that connects whenever it has to. One thread uses it at a time.
class RedisConnection {
 public:
  /// `store` must outlive it.
  explicit RedisConnection(const StorePlan& store);

  /// Such as "Redis at HOST:PORT".
  std::string name() const;

  /// Sends all the commands before it reads the first reply. `patience` bounds each wait for the server.
  /// Throws RedisUnreachable, or a Failure if the user, password or database is refused.
  std::vector<RedisReply> run(const std::vector<RedisCommand>& commands, Duration patience);

 private:
  void connect(Duration patience);
  std::vector<RedisReply> exchange(const std::vector<RedisCommand>& commands);
  [[noreturn]] void give_up();

  const StorePlan& store_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace tidegate
