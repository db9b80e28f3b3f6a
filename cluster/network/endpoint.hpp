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

/// Something took the connection, and the handshake failed.
class HandshakeFailure : public Failure {
 public:
  using Failure::Failure;
};

/// A node's one published actor, and the way to other nodes'. It is an actor system of its own, and CAF's
/// network stays behind this header. Any thread may use it.
class Endpoint {
 public:
  struct Handlers {
    std::function<void(std::string_view batch)> on_batch;  ///< It must not block.
    /// It runs on a thread of its own.
    std::function<std::string(std::string_view question, Duration timeout)> on_request;
  };

  /// Another node's actor. It must not outlive the endpoint. Both calls block, and fail if the time is up.
  class Remote {
   public:
    virtual ~Remote() = default;
    virtual bool deliver(std::string batch, Duration timeout) const = 0;
    virtual std::optional<std::string> request(std::string question, Duration timeout) const = 0;
  };

  /// Only nodes with the same `identity` connect. New connections use the TLS files as they last were when
  /// they fitted together. Throws a Failure if the address cannot be had.
  Endpoint(const http::Address& bind, const TlsFiles& tls, const std::string& identity, Handlers handlers);
  ~Endpoint();

  std::uint16_t port() const;
  /// Blocks for a few seconds at most. Throws a Failure with the reason.
  std::shared_ptr<const Remote> connect(const http::Address& address) const;

 private:
  struct System;
  std::unique_ptr<System> system_;
};

}  // namespace tidegate::cluster
