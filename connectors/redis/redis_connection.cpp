#include "connectors/redis/redis_connection.hpp"

#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/failure.hpp"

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

void add_values(const redisReply& reply, std::vector<std::optional<std::string>>& values) {
  if (reply.type != REDIS_REPLY_ARRAY) values.push_back(value_of(reply));
  for (std::size_t index = 0; index < reply.elements; ++index) add_values(*reply.element[index], values);
}

}  // namespace

bool is_retriable(std::string_view error) {
  constexpr std::array<std::string_view, 9> codes{"LOADING ",  "BUSY ",       "READONLY ",
                                                  "OOM ",      "MISCONF ",    "MASTERDOWN ",
                                                  "NOSCRIPT ", "NOREPLICAS ", "ERR max number of clients"};
  return std::ranges::any_of(codes, [&](std::string_view code) {
    // Before version 7, the error of a command in a script comes inside a general one.
    return error.starts_with(code) || error.find(" -" + std::string(code)) != std::string_view::npos;
  });
}

RedisConnection::RedisConnection(const StorePlan& store) : store_(store), context_(nullptr, redisFree) {}

std::string RedisConnection::name() const {
  return fmt::format("Redis at {}:{}", store_.host, store_.port);
}

void RedisConnection::disconnect() {
  const std::lock_guard lock(mutex_);
  context_.reset();
}

void RedisConnection::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  if (context_ && context_->fd >= 0) ::shutdown(context_->fd, SHUT_RDWR);
}

void RedisConnection::fail_as_unreachable() {
  timed_out_ = context_ && context_->err == REDIS_ERR_IO && errno == EAGAIN;
  const std::string cause = timed_out_ ? "no answer in time" : context_ ? context_->errstr : "out of memory";
  if (timed_out_) {
    // Writes that are still in the socket's buffer must not arrive after the ones that replace them.
    const linger discard{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(context_->fd, SOL_SOCKET, SO_LINGER, &discard, sizeof discard);
  }
  disconnect();
  throw RedisUnreachable(fmt::format("cannot reach {}: {}", name(), cause));
}

void RedisConnection::connect(Duration timeout) {
  decltype(context_) opened(redisConnectWithTimeout(store_.host.c_str(), store_.port, timeval_of(timeout)),
                            redisFree);
  {
    const std::lock_guard lock(mutex_);
    if (is_cancelled_) throw RedisUnreachable(fmt::format("the connection to {} is closed", name()));
    context_ = std::move(opened);
  }
  // Keep-alive packets stop a firewall from silently dropping an idle connection.
  if (!context_ || context_->err != 0 || redisSetTimeout(context_.get(), timeval_of(timeout)) != REDIS_OK ||
      redisEnableKeepAlive(context_.get()) != REDIS_OK)
    fail_as_unreachable();
  handshake();
}

void RedisConnection::handshake() {
  std::vector<RedisCommand> commands;
  if (!store_.user.empty()) {
    commands.push_back({"AUTH", store_.user, store_.password});
  } else if (!store_.password.empty()) {
    commands.push_back({"AUTH", store_.password});
  }
  if (store_.database != 0) commands.push_back({"SELECT", std::to_string(store_.database)});
  commands.push_back({"PING"});
  // A server that turns a client away says why in its first reply, and then closes the connection.
  for (const RedisCommand& command : commands) {
    const std::string error = exchange({command}).front().error;
    if (error.empty()) continue;
    // A failed PING is harmless if the user only lacks the right to it, or the server only cannot save: reads
    // still work.
    if (command.front() == "PING" && (error.starts_with("NOPERM") || error.starts_with("MISCONF"))) continue;
    disconnect();
    if (is_retriable(error)) throw RedisUnreachable(fmt::format("{} is not ready: {}", name(), error));
    if (command.front() == "SELECT" && !error.starts_with("NOAUTH")) {
      throw Failure(fmt::format("{} refused to SELECT database {}: {}. {}", name(), store_.database, error,
                                error.starts_with("NOPERM")
                                    ? "Add `+select` to the user's ACL: `+@read` and `+@write` leave it out."
                                    : "Name a database that the server has in the store's `redis`."));
    }
    // The error is cut short because a server that does not know a command repeats its arguments, here the
    // password.
    throw Failure(fmt::format("{} refused the connection: {}. Check the store's `user` and `password`.",
                              name(), error.substr(0, error.find(", with args"))));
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
      fail_as_unreachable();
  }
  std::vector<RedisReply> replies(commands.size());
  for (RedisReply& reply : replies) {
    void* received = nullptr;
    if (redisGetReply(context_.get(), &received) != REDIS_OK) fail_as_unreachable();
    const std::unique_ptr<redisReply, void (*)(void*)> raw(static_cast<redisReply*>(received),
                                                           freeReplyObject);
    if (raw->type == REDIS_REPLY_ERROR) {
      reply.error = value_of(*raw).value_or("error");
    } else {
      add_values(*raw, reply.values);
    }
  }
  return replies;
}

std::vector<RedisReply> RedisConnection::run(const std::vector<RedisCommand>& commands, Duration timeout) {
  if (context_) {
    try {
      if (redisSetTimeout(context_.get(), timeval_of(timeout)) != REDIS_OK) fail_as_unreachable();
      return exchange(commands);
    } catch (const RedisUnreachable&) {
      // Redis and its proxies close idle connections, which shows only at the next use.
      if (timed_out_) throw;
    }
  }
  connect(timeout);
  return exchange(commands);
}

}  // namespace tidegate
