#include "connectors/redis/redis_connection.hpp"

#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <openssl/bio.h>
#include <openssl/err.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <new>
#include <span>
#include <system_error>
#include <utility>

#include "base/failure.hpp"
#include "connectors/redis/redis_tls.hpp"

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

RedisReply reply_of(const redisReply& raw) {
  if (raw.type == REDIS_REPLY_ERROR) return {.error = value_of(raw).value_or("error")};
  RedisReply reply;
  if (raw.type != REDIS_REPLY_ARRAY) reply.values.push_back(value_of(raw));
  for (const redisReply* element : std::span(raw.element, raw.elements)) {
    if (element->type == REDIS_REPLY_ARRAY) {
      reply.arrays.push_back(reply_of(*element));
    } else {
      reply.values.push_back(value_of(*element));
    }
  }
  return reply;
}

std::string wire_form(const std::vector<RedisCommand>& commands) {
  std::string bytes;
  std::vector<const char*> words;
  std::vector<std::size_t> sizes;
  for (const RedisCommand& command : commands) {
    words.clear();
    sizes.clear();
    for (const std::string& word : command) {
      words.push_back(word.data());
      sizes.push_back(word.size());
    }
    char* formatted = nullptr;
    const int size =
        redisFormatCommandArgv(&formatted, static_cast<int>(words.size()), words.data(), sizes.data());
    if (size < 0) throw std::bad_alloc();
    const std::unique_ptr<char, void (*)(char*)> owned(formatted, redisFreeCommand);
    bytes.append(formatted, static_cast<std::size_t>(size));
  }
  return bytes;
}

/// Runs one operation of OpenSSL, again if a signal interrupts it. After a failure, `errno` and the thread's
/// queue of errors are its own.
bool transfer(const auto& operation) {
  do {
    ERR_clear_error();
    errno = 0;
    if (operation() > 0) return true;
  } while (errno == EINTR);
  return false;
}

}  // namespace

RedisConnection::RedisConnection(RedisAddress address, const RedisLogin& login, RedisTls* tls)
    : address_(std::move(address)),
      login_(login),
      tls_(tls),
      context_(nullptr, redisFree),
      stream_(nullptr, BIO_free_all) {}

std::string RedisConnection::name() const {
  return fmt::format("{} at {}:{}", login_.role == RedisLogin::Role::sentinel ? "the Sentinel" : "Redis",
                     address_.host, address_.port);
}

void RedisConnection::disconnect() {
  stream_.reset();
  // Errors that stay queued would be blamed on this thread's next use of OpenSSL.
  ERR_clear_error();
  const std::lock_guard lock(mutex_);
  context_.reset();
}

void RedisConnection::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  if (context_ && context_->fd >= 0) ::shutdown(context_->fd, SHUT_RDWR);
}

void RedisConnection::fail_as_unreachable(const std::string& cause) {
  disconnect();
  throw RedisUnreachable(fmt::format("cannot reach {}: {}", name(), cause));
}

