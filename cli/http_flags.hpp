#pragma once

#include <CLI/App.hpp>
#include <memory>
#include <string>

#include "admin/server/server.hpp"
#include "connectors/http/node_client.hpp"

namespace tidegate::cli {

/// Where to listen or to connect, and with which token. It must outlive the command that it is added to.
struct HttpFlags {
  std::string address;
  std::string token;
  std::string token_file;

  /// Each returns the address's option.
  CLI::Option* add_listen(CLI::App& command);
  CLI::Option* add_connect(CLI::App& command);

  /// Null without --listen.
  std::unique_ptr<http::Server> listen() const;
  http::NodeClient client() const;
};

}  // namespace tidegate::cli
