#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/redis/redis_reply.hpp"
#include "plan/redis_access.hpp"

struct bio_st;
struct redisContext;

namespace tidegate {

class RedisTls;

/// What a connection does before its first command.
struct RedisLogin {
  enum class Role : std::uint8_t {
    any,
    master,  ///< A server that turns out to be a replica counts as unreachable.
    sentinel,
  };

  std::string user;
  std::string password;
  std::int64_t database = 0;
  Role role = Role::any;
};

/// A blocking connection to one Redis server that connects and reconnects on demand. One thread uses it at a
/// time.
class RedisConnection {
 public:
  /// `tls` is null for a plain connection. It and `login` must outlive the connection.
  RedisConnection(RedisAddress address, const RedisLogin& login, RedisTls* tls);

  /// The server's name in messages: "Redis at HOST:PORT".
  std::string name() const;

  /// Pipelines the commands, and returns their replies. `timeout` bounds each wait for the server. The
  /// commands may be sent twice. Throws RedisUnreachable, or a Failure if a certificate, the user, the
  /// password or the database is refused.
  std::vector<RedisReply> run(const std::vector<RedisCommand>& commands, Duration timeout);
  /// Like `run`, but a command that fewer than `replicas` replicas have received gets a retriable error.
  std::vector<RedisReply> run_replicated(const std::vector<RedisCommand>& commands, std::size_t replicas,
                                         Duration timeout);
  /// Makes this and every later `run` fail without waiting for a reply. Any thread may call it.
  void cancel();

 private:
  void connect(Duration timeout);
  void disconnect();
  void set_timeout(Duration timeout);
  void start_tls();
  void log_in();
  void require_master();
  std::vector<RedisReply> exchange(const std::vector<RedisCommand>& commands);
  void send(std::string_view bytes);
  RedisReply receive();
  [[noreturn]] void fail_after_transfer();
  [[noreturn]] void fail_as_unreachable(const std::string& cause);

  RedisAddress address_;
  const RedisLogin& login_;
  RedisTls* tls_;
  /// hiredis 0.14 has no TLS, so it only connects the socket and parses replies.
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  std::unique_ptr<bio_st, void (*)(bio_st*)> stream_;  ///< The socket, behind a filter if there is TLS.
  bool has_answered_ = false;                          ///< Whether this connection has had a reply.
  bool timed_out_ = false;                             ///< Whether the last connection failed by a timeout.
  std::mutex mutex_;                                   ///< Keeps `context_` in place while `cancel` uses it.
  bool is_cancelled_ = false;
};

}  // namespace tidegate
