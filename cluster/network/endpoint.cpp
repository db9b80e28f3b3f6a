#include "cluster/network/endpoint.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <array>
#include <atomic>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/io/middleman.hpp>
#include <caf/openssl/manager.hpp>
#include <caf/openssl/publish.hpp>
#include <caf/openssl/remote_actor.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <condition_variable>
#include <future>
#include <shared_mutex>
#include <thread>

#include "base/failure.hpp"
#include "base/file_descriptor.hpp"
#include "base/log.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;

/// The actor takes two messages: a batch for tasks, whose reply acknowledges it; and a request with its
/// timeout.
using NodeActor = caf::typed_actor<caf::replies_to<std::string>::with<bool>,
                                   caf::replies_to<std::string, caf::timespan>::with<std::string>>;

constexpr Duration round_trip_allowance = 500ms;

struct Config : caf::actor_system_config {
  Config(const TlsFiles& tls, const std::string& identity) {
    load<caf::io::middleman>();
    if (tls.is_used()) load<caf::openssl::manager>();
    openssl_cafile = tls.authority;
    openssl_certificate = tls.certificate;
    openssl_key = tls.key;
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", 1);
    set("middleman.workers", 0);
    set("middleman.app-identifiers", std::vector<std::string>{identity});
    // CAF notices a frozen peer only if both of these are set. Each heartbeat also ends any handshake that
    // has had no reply.
    set("middleman.heartbeat-interval", caf::timespan{2s});
    set("middleman.connection-timeout", caf::timespan{6s});
    set("logger.file-verbosity", caf::atom("quiet"));
    set("logger.console-verbosity", caf::atom("quiet"));
  }
};

/// Returns the numeric form of a host at which the address accepts a connection within a second. CAF makes
/// every connection on one thread, which would otherwise wait minutes for a machine that is gone.
std::optional<std::string> find_reachable_host(const http::Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found) != 0)
    return std::nullopt;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owned(found, ::freeaddrinfo);
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    const FileDescriptor trial(::socket(one->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval limit{1, 0};
    ::setsockopt(trial.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    std::array<char, NI_MAXHOST> host{};
    if (::connect(trial.get(), one->ai_addr, one->ai_addrlen) == 0 &&
        ::getnameinfo(one->ai_addr, one->ai_addrlen, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) ==
            0)
      return host.data();
  }
  return std::nullopt;
}

class RemoteNode final : public Endpoint::Remote {
 public:
  RemoteNode(caf::actor_system& system, NodeActor node)
      : system_(system), node_(std::move(node)), courier_(system, true) {
    courier_->monitor(node_);
  }

  bool deliver(std::string batch, Duration timeout) const override {
    // A request would wake CAF's clock, and a new actor would have to be made known to the other node.
    bool is_taken = false;
    courier_->send(node_, std::move(batch));
    courier_->receive([&](bool) { is_taken = true; }, [](const caf::down_msg&) {}, [](const caf::error&) {},
                      caf::after(timeout) >> [] {});
    return is_taken;
  }

  std::optional<std::string> request(std::string request_bytes, Duration timeout) const override {
    std::optional<std::string> result;
    // Each request gets a new actor, so that a late reply is dropped and does not stay in a mailbox.
    const caf::scoped_actor self{system_, true};
    self->request(node_, timeout + round_trip_allowance, std::move(request_bytes), timeout)
        .receive([&](std::string& reply) { result = std::move(reply); }, [](const caf::error&) {});
    return result;
  }

 private:
  caf::actor_system& system_;
  NodeActor node_;
  caf::scoped_actor courier_;
};

}  // namespace

struct Endpoint::System {
  System(const TlsFiles& tls, const std::string& identity, Handlers given)
      : handlers(std::move(given)),
        uses_tls(tls.is_used()),
        tls_contents(tls.contents()),
        tls_copies(uses_tls ? std::make_optional<TlsCopies>(tls, tls_contents) : std::nullopt),
        config(tls_copies ? tls_copies->paths() : tls, identity),
        actors(config) {
    if (uses_tls)
      renewer = std::jthread([this, tls](const std::stop_token& stop) { follow_files(tls, stop); });
  }
  ~System() { caf::anon_send_exit(node, caf::exit_reason::user_shutdown); }

