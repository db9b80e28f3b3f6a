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

  /// Throws a UsageError if it must be on loopback and is not, and a Failure if the address cannot be had.
  Listener(Address address, bool loopback_only, Serve serve);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  /// Waits for the threads.
  ~Listener();

  void start();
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
  std::list<Connection> connections_;
  std::jthread acceptor_;
};

}  // namespace tidegate::http
