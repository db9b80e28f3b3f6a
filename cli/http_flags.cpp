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
  command
      .add_option("--admin-token-file", flags.admin_token_file,
                  "Holds the second token, which changes need (default: $TIDEGATE_ADMIN_TOKEN)")
      ->type_name("FILE")
      ->needs(address);
  return address;
}

}  // namespace

CLI::Option* HttpFlags::add_listen(CLI::App& command) {
  CLI::Option* listen =
      add_flags(command, *this, "--listen",
                "Serve metrics, the dashboard and the console; off loopback it needs a token");
  CLI::Option* chain = command.add_option("--listen-cert", certificate, "Serve TLS with this certificate")
                           ->type_name("FILE")
                           ->needs(listen);
  chain->needs(command.add_option("--listen-key", key, "Its key")->type_name("FILE")->needs(chain));
  return listen;
}

CLI::Option* HttpFlags::add_connect(CLI::App& command) {
  CLI::Option* connect =
      add_flags(command, *this, "--connect", "A running node's --listen address, with https:// for TLS");
  command
      .add_option("--ca-file", ca_file, "The authorities that sign its certificate (default: the system's)")
      ->type_name("FILE")
      ->envname("TIDEGATE_CA_FILE");
  return connect;
}

std::unique_ptr<http::Server> HttpFlags::listen() const {
  if (address.empty()) return nullptr;
  return std::make_unique<http::Server>(
      http::parse_address(address, "--listen"),
      http::ServerSecrets{http::find_token(token, token_file), http::find_admin_token(admin_token_file),
                          certificate, key});
}

http::NodeClient HttpFlags::client() const {
  return client_of(http::parse_address(address, "--connect"));
}

http::NodeClient HttpFlags::client_of(http::Address node) const {
  return {.address = std::move(node),
          .token = http::find_token(token, token_file),
          .admin_token = http::find_admin_token(admin_token_file),
          .ca_file = ca_file};
}

}  // namespace tidegate::cli
