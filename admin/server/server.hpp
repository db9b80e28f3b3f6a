#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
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

/// Serves the routes that others give it, and guards them all but `/ready`. Any thread may add routes.
class Server {
 public:
  /// Takes the address. Throws a UsageError if the address is off loopback and there is no token, and a
  /// Failure if the address cannot be had.
  Server(const Address& address, std::string token);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  const Address& address() const;
  /// Once, when the routes are there: connections wait until then. Logs the address.
  void start();

 private:
  friend Routes;
  struct Route {
    Routes* owner;
    bool is_post;
    std::vector<std::string> path;
    Handler handler;
  };

  Response handle(RawRequest incoming);
  Route claim_route(Request& request, bool is_post);

  const AccessPolicy access_;
  std::mutex mutex_;
  std::condition_variable handler_ended_;
  std::vector<Route> routes_;
  std::unique_ptr<Listener> listener_;
};

/// Some of a server's routes. Declare it after whatever its handlers use: its destructor takes the routes
/// away, cancels their requests and waits for them. A last segment may be `*`. The newest route that fits
/// wins.
class Routes {
 public:
  explicit Routes(Server& server) : server_(server) {}
  Routes(const Routes&) = delete;
  Routes& operator=(const Routes&) = delete;
  ~Routes();

  void get(std::string_view path, Handler handler) { add(false, path, std::move(handler)); }
  /// For whatever changes something. No web page can set it off.
  void post(std::string_view path, Handler handler) { add(true, path, std::move(handler)); }

 private:
  friend Server;
  void add(bool is_post, std::string_view path, Handler handler);

  Server& server_;
  std::atomic<bool> closing_ = false;
  std::size_t running_ = 0;  ///< Under the server's mutex.
};

}  // namespace tidegate::http
