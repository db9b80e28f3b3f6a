#include "cli/http_flags.hpp"

namespace tidegate::cli {
namespace {

CLI::Option* add_flags(CLI::App& command, HttpFlags& flags, const std::string& name,
                       const std::string& purpose) {
  CLI::Option* address = command.add_option(name, flags.address, purpose)->type_name("HOST:PORT");
  CLI::Option* file =
      command.add_option("--token-file", flags.token_file, "Holds the token (default: $TIDEGATE_TOKEN)");
  file->type_name("FILE")->needs(address);
  command.add_option("--token", flags.token, "The token itself, which `ps` shows to other users")
      ->needs(address)
      ->excludes(file);
  return address;
}

}  // namespace

CLI::Option* HttpFlags::add_listen(CLI::App& command) {
  return add_flags(command, *this, "--listen",
                   "Serve metrics, the dashboard and the console; off loopback it needs a token");
}

CLI::Option* HttpFlags::add_connect(CLI::App& command) {
  return add_flags(command, *this, "--connect", "A running node's --listen address");
}

std::unique_ptr<http::Server> HttpFlags::listen() const {
  if (address.empty()) return nullptr;
  return std::make_unique<http::Server>(http::parse_address(address, "--listen"),
                                        http::find_token(token, token_file));
}

http::NodeClient HttpFlags::client() const {
  return {http::parse_address(address, "--connect"), http::find_token(token, token_file)};
}

}  // namespace tidegate::cli
