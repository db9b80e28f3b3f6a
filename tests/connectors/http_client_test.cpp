#include "connectors/http/http_client.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <catch2/catch.hpp>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>

#include "connectors/http/node_client.hpp"
#include "connectors/iceberg/catalog.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using Catch::Contains;

std::string reply(int status, std::string_view body = "", std::string_view headers = "") {
  return fmt::format("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n{}", status, headers, body.size(), body);
}

constexpr const char* hang_up = "hang up";
constexpr const char* stay_silent = "";

/// A TCP socket that holds a free port on loopback. It refuses connections until someone listens on it.
class LoopbackSocket {
 public:
  LoopbackSocket() : descriptor_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    ensure(::bind(descriptor_, generic, size) == 0 && ::getsockname(descriptor_, generic, &size) == 0,
           "a loopback port is free");
    port_ = ntohs(address.sin_port);
  }
  LoopbackSocket(const LoopbackSocket&) = delete;
  LoopbackSocket& operator=(const LoopbackSocket&) = delete;
  ~LoopbackSocket() { ::close(descriptor_); }

  int descriptor() const { return descriptor_; }
  http::Address address() const { return {"127.0.0.1", port_}; }

 private:
  int descriptor_;
  std::uint16_t port_ = 0;
};

/// Answers requests with the given replies in turn, and with 200 after the last. It keeps what it was sent.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::vector<std::string> replies = {}) : replies_(std::move(replies)) {
    ensure(::listen(socket_.descriptor(), SOMAXCONN) == 0, "the test server listens");
    thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  }

  http::Address address() const { return socket_.address(); }
  std::string url() const { return "http://" + address().text(); }
  std::vector<std::string> requests() const {
    const std::lock_guard lock(mutex_);
    return requests_;
  }
  std::size_t connections() const {
    const std::lock_guard lock(mutex_);
    return connections_;
  }

 private:
  void serve(const std::stop_token& stop) {
    std::map<int, std::string> received;
    while (!stop.stop_requested()) {
      std::vector<pollfd> watched{{socket_.descriptor(), POLLIN, 0}};
      for (const auto& connection : received) watched.push_back({connection.first, POLLIN, 0});
      ::poll(watched.data(), watched.size(), 10);
      const std::lock_guard lock(mutex_);
      for (const pollfd& one : watched) {
        if (one.revents == 0) continue;
        if (one.fd == socket_.descriptor()) {
          received[::accept(one.fd, nullptr, nullptr)].clear();
          ++connections_;
        } else if (!read_and_answer(one.fd, received[one.fd])) {
          ::close(one.fd);
          received.erase(one.fd);
        }
      }
    }
    for (const auto& connection : received) ::close(connection.first);
  }

  /// Returns whether the connection stays open.
  bool read_and_answer(int connection, std::string& received) {
    std::array<char, 4096> bytes{};
    const ssize_t count = ::read(connection, bytes.data(), bytes.size());
    if (count <= 0) return false;
    received.append(bytes.data(), static_cast<std::size_t>(count));
    if (!is_whole_request(received)) return true;
    const std::string answer = requests_.size() < replies_.size() ? replies_[requests_.size()] : reply(200);
    requests_.push_back(std::exchange(received, {}));
    return answer != hang_up && ::send(connection, answer.data(), answer.size(), MSG_NOSIGNAL) >= 0;
  }

  static bool is_whole_request(const std::string& text) {
    constexpr std::string_view header = "Content-Length: ";
    const std::size_t head_end = text.find("\r\n\r\n");
    if (head_end == std::string::npos) return false;
    const std::size_t length_at = text.find(header);
    return length_at == std::string::npos ||
           text.size() >= head_end + 4 + std::stoul(text.substr(length_at + header.size()));
  }

  LoopbackSocket socket_;
  std::vector<std::string> replies_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::size_t connections_ = 0;
  std::jthread thread_;
};

/// Sets an environment variable, or unsets it for null, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(before_ ? before_->c_str() : nullptr); }

 private:
  void set(const char* value) const { value == nullptr ? ::unsetenv(name_) : ::setenv(name_, value, 1); }

  const char* name_;
  std::optional<std::string> before_;
};

/// Makes the environment name a server as the proxy for every host.
struct ProxyVariables {
  explicit ProxyVariables(const ScriptedServer& server) : proxy("http_proxy", server.url().c_str()) {}

  ScopedVariable proxy;
  ScopedVariable exceptions{"no_proxy", nullptr};
  ScopedVariable upper_case_exceptions{"NO_PROXY", nullptr};
};

TEST_CASE("an HTTP client uses the environment's proxy only if it is told to") {
  const ScriptedServer proxy;
  const ProxyVariables variables(proxy);
  const ScriptedServer server;
  HttpClient({.proxy = HttpOptions::Proxy::none}).send({server.url()});
  CHECK(server.requests().size() == 1);
  CHECK(proxy.requests().empty());
  HttpClient({.proxy = HttpOptions::Proxy::from_environment}).send({server.url() + "/a"});
  CHECK(server.requests().size() == 1);
  CHECK_THAT(proxy.requests().at(0), Contains("GET " + server.url() + "/a "));
}

TEST_CASE("a GET is sent again if the connection that it reused breaks") {
  const ScriptedServer server({reply(200), hang_up});
  HttpClient client({.reuse = HttpOptions::Reuse::for_gets});
  client.send({server.url()});
  CHECK(client.send({server.url()}).status == 200);
  CHECK(server.requests().size() == 3);
  CHECK(server.connections() == 2);
}