  void follow_files(const TlsFiles& files, const std::stop_token& stop) {
    // The files are replaced one by one, so they may not match each other for a moment.
    constexpr int checks_until_warning = 4, checks_between_warnings = 1200;
    std::mutex unshared;
    std::unique_lock lock(unshared);
    std::condition_variable_any sleep;
    for (int failures = 0; !sleep.wait_for(lock, stop, 500ms, [&] { return stop.stop_requested(); });) {
      try {
        if (auto contents = files.contents(); contents != tls_contents) {
          renew(TlsCopies(files, contents));
          tls_contents = std::move(contents);
          log_info("new links use the renewed TLS files");
        }
        failures = 0;
      } catch (const std::exception& fault) {
        if (++failures % checks_between_warnings == checks_until_warning)
          log_warning("{}; links go on with the TLS files as they were", fault.what());
      }
    }
  }

  /// CAF reads the copies on a caller's thread when it connects, and on its network thread when it accepts.
  /// So the swap takes the callers' lock, and runs on the network thread.
  void renew(const TlsCopies& renewed) {
    const std::scoped_lock lock(connecting);
    const auto done = std::make_shared<std::promise<void>>();
    actors.middleman().backend().dispatch([this, &renewed, done] {
      tls_copies->take_contents_of(renewed);
      done->set_value();
    });
    done->get_future().wait();
  }

  NodeActor::behavior_type serve(NodeActor::pointer self) {
    self->set_default_handler(caf::drop);
    self->set_error_handler([](const caf::error&) {});
    return {[this](const std::string& batch) {
              try {
                handlers.on_batch(batch);
              } catch (const Failure& fault) {
                log_warning("cannot read what another node sent: {}", fault.what());
              }
              return true;
            },
            [this, self](std::string& request_bytes, caf::timespan timeout) -> caf::result<std::string> {
              constexpr int most_at_once = 256;
              if (answering >= most_at_once) return caf::sec::invalid_argument;
              ++answering;
              auto reply = self->make_response_promise<std::string>();
              self->spawn<caf::detached>(
                  [this, reply, timeout](const std::string& text) mutable {
                    try {
                      reply.deliver(handlers.on_request(text, timeout));
                    } catch (const Failure&) {
                      reply.deliver(caf::make_error(caf::sec::invalid_argument));
                    }
                    --answering;
                  },
                  std::move(request_bytes));
              return reply;
            }};
  }

  Handlers handlers;
  std::atomic<int> answering = 0;
  bool uses_tls;
  std::uint16_t port = 0;
  std::array<std::string, 3> tls_contents;
  std::optional<TlsCopies> tls_copies;
  std::shared_mutex connecting;
  Config config;
  caf::actor_system actors;
  NodeActor node;
  std::jthread renewer;  ///< Declared last, since its thread uses the other members.
};

Endpoint::Endpoint(const http::Address& bind, const TlsFiles& tls, const std::string& identity,
                   Handlers handlers)
    : system_(std::make_unique<System>(tls, identity, std::move(handlers))) {
  System& system = *system_;
  // The owner is passed as an argument because CAF dereferences a null pointer if a spawned function has
  // none.
  system.node =
      system.actors.spawn([](NodeActor::pointer self, System* owner) { return owner->serve(self); }, &system);
  if (system.uses_tls) system.actors.middleman().backend().dispatch(clear_errors_when_sessions_end);
  const char* host = bind.host.c_str();
  const auto port = system.uses_tls ? caf::openssl::publish(system.node, bind.port, host, true)
                                    : system.actors.middleman().publish(system.node, bind.port, host, true);
  if (!port) {
    throw Failure(
        fmt::format("cannot listen for other nodes on {}: it is in use, or not of this machine (see --bind)",
                    bind.text()));
  }
  system.port = *port;
}

Endpoint::~Endpoint() = default;

std::uint16_t Endpoint::port() const {
  return system_->port;
}

std::shared_ptr<const Endpoint::Remote> Endpoint::connect(const http::Address& address) const {
  if (!system_->uses_tls && !http::is_loopback(address.host))
    throw Failure("it is not on loopback, and this node has no TLS");
  const std::optional<std::string> host = find_reachable_host(address);
  if (!host) throw Failure("it takes no connections");
  caf::actor_system& actors = system_->actors;
  const std::shared_lock lock(system_->connecting);
  auto node = system_->uses_tls ? caf::openssl::remote_actor<NodeActor>(actors, *host, address.port)
                                : actors.middleman().remote_actor<NodeActor>(*host, address.port);
  if (node) return std::make_shared<RemoteNode>(actors, std::move(*node));
  if (node.error() == caf::sec::connection_timeout) throw Failure("it does not answer");
  throw HandshakeFailure("the handshake failed");
}

}  // namespace tidegate::cluster
