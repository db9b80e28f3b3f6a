#include "admin/server/protocol.hpp"

#include <httplib.h>
#include <poll.h>

#include <openssl/err.h>
#include <array>
#include <chrono>
#include <utility>

#include "admin/server/tls_context.hpp"
#include "base/log.hpp"
#include "connectors/http/token.hpp"

namespace tidegate::http {
namespace {

using Steady = std::chrono::steady_clock;

/// A socket stream with limits on size and time. cpp-httplib's own bounds neither headers nor chunked bodies,
/// and delays a stop for as long as a browser keeps its connection open.
class BoundedStream final : public httplib::Stream {
 public:
  BoundedStream(int socket, int stop, const TlsContext* tls) : socket_(socket), stop_(stop) {
    if (tls != nullptr) tls_ = tls->accept(socket);
  }

  /// Resets the limits, waits for the next request, and returns whether one has come.
  bool next_request() {
    constexpr std::size_t max_header_bytes = 64 << 10;
    allowance_ = max_header_bytes;
    restart_clock();
    return is_readable();
  }
  void expect_body() { allowance_ += max_body_bytes; }
  void restart_clock() { deadline_ = Steady::now() + std::chrono::seconds{10}; }

  /// Closing with input unread would reset the connection, and the client could lose its answer.
  void drain() {
    if (tls_ && ::SSL_is_init_finished(tls_.get()) == 1) ::SSL_shutdown(tls_.get());
    ::shutdown(socket_, SHUT_WR);
    deadline_ = Steady::now() + std::chrono::seconds{1};
    while (wait_for(POLLIN) && ::recv(socket_, buffer_.data(), buffer_.size(), 0) > 0) {
    }
  }

  bool is_readable() const override {
    return !unread_.empty() || (tls_ && ::SSL_has_pending(tls_.get()) == 1) || wait_for(POLLIN);
  }
  bool is_writable() const override { return wait_for(POLLOUT); }

  ssize_t read(char* into, std::size_t size) override {
    if (unread_.empty()) {
      if (allowance_ == 0 || !flush()) return -1;
      const ssize_t got = receive(std::min(buffer_.size(), allowance_));
      if (got <= 0) return got;
      unread_ = {buffer_.data(), static_cast<std::size_t>(got)};
      allowance_ -= unread_.size();
    }
    const std::size_t given = unread_.copy(into, size);
    unread_.remove_prefix(given);
    return static_cast<ssize_t>(given);
  }
  /// A small response goes out in one piece, so that its client wakes once.
  ssize_t write(const char* from, std::size_t size) override {
    const bool is_small = unsent_.size() + size <= 4 * buffer_.size();
    if (is_small) unsent_.append(from, size);
    return is_small || (flush() && send_all({from, size})) ? static_cast<ssize_t>(size) : -1;
  }
  bool flush() { return send_all(std::exchange(unsent_, {})); }

  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  /// cpp-httplib uses this only to refuse a descriptor that is too high for `select`.
  socket_t socket() const override { return 0; }

 private:
  ssize_t receive(std::size_t size) {
    if (tls_)
      return repeat_tls([&] { return ::SSL_read(tls_.get(), buffer_.data(), static_cast<int>(size)); });
    return wait_for(POLLIN) ? ::recv(socket_, buffer_.data(), size, 0) : -1;
  }

  bool send_all(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t sent = send(bytes);
      if (sent <= 0) return false;
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
    return true;
  }

  ssize_t send(std::string_view bytes) const {
    const auto size = static_cast<int>(std::min(bytes.size(), max_body_bytes));
    if (tls_) return repeat_tls([&] { return ::SSL_write(tls_.get(), bytes.data(), size); });
    return is_writable() ? ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) : -1;
  }

  /// A read may have to write, and a write may have to read.
  template <class Call>
  ssize_t repeat_tls(Call call) const {
    for (;;) {
      ::ERR_clear_error();
      const int done = call();
      if (done > 0) return done;
      const int cause = ::SSL_get_error(tls_.get(), done);
      if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE)
        return cause == SSL_ERROR_ZERO_RETURN ? 0 : -1;
      if (!wait_for(cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT)) return -1;
    }
  }