void RedisConnection::fail_after_transfer() {
  const int error = errno;
  if (const std::string refusal = tls_ != nullptr && !has_answered_ ? RedisTls::refusal(stream_.get()) : "";
      !refusal.empty()) {
    disconnect();
    throw Failure(fmt::format("cannot use TLS with {}: {}", name(), refusal));
  }
  timed_out_ = error == EAGAIN;
  if (timed_out_) {
    // Writes that are still in the socket's buffer must not arrive after the ones that replace them.
    const linger discard{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(context_->fd, SOL_SOCKET, SO_LINGER, &discard, sizeof discard);
  }
  std::string cause = timed_out_   ? "no answer in time"
                      : error == 0 ? "it closed the connection"
                                   : std::generic_category().message(error);
  // A plain server waits for the end of a handshake's "line", and one with TLS hangs up on a plain command.
  if (!has_answered_ && tls_ != nullptr && timed_out_) cause += " (if this port has no TLS, write redis://)";
  if (!has_answered_ && tls_ == nullptr && !timed_out_) cause += " (if this port has TLS, write rediss://)";
  fail_as_unreachable(cause);
}

void RedisConnection::set_timeout(Duration timeout) {
  if (redisSetTimeout(context_.get(), timeval_of(timeout)) != REDIS_OK) fail_as_unreachable(context_->errstr);
}

void RedisConnection::connect(Duration timeout) {
  const auto adopt = [&](redisContext* opened) {
    decltype(context_) owned(opened, redisFree);
    const std::lock_guard lock(mutex_);
    if (is_cancelled_) throw RedisUnreachable(fmt::format("the connection to {} is closed", name()));
    context_ = std::move(owned);
  };
  // The first call spares a cancelled connection the wait for a host that is down.
  adopt(nullptr);
  adopt(redisConnectWithTimeout(address_.host.c_str(), address_.port, timeval_of(timeout)));
  if (!context_) fail_as_unreachable("out of memory");
  // Keep-alive packets stop a firewall from silently dropping an idle connection.
  if (context_->err != 0 || redisEnableKeepAlive(context_.get()) != REDIS_OK)
    fail_as_unreachable(context_->errstr);
  has_answered_ = false;
  try {
    set_timeout(timeout);
    stream_.reset(BIO_new_socket(context_->fd, BIO_NOCLOSE));
    if (!stream_) fail_as_unreachable("out of memory");
    if (tls_ != nullptr) start_tls();
    log_in();
    if (login_.role == RedisLogin::Role::master) require_master();
  } catch (...) {
    // No command may go over a connection that is only half set up.
    disconnect();
    throw;
  }
}

void RedisConnection::start_tls() {
  BIO* filter = tls_->make_filter(address_.host);
  BIO* socket = stream_.release();
  stream_.reset(BIO_push(filter, socket));
  if (!transfer([&] { return BIO_do_handshake(filter); })) fail_after_transfer();
}

void RedisConnection::log_in() {
  std::vector<RedisCommand> commands;
  if (!login_.user.empty()) {
    commands.push_back({"AUTH", login_.user, login_.password});
  } else if (!login_.password.empty()) {
    commands.push_back({"AUTH", login_.password});
  }
  if (login_.database != 0) commands.push_back({"SELECT", std::to_string(login_.database)});
  commands.push_back({"PING"});
  // A server that turns a client away says why in its first reply, and then closes the connection.
  for (const RedisCommand& command : commands) {
    const std::string error = exchange({command}).front().error;
    if (error.empty()) continue;
    // A failed PING is harmless if the user only lacks the right to it, or the server only cannot save: reads
    // still work.
    if (command.front() == "PING" && (error.starts_with("NOPERM") || error.starts_with("MISCONF"))) continue;
    if (is_retriable(error)) throw RedisUnreachable(fmt::format("{} is not ready: {}", name(), error));
    if (command.front() == "SELECT" && !error.starts_with("NOAUTH")) {
      throw Failure(fmt::format("{} refused to SELECT database {}: {}. {}", name(), login_.database, error,
                                error.starts_with("NOPERM")
                                    ? "Add `+select` to the user's ACL: `+@read` and `+@write` leave it out."
                                    : "Name a database that the server has in the store's `redis`."));
    }
    // The error is cut short because a server that does not know a command repeats its arguments, here the
    // password.
    throw Failure(fmt::format(
        "{} refused the connection: {}. Check the {}.", name(), error.substr(0, error.find(", with args")),
        login_.role == RedisLogin::Role::sentinel ? "`user` and `password` in the store's `sentinel`"
                                                  : "store's `user` and `password`"));
  }
}

void RedisConnection::require_master() {
  // Every user may send HELLO, while ROLE and INFO need rights. A server before version 6 is taken on trust.
  const RedisReply hello = exchange({{"HELLO", "2"}}).front();
  for (std::size_t at = 0; at < hello.values.size(); at += 2) {
    if (hello.text(at) == "role" && hello.text(at + 1) != "master")
      throw RedisUnreachable(fmt::format("{} is not the master", name()));
  }
}

void RedisConnection::send(std::string_view bytes) {
  while (!bytes.empty()) {
    std::size_t sent = 0;
    if (!transfer([&] { return BIO_write_ex(stream_.get(), bytes.data(), bytes.size(), &sent); })) {
      // A server that has hung up may have said why, which the next read finds.
      if (errno == EPIPE || errno == ECONNRESET) return;
      fail_after_transfer();
    }
    bytes.remove_prefix(sent);
  }
}

RedisReply RedisConnection::receive() {
  redisReader* parser = context_->reader;
  void* parsed = nullptr;
  while (redisReaderGetReply(parser, &parsed) == REDIS_OK && parsed == nullptr) {
    std::array<char, 16384> bytes;
    std::size_t count = 0;
    if (!transfer([&] { return BIO_read_ex(stream_.get(), bytes.data(), bytes.size(), &count); }))
      fail_after_transfer();
    redisReaderFeed(parser, bytes.data(), count);
  }
  if (parsed == nullptr) fail_as_unreachable(parser->errstr);
  has_answered_ = true;
  const std::unique_ptr<redisReply, void (*)(void*)> raw(static_cast<redisReply*>(parsed), freeReplyObject);
  return reply_of(*raw);
}

std::vector<RedisReply> RedisConnection::exchange(const std::vector<RedisCommand>& commands) {
  send(wire_form(commands));
  std::vector<RedisReply> replies(commands.size());
  for (RedisReply& reply : replies) reply = receive();
  return replies;
}

std::vector<RedisReply> RedisConnection::run(const std::vector<RedisCommand>& commands, Duration timeout) {
  timed_out_ = false;
  if (context_) {
    try {
      set_timeout(timeout);
      return exchange(commands);
    } catch (const RedisUnreachable&) {
      // Redis and its proxies close idle connections, which shows only at the next use.
      if (timed_out_) throw;
    }
  }
  connect(timeout);
  return exchange(commands);
}

std::vector<RedisReply> RedisConnection::run_replicated(const std::vector<RedisCommand>& commands,
                                                        std::size_t replicas, Duration timeout) {
  if (replicas == 0) return run(commands, timeout);
  // WAIT speaks of its own connection's writes, so it is sent, and sent again, together with them.
  std::vector<RedisCommand> with_wait = commands;
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(timeout / 4).count();
  with_wait.push_back({"WAIT", std::to_string(replicas), std::to_string(milliseconds)});
  std::vector<RedisReply> replies = run(with_wait, timeout);
  const RedisReply wait = std::move(replies.back());
  replies.pop_back();
  if (std::size_t reached = 0; absl::SimpleAtoi(wait.text(), &reached) && reached >= replicas) return replies;
  const std::string error = wait.error.starts_with("NOPERM")
                                ? wait.error
                                : fmt::format("NOREPLICAS the store's `replicas` is {}, but WAIT gave {}",
                                              replicas, wait.error + wait.text());
  for (RedisReply& reply : replies) {
    if (reply.error.empty()) reply = {.error = error};
  }
  return replies;
}

}  // namespace tidegate
