#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/failure.hpp"
#include "base/time.hpp"
#include "cluster/network/tls.hpp"
#include "connectors/http/address.hpp"

namespace tidegate::cluster {

/// The connection was accepted, but the handshake failed: the other side has other TLS settings, or another
/// identity.
class HandshakeFailure : public Failure {
 public:
  using Failure::Failure;
};

/// A node's network endpoint: it publishes one CAF actor for other nodes to send to, and connects to theirs.
/// It runs an actor system of its own, and keeps CAF's networking out of every other file. Any thread may use
/// it.
class Endpoint {
 public:
  struct Handlers {
    /// Takes a batch of messages for tasks. It must not block.
    std::function<void(std::string_view batch)> on_batch;
    /// Answers a request. Each call runs on a thread of its own.
    std::function<std::string(std::string_view request_bytes, Duration timeout)> on_request;
  };

  /// A connection to another node's actor. It must not outlive the endpoint. Both calls block, and return
  /// false or nothing if the timeout passes.
  class Remote {
   public:
    virtual ~Remote() = default;
    /// For one thread at a time, and not again after it has returned false.
    virtual bool deliver(std::string batch, Duration timeout) const = 0;
    virtual std::optional<std::string> request(std::string request_bytes, Duration timeout) const = 0;
  };

  /// Listens on `bind`, and throws a Failure if it cannot. Only endpoints with the same `identity` can
  /// connect to each other. The TLS files are watched, and new connections use their last valid contents.
  Endpoint(const http::Address& bind, const TlsFiles& tls, const std::string& identity, Handlers handlers);
  ~Endpoint();

  std::uint16_t port() const;
  /// Blocks for a few seconds at most. Throws a Failure with the reason if there is no connection.
  std::shared_ptr<const Remote> connect(const http::Address& address) const;

 private:
  struct System;
  std::unique_ptr<System> system_;
};

}  // namespace tidegate::cluster