  bool wait_for(short event) const {
    std::array<pollfd, 2> watched{{{socket_, event, 0}, {stop_, POLLIN, 0}}};
    for (;;) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Steady::now()).count();
      if (left <= 0) return false;
      if (::poll(watched.data(), watched.size(), static_cast<int>(left)) < 0) continue;
      // A response that is ready when the server stops is still sent.
      return watched[0].revents != 0 && (event == POLLOUT || watched[1].revents == 0);
    }
  }

  int socket_;
  int stop_;
  TlsContext::Session tls_{nullptr, &::SSL_free};
  std::array<char, 4096> buffer_{};
  std::string_view unread_;
  std::string unsent_;
  std::size_t allowance_ = 0;
  Steady::time_point deadline_;
};

void fill(httplib::Response& out, Response response) {
  out.status = response.status;
  out.body = std::move(response.body);
  out.set_header("Content-Type", response.type);
  if (response.status == 401) out.set_header("WWW-Authenticate", R"(Basic realm="tidegate")");
}

class HttpConnection final : httplib::Server {
 public:
  HttpConnection(int socket, int stop, const std::function<Response(RawRequest)>& answer,
                 const ConnectionOptions& options)
      : stream_(socket, stop, options.tls) {
    set_payload_max_length(max_body_bytes);
    set_default_headers({{"Content-Security-Policy",
                          "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                          "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Cross-Origin-Resource-Policy", "same-origin"},
                         {"Cache-Control", "no-store"}});
    const auto respond = [this, &answer, &options](const httplib::Request& in, httplib::Response& out) {
      fill(out, answer({in.method,
                        in.target,
                        in.body,
                        {in.get_header_value("Host"), in.get_header_value("Origin"),
                         in.get_header_value("Authorization"), in.has_header(command_header)}}));
      stream_.restart_clock();
      // A body that was not read must never be taken for the next request.
      keep_alive_ = (in.method == "GET" || in.method == "POST") &&
                    in.get_header_value("Content-Length") == std::to_string(in.body.size()) &&
                    in.get_header_value_count("Content-Length") == 1 && !in.has_header("Transfer-Encoding") &&
                    !options.is_crowded();
    };
    Post("[^]*", respond);
    set_pre_routing_handler([respond](const httplib::Request& in, httplib::Response& out) {
      if (in.method == "POST") return HandlerResponse::Unhandled;
      respond(in, out);
      return HandlerResponse::Handled;
    });
    set_error_handler(HandlerWithResponse([](const httplib::Request& /*in*/, httplib::Response& out) {
      if (out.body.empty()) fill(out, error_response(out.status, "the request is malformed or too large"));
      return HandlerResponse::Handled;
    }));
    set_post_routing_handler([this](const httplib::Request& /*in*/, httplib::Response& out) {
      out.headers.erase("Keep-Alive");
      if (!keep_alive_ && !out.has_header("Connection")) out.set_header("Connection", "close");
    });
  }

  void run() {
    const auto simplify = [this](httplib::Request& in) {
      // Compressing would take CPU from the gate, and a compressed body can expand without bound. Without its
      // content type, a body is never parsed as a form.
      for (const char* name : {"Accept-Encoding", "Content-Encoding", "Content-Type"}) in.headers.erase(name);
      in.ranges.clear();
      if (!in.has_header("Content-Length")) in.set_header("Content-Length", "0");
      stream_.expect_body();
    };
    while (stream_.next_request()) {
      bool closed = false;
      keep_alive_ = false;
      const bool is_answered = process_request(stream_, false, closed, simplify);
      if (!stream_.flush() || !is_answered || closed || !keep_alive_) return stream_.drain();
    }
  }

 private:
  BoundedStream stream_;
  bool keep_alive_ = false;
};

}  // namespace

void serve_connection(int socket, int stop, const std::function<Response(RawRequest)>& answer,
                      const ConnectionOptions& options) noexcept {
  try {
    HttpConnection(socket, stop, answer, options).run();
  } catch (const std::exception& error) {
    write_log(LogLevel::debug, error.what());
  }
}

}  // namespace tidegate::http
