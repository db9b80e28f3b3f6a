#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <thread>

#include "base/file_descriptor.hpp"
#include "connectors/http/address.hpp"

namespace tidegate::http {

/// A listening socket that gives each connection a thread, up to a limit; further ones get a 503.
class Listener {
 public:
  /// Serves a non-blocking socket, and returns soon after `stop` has become readable.
  using Serve = std::function<void(int socket, int stop)>;
  static constexpr std::size_t max_connections = 128;
  /// A route that waits takes at most this many, so that the operator and the probes still get one.
  static constexpr std::size_t crowded_connections = max_connections * 3 / 4;

  /// Binds the address. Throws a UsageError if `loopback_only` is set and the address is not on loopback, and
  /// a Failure if it cannot be bound.
  Listener(Address address, bool loopback_only, Serve serve);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  /// Tells the connections to stop, and waits for their threads.
  ~Listener();

  void start();
  /// Whether most of the connections are taken. Any thread may call it.
  bool is_crowded() const { return open_ > crowded_connections; }

  /// With the port that was picked, if 0 was asked for.
  const Address& address() const { return address_; }

 private:
  struct Connection {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  void accept_until_stopped();
  void admit(FileDescriptor socket);

  Address address_;
  Serve serve_;
  FileDescriptor socket_;
  FileDescriptor stop_;
  std::atomic<std::size_t> open_ = 0;
  std::list<Connection> connections_;
  std::jthread acceptor_;
};

}  // namespace tidegate::http
