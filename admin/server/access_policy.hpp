#pragma once

#include <string>

namespace tidegate::http {

/// What a request's headers say of who sent it.
struct Caller {
  std::string host;
  std::string origin;
  std::string authorization;
  bool has_command_header = false;
};

/// Decides who may read from a node and who may change it. Both functions throw an HttpError to refuse.
struct AccessPolicy {
  std::string token;        ///< May be empty on loopback.
  std::string host;         ///< The host given to `--listen`.
  std::string admin_token;  ///< Changes need it, unless there is neither token. It also serves for reading.

  void check_read(const Caller& caller) const;
  void check_change(const Caller& caller) const;
};

}  // namespace tidegate::http
