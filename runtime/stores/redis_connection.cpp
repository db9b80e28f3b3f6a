#include "runtime/stores/redis_connection.hpp"

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include <cerrno>

#include "messages/failure.hpp"

namespace tidegate {
namespace {

timeval timeval_of(Duration span) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {seconds.count(), std::chrono::floor<std::chrono::microseconds>(span - seconds).count()};
}

std::optional<std::string> value_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_INTEGER) return std::to_string(reply.integer);
  if (reply.str == nullptr) return std::nullopt;
  return std::string(reply.str, static_cast<std::size_t>(reply.len));
}

}  // namespace

RedisConnection::RedisConnection(const StorePlan& store) : store_(store), context_(nullptr, redisFree) {}

std::string RedisConnection::name() const {
  return fmt::format("Redis at {}:{}", store_.host, store_.port);
}

void RedisConnection::give_up() {
  const bool timed_out = context_ && context_->err == REDIS_ERR_IO && errno == EAGAIN;
  const std::string cause = timed_out ? "no answer in time" : context_ ? context_->errstr : "out of memory";
  context_.reset();
  throw RedisUnreachable(fmt::format("cannot reach {}: {}", name(), cause));
}

void RedisConnection::connect(Duration patience) {
  context_.reset(redisConnectWithTimeout(store_.host.c_str(), store_.port, timeval_of(patience)));
  if (!context_ || context_->err != 0 || redisSetTimeout(context_.get(), timeval_of(patience)) != REDIS_OK)
    give_up();
  std::vector<RedisCommand> greeting;
  if (!store_.user.empty()) {
    greeting.push_back({"AUTH", store_.user, store_.password});
  } else if (!store_.password.empty()) {
    greeting.push_back({"AUTH", store_.password});
  }
  if (store_.database != 0) greeting.push_back({"SELECT", std::to_string(store_.database)});
  greeting.push_back({"PING"});
  for (const RedisReply& reply : exchange(greeting)) {
    // A user may be allowed to read and still not to ping.
    if (reply.error.empty() || reply.error.starts_with("NOPERM")) continue;
    context_.reset();
    if (reply.error.starts_with("LOADING") || reply.error.starts_with("BUSY")) {
      throw RedisUnreachable(fmt::format("{} is not ready: {}", name(), reply.error));
    }
    // A server that does not know a command repeats its arguments.
    const std::string_view cause = std::string_view(reply.error).substr(0, reply.error.find(", with args"));
    throw Failure(fmt::format("{} refused the connection's user, password or database: {}", name(), cause));
  }
}

std::vector<RedisReply> RedisConnection::exchange(const std::vector<RedisCommand>& commands) {
  std::vector<const char*> words;
  std::vector<std::size_t> sizes;
  for (const RedisCommand& command : commands) {
    words.clear();
    sizes.clear();
    for (const std::string& word : command) {
      words.push_back(word.data());
      sizes.push_back(word.size());
    }
    if (redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(), sizes.data()) !=
        REDIS_OK)
      give_up();
  }
  std::vector<RedisReply> replies(commands.size());
  for (RedisReply& reply : replies) {
    void* received = nullptr;
    if (redisGetReply(context_.get(), &received) != REDIS_OK) give_up();
    const std::unique_ptr<redisReply, void (*)(void*)> raw(static_cast<redisReply*>(received),
                                                           freeReplyObject);
    if (raw->type == REDIS_REPLY_ERROR) {
      reply.error = value_of(*raw).value_or("error");
    } else if (raw->type != REDIS_REPLY_ARRAY) {
      reply.values.push_back(value_of(*raw));
    }
    for (std::size_t index = 0; index < raw->elements; ++index)
      reply.values.push_back(value_of(*raw->element[index]));
  }
  return replies;
}

std::vector<RedisReply> RedisConnection::run(const std::vector<RedisCommand>& commands, Duration patience) {
  if (!context_) {
    connect(patience);
  } else if (redisSetTimeout(context_.get(), timeval_of(patience)) != REDIS_OK) {
    give_up();
  }
  return exchange(commands);
}

}  // namespace tidegate