TEST_CASE("a POST, and any request of a client that reuses no connection, is sent at most once") {
  const bool is_post = GENERATE(true, false);
  const ScriptedServer server({reply(200), hang_up});
  HttpClient client({.reuse = is_post ? HttpOptions::Reuse::for_gets : HttpOptions::Reuse::never});
  client.send({server.url()});
  const HttpResponse response =
      client.send({.url = server.url(), .body = is_post ? std::optional("{}"s) : std::nullopt});
  CHECK(response.status == 0);
  CHECK_FALSE(response.error.empty());
  CHECK(server.requests().size() == 2);
}

TEST_CASE("an HTTP client follows no redirect") {
  const ScriptedServer elsewhere;
  const ScriptedServer server({reply(307, "", "Location: " + elsewhere.url() + "\r\n")});
  CHECK(HttpClient({}).send({server.url(), {"Authorization: Bearer secret"}}).status == 307);
  CHECK(elsewhere.connections() == 0);
}

TEST_CASE("a request's body and credentials do not carry over to the next") {
  const ScriptedServer server;
  HttpClient client({.reuse = HttpOptions::Reuse::for_gets});
  client.send({.url = server.url(), .body = "x", .s3_credentials = {{"eu-west-1", "key-id", "secret"}}});
  client.send({server.url()});
  CHECK_THAT(server.requests().at(0), Contains("AWS4-HMAC-SHA256 Credential=key-id/") &&
                                          Contains("/eu-west-1/s3/") && !Contains("secret"));
  CHECK_THAT(server.requests().at(1), Catch::StartsWith("GET") && !Contains("Authorization"));
}

TEST_CASE("an HTTP client returns the ETag, and no body beyond its limit") {
  const ScriptedServer server({reply(200, "1234", "ETag: \"v1\"\r\n"), reply(200, "12345")});
  HttpClient client({.max_body_bytes = 4});
  const HttpResponse response = client.send({server.url()});
  CHECK(response.body == "1234");
  CHECK(response.etag == "\"v1\"");
  CHECK(client.send({server.url()}).status == 0);
}

TEST_CASE("a request to a silent server ends by either time limit, or when it is aborted") {
  const ScriptedServer server({stay_silent, stay_silent, stay_silent});
  CHECK_THAT(HttpClient({.request_timeout = 20ms}).send({server.url()}).error, Contains("Timeout"));
  CHECK_THAT(HttpClient({.stall_timeout = 1s}).send({server.url()}).error, Contains("Timeout"));
  CHECK_THAT(HttpClient({.should_abort = [] { return true; }}).send({server.url()}).error,
             Contains("aborted"));
}

TEST_CASE("a node is sent its token, the path and any bytes as they are, and never through a proxy") {
  const ScriptedServer proxy;
  const ProxyVariables variables(proxy);
  const ScriptedServer server;
  const http::NodeClient node{server.address(), "secret"};
  node.post("/v1/features/..", "a\0b"s);
  node.post("/v1/empty");
  CHECK(proxy.connections() == 0);
  CHECK(server.connections() == 2);
  CHECK_THAT(server.requests().at(0),
             Contains("POST /v1/features/.. ") && Contains("Authorization: Bearer secret\r\n") &&
                 Contains("X-Tidegate-Command: 1\r\n") && Catch::EndsWith("\r\n\r\na\0b"s));
  CHECK_THAT(server.requests().at(1), Contains("POST /v1/empty "));
}

TEST_CASE("a node's error becomes the exception that its status stands for") {
  const std::string error = R"({"error":"no"})";
  const ScriptedServer server(
      {reply(400, error), reply(401, error), reply(404, error), reply(502, "<html>")});
  const http::NodeClient node{server.address()};
  CHECK_THROWS_AS(node.body_of(node.get("/")), UsageError);
  CHECK_THROWS_AS(node.body_of(node.get("/")), http::TokenRefused);
  CHECK_THROWS_WITH(node.body_of(node.get("/")), "no");
  CHECK_THROWS_WITH(node.body_of(node.get("/")),
                    server.address().text() + ": the answer has HTTP status 502");

  const LoopbackSocket nobody_listens;
  CHECK_THROWS_WITH(http::NodeClient{nobody_listens.address()}.get("/"),
                    Contains("is a node running with --listen there?"));
}

TEST_CASE("a catalog is reached through the environment's proxy, and a commit to it is not sent twice") {
  const LoopbackSocket nobody_listens;
  const ScriptedServer proxy({reply(200, "{}"), hang_up});
  const ProxyVariables variables(proxy);
  const iceberg::TableAddress address{.catalog = "http://" + nobody_listens.address().text(),
                                      .name = "shop.orders"};
  HttpClient client(iceberg::http_options(nullptr));
  iceberg::Catalog catalog(address, client);
  CHECK_THAT(catalog.set_properties({.uuid = "u", .current_id = 7}, {{"a", "b"}}, true),
             Contains("cannot set the watermark of shop.orders"));
  REQUIRE(proxy.requests().size() == 2);
  CHECK_THAT(proxy.requests().at(1),
             Contains("User-Agent: tidegate\r\n") &&
                 Catch::EndsWith(R"({"requirements":[{"type":"assert-table-uuid","uuid":"u"},)"
                                 R"({"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":7}],)"
                                 R"("updates":[{"action":"set-properties","updates":{"a":"b"}}]})"));
}

}  // namespace
}  // namespace tidegate
