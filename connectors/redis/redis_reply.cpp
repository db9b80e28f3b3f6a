#include "connectors/redis/redis_reply.hpp"

#include <algorithm>
#include <array>

namespace tidegate {

bool is_retriable(std::string_view error) {
  constexpr std::array<std::string_view, 11> codes{"LOADING ",
                                                   "BUSY ",
                                                   "READONLY ",
                                                   "OOM ",
                                                   "MISCONF ",
                                                   "MASTERDOWN ",
                                                   "NOSCRIPT ",
                                                   "NOREPLICAS ",
                                                   "CLUSTERDOWN ",
                                                   "TRYAGAIN ",
                                                   "ERR max number of clients"};
  return std::ranges::any_of(codes, [&](std::string_view code) {
    // Before version 7, the error of a command in a script comes inside a general one.
    return error.starts_with(code) || error.find(" -" + std::string(code)) != std::string_view::npos;
  });
}

}  // namespace tidegate
