#pragma once

#include <CLI/App.hpp>
#include <memory>
#include <string>

#include "admin/server/server.hpp"
#include "connectors/http/node_client.hpp"

namespace tidegate::cli {

/// The flags that say where to listen or to connect, and with which token. The parser writes into this
/// object, so it must outlive the command that it is added to.
struct HttpFlags {
  std::string address;
  std::string token;
  std::string token_file;
  std::string admin_token_file;
  std::string certificate, key;  ///< For --listen.
  std::string ca_file;           ///< For --connect.

  /// Each adds the token's flags too, and returns the option of the address.
  CLI::Option* add_listen(CLI::App& command);
  CLI::Option* add_connect(CLI::App& command);

  /// Makes the server for --listen. Returns null if the flag was not given.
  std::unique_ptr<http::Server> listen() const;
  http::NodeClient client() const;
  http::NodeClient client_of(http::Address node) const;
};

}  // namespace tidegate::cli
