#include "cluster/network/reach.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <array>
#include <memory>

#include "base/file_descriptor.hpp"

namespace tidegate::cluster {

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

}  // namespace tidegate::cluster
