#include "connectors/iceberg/catalog.hpp"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "base/json_text.hpp"

namespace tidegate::iceberg {
namespace {

constexpr int ok = 200;
constexpr int not_modified = 304;
constexpr int unauthorized = 401;
constexpr int not_found = 404;
constexpr int conflict = 409;
constexpr int authentication_timeout = 419;
constexpr int too_many_requests = 429;
constexpr int first_server_error = 500;

/// The response's body, or null unless that is valid JSON.
Json json_body_of(const HttpResponse& response) {
  return Json::parse(response.body).value_or(Json());
}

}  // namespace

HttpOptions http_options(std::function<bool()> should_abort) {
  // Metadata and manifests can be large, so only a stalled request times out, not a long one.
  return {.proxy = HttpOptions::Proxy::from_environment,
          .reuse = HttpOptions::Reuse::for_gets,
          .connect_timeout = std::chrono::seconds{10},
          .stall_timeout = std::chrono::seconds{30},
          .max_body_bytes = std::size_t{1} << 30U,
          .user_agent = "tidegate",
          .should_abort = std::move(should_abort)};
}

HttpResponse Catalog::send(const std::string& url, std::optional<std::string> body, const std::string& etag) {
  HttpRequest request{url, {"Accept: application/json"}, std::move(body)};
  if (request.body) request.headers.emplace_back("Content-Type: application/json");
  if (!etag.empty()) request.headers.push_back("If-None-Match: " + etag);
  const auto send_with_token = [&] {
    if (oauth_) token_ = oauth_->token();
    HttpRequest authorized = request;
    if (!token_.empty()) authorized.headers.push_back("Authorization: Bearer " + token_);
    return http_.send(authorized);
  };
  HttpResponse response = send_with_token();
  if (!oauth_ || (response.status != unauthorized && response.status != authentication_timeout))
    return response;
  // A token can be revoked before its time. The catalog has not acted on the request, so even a commit may be
  // sent again.
  oauth_->discard_token();
  return send_with_token();
}

std::string Catalog::describe(std::string_view action, const HttpResponse& response) const {
  const std::string start = fmt::format("cannot {} {} at {}", action, address_.name, address_.catalog);
  if (response.status == 0) return fmt::format("{}: {}", start, response.error);
  std::string message = json_body_of(response)["error"]["message"].string();
  if (!token_.empty()) message = absl::StrReplaceAll(message, {{token_, "(hidden)"}});
  constexpr std::size_t longest = 300;
  return fmt::format("{}: HTTP {}{}{}", start, response.status, message.empty() ? "" : " ",
                     message.empty() ? "" : json_string(message.substr(0, longest)));
}

const std::string& Catalog::table_url() {
  if (!table_url_.empty()) return table_url_;
  const HttpResponse response =
      send(without_end_slash(address_.catalog) + "/v1/config" +
           (address_.warehouse.empty() ? "" : "?warehouse=" + url_encode(address_.warehouse)));
  if (response.status != ok) throw Failure(describe("read the catalog's configuration for", response));
  const Json config = json_body_of(response);
  if (!config.is_object()) throw Failure(fmt::format("{} is not an Iceberg REST catalog", address_.catalog));

  // The catalog's overrides take precedence over the pipeline's settings, and those over its defaults.
  config_ = {properties_of(config["defaults"]), properties_of(config["overrides"])};
  Properties settings = config_.overrides;
  settings.emplace("uri", address_.catalog);
  if (!address_.prefix.empty()) settings.emplace("prefix", address_.prefix);
  if (!address_.token.empty()) settings.emplace("token", address_.token);
  settings.insert(config_.defaults.begin(), config_.defaults.end());
  const auto check = [&](std::string_view name, std::string_view fault) {
    if (!fault.empty())
      throw ConfigError(fmt::format("the `{}` that {} gives {}", name, address_.catalog, fault));
  };
  check("uri", check_url(settings["uri"]));
  if (address_.catalog.starts_with("https:") && !settings["uri"].starts_with("https:"))
    check("uri", "is not encrypted; name it as the catalog if that is meant");
  check("token", check_header_value(settings["token"]));
  token_ = settings["token"];
  const std::string root = without_end_slash(settings["uri"]) + "/v1";
  settings.emplace("namespace-separator", "%1F");
  // The prefix and the separator are percent-encoded already, so their `%` is kept.
  constexpr std::string_view in_path = "%/:@!$&'()*+,;=";
  const std::string prefix = without_end_slash(url_encode(settings["prefix"], in_path));
  const std::size_t dot = address_.name.rfind('.');
  const std::string levels = absl::StrReplaceAll(url_encode(address_.name.substr(0, dot)),
                                                 {{".", url_encode(settings["namespace-separator"], "%")}});
  root_url_ = fmt::format("{}{}{}", root, prefix.empty() ? "" : "/", prefix);
  table_url_ =
      fmt::format("{}/namespaces/{}/tables/{}", root_url_, levels, url_encode(address_.name.substr(dot + 1)));
  return table_url_;
}

const TableMetadata& Catalog::load() {
  return take_table(send(table_url(), {}, etag_));
}

const TableMetadata* Catalog::find() {
  const HttpResponse response = send(table_url(), {}, etag_);
  return response.status == not_found ? nullptr : &take_table(response);
}

void Catalog::create(const Schema& schema, const PartitionField& partition) {
  std::vector<std::string> levels = absl::StrSplit(address_.name, '.');
  const Json field = Json::object({{"source-id", partition.source_id},
                                   {"field-id", partition.id},
                                   {"name", partition.name},
                                   {"transform", partition.transform}});
  const Json table = Json::object(
      {{"name", levels.back()},
       {"schema", Json(schema.json).add("schema-id", 0)},
       {"partition-spec", Json::object({{"spec-id", 0}, {"fields", Json::array().push_back(field)}})},
       {"stage-create", false},
       {"properties", Json::object({{"format-version", "2"}})}});
  const std::string tables = table_url().substr(0, table_url().rfind('/'));
  // The namespace comes first, since a failed attempt at the table can leave SeaweedFS unable to make it.
  if (send(tables.substr(0, tables.rfind('/'))).status == not_found) {
    Json path = Json::array();
    levels.pop_back();
    for (const std::string& level : levels)
      send(root_url_ + "/namespaces",
           Json::object({{"namespace", path.push_back(level)}, {"properties", Json::object()}}).dump());
  }
  const HttpResponse response = send(tables, table.dump());
  if (response.status != ok && response.status != conflict) throw Failure(describe("make", response));
}

const TableMetadata& Catalog::take_table(const HttpResponse& response) {
  if (response.status == not_modified && !etag_.empty()) return table_;
  if (response.status != ok) throw Failure(describe("load", response));
  table_ = TableMetadata::read(json_body_of(response));
  etag_ = check_header_value(response.etag).empty() ? response.etag : "";
  // The catalog's settings for this table take precedence over those for all tables.
  ClientConfig config = config_;
  for (const auto& [name, value] : table_.config.defaults)
    (config.overrides.contains(name) ? config.overrides : config.defaults)[name] = value;
  table_.config = std::move(config);
  return table_;
}

std::string Catalog::set_properties(const TableMetadata& table, const Properties& updates,
                                    bool require_same_snapshot) {
  Json requirements = Json::array();
  if (!table.uuid.empty())
    requirements.push_back(Json::object({{"type", "assert-table-uuid"}, {"uuid", table.uuid}}));
  if (require_same_snapshot && table.current_id) {
    requirements.push_back(Json::object(
        {{"type", "assert-ref-snapshot-id"}, {"ref", "main"}, {"snapshot-id", *table.current_id}}));
  }
  const Json update = Json::object({{"action", "set-properties"}, {"updates", Json::object_of(updates)}});
  return commit("set the watermark of", requirements, Json::array().push_back(update));
}

std::string Catalog::commit(std::string_view action, const Json& requirements, const Json& updates) {
  const HttpResponse response =
      send(table_url(), Json::object({{"requirements", requirements}, {"updates", updates}}).dump());
  if (response.status == ok) return {};
  std::string fault = describe(action, response);
  const bool is_retriable = response.status == 0 || response.status == conflict ||
                            response.status == too_many_requests || response.status >= first_server_error;
  if (!is_retriable) throw Failure(fault);
  return fault;
}

}  // namespace tidegate::iceberg
