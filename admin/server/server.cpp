#include "admin/server/server.hpp"

#include <algorithm>

#include "admin/server/listener.hpp"
#include "admin/server/protocol.hpp"
#include "admin/server/tls_context.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"

namespace tidegate::http {
namespace {

/// Runs `work`, and turns any exception into an error response.
template <class Work>
Response attempt(const Work& work) {
  try {
    return work();
  } catch (const HttpError& refusal) {
    return error_response(refusal.status(), refusal.what());
  } catch (const UsageError& error) {
    return error_response(400, error.what());
  } catch (const std::exception& error) {
    return error_response(500, error.what());
  }
}

}  // namespace

Server::Server(Address address, const ServerSecrets& secrets)
    : access_{secrets.token, address.host, secrets.admin_token},
      waiting_room_(Listener::crowded_connections) {
  if (!secrets.token.empty() && secrets.token == secrets.admin_token)
    throw UsageError("the admin token must differ from the token");
  if (address.has_tls && secrets.certificate.empty())
    throw UsageError("--listen: https needs --listen-cert and --listen-key");
  address.has_tls = !secrets.certificate.empty();
  if (address.has_tls) tls_ = std::make_unique<const TlsContext>(secrets.certificate, secrets.key);
  listener_ =
      std::make_unique<Listener>(std::move(address), access_.token.empty(), [this](int socket, int stop) {
        const auto answer = [this](RawRequest incoming) {
          return attempt([&] { return handle(std::move(incoming)); });
        };
        serve_connection(socket, stop, answer, {tls_.get(), [this] { return crowding_->is_crowded(); }});
      });
  crowding_ = listener_.get();
}

void Server::start() {
  listener_->start();
  log_info("listening on {}", listener_->address().url());
}

Server::~Server() = default;

const Address& Server::address() const {
  return listener_->address();
}

Response Server::handle(RawRequest incoming) {
  const bool is_post = incoming.method == "POST";
  if (!is_post && incoming.method != "GET" && incoming.method != "HEAD")
    throw HttpError(405, "only GET and POST are served");
  Request request = parse_target(incoming.target);
  if (request.rest == std::vector<std::string>{"live"}) return {"{\"live\":true}\n"};
  if (request.rest != std::vector<std::string>{"ready"}) access_.check_read(incoming.caller);
  Route route = claim_route(request, is_post);
  request.body = std::move(incoming.body);
  request.is_cancelled = [&] { return route.owner->closing_.load(); };
  request.check_change = [&] { access_.check_change(incoming.caller); };
  Response response = attempt([&] {
    if (route.changes) request.check_change();
    return route.handler(request);
  });
  // Destroy this copy of the handler now, since what it captures must not outlive its `Routes`.
  route.handler = nullptr;
  const std::lock_guard lock(mutex_);
  --route.owner->running_;
  handler_ended_.notify_all();
  return response;
}

Server::Route Server::claim_route(Request& request, bool is_post) {
  std::vector<std::string>& path = request.rest;
  bool has_other_method = false;
  const std::lock_guard lock(mutex_);
  for (const Route& route : routes_) {
    const auto [unmatched, rest] = std::mismatch(
        route.path.begin(), route.path.end() - (route.path.back() == "*" ? 1 : 0), path.begin(), path.end());
    if (unmatched == route.path.end() ? rest != path.end() : *unmatched != "*") continue;
    has_other_method = route.is_post != is_post;
    if (has_other_method) continue;
    path.erase(path.begin(), rest);
    ++route.owner->running_;
    return route;
  }
  if (has_other_method) throw HttpError(405, is_post ? "this path takes GET" : "this path takes POST");
  throw HttpError(404, "there is nothing at this path");
}

void Routes::add(bool is_post, std::string_view path, Handler handler, bool changes) {
  const std::lock_guard lock(server_.mutex_);
  server_.routes_.insert(server_.routes_.begin(),
                         {this, is_post, parse_target(path).rest, std::move(handler), changes});
}

Routes::~Routes() {
  closing_ = true;
  std::unique_lock lock(server_.mutex_);
  std::erase_if(server_.routes_, [this](const Server::Route& route) { return route.owner == this; });
  server_.handler_ended_.wait(lock, [this] { return running_ == 0; });
}

}  // namespace tidegate::http
