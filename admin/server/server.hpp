#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <semaphore>
#include <string>
#include <vector>

#include "admin/server/access_policy.hpp"
#include "connectors/http/address.hpp"
#include "connectors/http/exchange.hpp"

namespace tidegate::http {

class Listener;
class Routes;
struct RawRequest;

/// Runs on the connection's thread, so several run at once. It may block, and may throw (see HttpError).
using Handler = std::function<Response(const Request&)>;

class TlsContext;

struct ServerSecrets {
  std::string token;
  std::string admin_token;
  std::string certificate;  ///< A file, as is the key. Without them, the server speaks plain HTTP.
  std::string key;
};

/// The admin HTTP server. It serves the routes that are added through `Routes`, and applies the access policy
/// to all but `/live` and `/ready`. Any thread may add routes.
class Server {
 public:
  /// Binds the address. Throws a UsageError if it is off loopback and there is no token, and a Failure if it
  /// cannot be bound.
  Server(Address address, const ServerSecrets& secrets);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  const Address& address() const;
  /// Starts accepting connections, and logs the address. Call it once, after adding the routes; clients wait
  /// until then.
  void start();

 private:
  friend Routes;
  struct Route {
    Routes* owner;
    bool is_post;
    std::vector<std::string> path;
    Handler handler;
    bool changes = false;
  };

  Response handle(RawRequest incoming);
  Route claim_route(Request& request, bool is_post);

  const AccessPolicy access_;
  std::counting_semaphore<> waiting_room_;
  std::unique_ptr<const TlsContext> tls_;
  std::mutex mutex_;
  std::condition_variable handler_ended_;
  std::vector<Route> routes_;
  const Listener* crowding_ = nullptr;  ///< Connections use it while `listener_` is being destroyed.
  std::unique_ptr<Listener> listener_;
};

/// A group of routes that are served for as long as this object lives. Declare it after whatever its handlers
/// use: its destructor removes the routes, cancels their requests and waits for them. A path's last segment
/// may be `*`. If several routes match, the newest wins.
class Routes {
 public:
  explicit Routes(Server& server) : server_(server) {}
  Routes(const Routes&) = delete;
  Routes& operator=(const Routes&) = delete;
  ~Routes();

  void get(std::string_view path, Handler handler) { add(false, path, std::move(handler), false); }
  /// For a POST that only reads.
  void post_query(std::string_view path, Handler handler) { add(true, path, std::move(handler), false); }
  /// For requests that change something. The access policy keeps web pages from sending them, and asks for
  /// the admin token.
  void post(std::string_view path, Handler handler) { add(true, path, std::move(handler), true); }

  /// A request that may wait takes a place here, so that connections are left for the operator and for the
  /// probes.
  std::counting_semaphore<>& waiting_room() const { return server_.waiting_room_; }

 private:
  friend Server;
  void add(bool is_post, std::string_view path, Handler handler, bool changes);

  Server& server_;
  std::atomic<bool> closing_ = false;
  std::size_t running_ = 0;  ///< Handlers that are running. The server's mutex guards it.
};

}  // namespace tidegate::http
