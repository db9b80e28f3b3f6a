#include "config/read_redis_access.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "base/parse_exactly.hpp"
#include "base/percent_escapes.hpp"
#include "plan/redis_access.hpp"

namespace tidegate {
namespace {

constexpr std::string_view address_example = R"(write redis = "redis://HOST:6379/0")";

struct RedisUrl {
  RedisAddress address;
  bool uses_tls = false;
  std::string user;
  std::string password;
  std::int64_t database = 0;
};

std::optional<RedisUrl> parse_redis_url(std::string_view rest, std::uint16_t usual_port) {
  RedisUrl url{.address = {.port = usual_port}, .uses_tls = rest.starts_with("rediss://")};
  if (url.uses_tls || rest.starts_with("redis://")) rest.remove_prefix(rest.find("//") + 2);
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos) {
    const std::size_t colon = std::min(rest.find(':'), at);
    url.user = without_percent_escapes(rest.substr(0, colon));
    if (colon < at) url.password = without_percent_escapes(rest.substr(colon + 1, at - colon - 1));
    rest.remove_prefix(at + 1);
  }
  if (const std::size_t slash = rest.find('/'); slash != std::string_view::npos) {
    if (slash + 1 < rest.size()) {
      const auto database = parse_exactly<std::int64_t>(rest.substr(slash + 1));
      if (!database) return std::nullopt;
      url.database = *database;
    }
    rest = rest.substr(0, slash);
  }
  if (const std::size_t colon = rest.rfind(':'); colon != std::string_view::npos && !rest.ends_with(']')) {
    const auto port = parse_exactly<std::uint16_t>(rest.substr(colon + 1));
    if (!port) return std::nullopt;
    url.address.port = *port;
    rest = rest.substr(0, colon);
  }
  url.address.host = rest.starts_with('[') && rest.ends_with(']') ? rest.substr(1, rest.size() - 2) : rest;
  if (url.address.host.empty() || rest.find(',') != std::string_view::npos) return std::nullopt;
  return url;
}

void read_redis_addresses(const TableReader& table, StorePlan& store, RedisAccess& access) {
  table.require("redis", address_example);
  const Setting* setting = table.find("redis");
  if (setting == nullptr) return;
  const std::uint16_t usual_port = table.has("sentinel") ? 26379 : 6379;
  const auto items = setting->one_or_many();
  if (items.empty()) return table.add_error("redis", "`redis` is empty", address_example);
  for (const Setting* item : items) {
    const std::string written = table.text_of(*item);
    if (written.empty()) return;
    const std::optional<RedisUrl> url = parse_redis_url(written, usual_port);
    if (!url)
      return table.errors().add(item->location, "`redis` is not the address of a Redis server",
                                address_example);
    if (item == items.front()) {
      store.host = url->address.host;
      store.port = url->address.port;
      store.user = url->user;
      store.password = url->password;
      store.database = url->database;
      access.uses_tls = url->uses_tls;
      continue;
    }
    if (url->uses_tls != access.uses_tls || (!url->user.empty() && url->user != store.user) ||
        (!url->password.empty() && url->password != store.password) ||
        (url->database != 0 && url->database != store.database)) {
      return table.errors().add(
          item->location, "this address differs from the first in its scheme, user, password or database",
          "let only the hosts and ports differ");
    }
    access.more_addresses.push_back(url->address);
  }
}

void read_redis_topology(const TableReader& table, const StorePlan& store, RedisAccess& access) {
  access.is_cluster = table.flag("cluster").value_or(false);
  access.replicas = table.positive_integer("replicas").value_or(0);
  if (access.is_cluster && store.database != 0)
    table.add_error("redis", "a Redis Cluster has only database 0", "remove the database from the address");
  if (!table.has("sentinel")) {
    if (!access.is_cluster && !access.more_addresses.empty()) {
      table.add_error("redis", "several addresses are only for Sentinels or for a Redis Cluster",
                      R"(add sentinel = { master = "NAME" }, or cluster = true)");
    }
    return;
  }
  if (access.is_cluster)
    table.add_error("sentinel", "a Redis Cluster has no Sentinels", "keep one of the two");
  const TableReader sentinel(table.find("sentinel"), fmt::format("`sentinel` of {}", table.title()),
                             {"master", "user", "password"}, table.errors());
  sentinel.require("master", "give the name under which the Sentinels monitor it");
  access.sentinel_master = sentinel.text("master");
  access.sentinel_user = sentinel.text("user");
  access.sentinel_password = sentinel.text("password");
}

void read_redis_tls(const TableReader& table, const PipelineFolder& folder, RedisAccess& access) {
  const auto path = [&](std::string_view name) {
    const std::string written = table.text(name);
    return written.empty() ? written : folder.output(written);
  };
  access.ca = path("ca");
  access.client_cert = path("client_cert");
  access.client_key = path("client_key");
  access.server_name = table.text("server_name");
  if (table.has("client_cert")) table.require("client_key", "it goes with `client_cert`");
  if (table.has("client_key")) table.require("client_cert", "it goes with `client_key`");
  for (const std::string_view name : {"ca", "client_cert", "server_name"}) {
    if (table.has(name) && !access.uses_tls)
      table.add_error(name, fmt::format("`{}` is only for TLS", name), "start the address with rediss://");
  }
}

}  // namespace

void read_redis_access(const TableReader& table, const PipelineFolder& folder, StorePlan& store) {
  RedisAccess access;
  read_redis_addresses(table, store, access);
  if (table.has("user")) store.user = table.text("user");
  if (table.has("password")) store.password = table.text("password");
  read_redis_topology(table, store, access);
  read_redis_tls(table, folder, access);
  if (access.uses_tls || access.is_cluster || access.replicas > 0 || !access.sentinel_master.empty())
    store.access = std::make_shared<const RedisAccess>(std::move(access));
}

}  // namespace tidegate
