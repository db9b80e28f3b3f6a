#include "admin/server/listener.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

#include "base/failure.hpp"
#include "connectors/http/token.hpp"

namespace tidegate::http {
namespace {

constexpr int on = 1;

Address numeric_address(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

FileDescriptor listen_on(const Address& address, bool loopback_only) {
  const auto fail = [&](std::string_view cause) {
    return Failure(fmt::format("cannot listen on {}: {}", address.text(), cause));
  };
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found))
    throw fail(::gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  // Prefer IPv4: not every client of `localhost` tries both families, but all try this one.
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = found;

  if (loopback_only && !is_loopback(numeric_address(chosen->ai_addr, chosen->ai_addrlen).host)) {
    throw UsageError(
        fmt::format("--listen {}: an address off loopback needs a token; {}", address.text(), token_advice));
  }
  FileDescriptor socket(::socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(socket.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    throw fail(errno == EADDRINUSE ? "the address is already in use; port 0 picks a free one"
                                   : std::strerror(errno));
  }
  return socket;
}

}  // namespace

Listener::Listener(Address address, bool loopback_only, Serve serve)
    : address_(std::move(address)),
      serve_(std::move(serve)),
      socket_(listen_on(address_, loopback_only)),
      stop_(::eventfd(0, EFD_CLOEXEC)) {
  if (!stop_) throw Failure("cannot listen: too many open files");
  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  ::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  address_.port = numeric_address(reinterpret_cast<sockaddr*>(&bound), size).port;
}

void Listener::start() {
  acceptor_ = std::jthread([this] { accept_until_stopped(); });
}

Listener::~Listener() {
  ::eventfd_write(stop_.get(), 1);
}

void Listener::accept_until_stopped() {
  constexpr int pause_ms = 100;
  std::array<pollfd, 2> watched{{{stop_.get(), POLLIN, 0}, {socket_.get(), POLLIN, 0}}};
  while (watched[0].revents == 0) {
    FileDescriptor socket(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    // When the process is out of file descriptors, the listening socket stays readable and would keep this
    // thread spinning.
    const bool starved = !socket && errno != EAGAIN;
    if (socket) admit(std::move(socket));
    ::poll(watched.data(), starved ? 1 : 2, starved ? pause_ms : -1);
  }
}

void Listener::admit(FileDescriptor socket) {
  connections_.remove_if([](const Connection& connection) { return connection.done.load(); });
  if (connections_.size() >= max_connections) {
    constexpr std::string_view busy =
        "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
    ::send(socket.get(), busy.data(), busy.size(), MSG_NOSIGNAL);
    return;
  }
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  Connection& connection = connections_.emplace_back();
  try {
    connection.thread = std::jthread([this, &connection, socket = std::move(socket)] {
      ++open_;
      serve_(socket.get(), stop_.get());
      --open_;
      connection.done = true;
    });
  } catch (const std::system_error&) {
    connections_.pop_back();
  }
}

}  // namespace tidegate::http
