#include "connectors/registry/registry_client.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "base/log.hpp"
#include "base/retry.hpp"
#include "base/terminal_text.hpp"
#include "formats/avro/avro_schema.hpp"
#include "formats/protobuf/protobuf_schema.hpp"
#include "formats/schemas/json_schema.hpp"

namespace tidegate::registry {
namespace {

HttpOptions http_options(const RegistryPlan& plan, std::function<bool()> should_abort) {
  HttpOptions options{.proxy = HttpOptions::Proxy::from_environment,
                      .reuse = HttpOptions::Reuse::for_gets,
                      .connect_timeout = std::chrono::seconds{5},
                      .request_timeout = std::chrono::seconds{30},
                      .max_body_bytes = 8 * MessageSchema::max_bytes,
                      .user_agent = "tidegate",
                      .should_abort = std::move(should_abort)};
  options.ca_file = plan.ca;
  return options;
}

}  // namespace

RegistryClient::RegistryClient(RegistryPlan plan, std::function<bool()> should_abort)
    : plan_(std::move(plan)), http_(http_options(plan_, std::move(should_abort))) {}

HttpResponse RegistryClient::send(const std::string& path, std::optional<std::string> body) {
  HttpRequest request{.url = plan_.url + path,
                      .headers = {"Accept: application/vnd.schemaregistry.v1+json, application/json"}};
  if (!plan_.token.empty()) request.headers.push_back("Authorization: Bearer " + plan_.token);
  if (!plan_.user.empty())
    request.headers.push_back("Authorization: Basic " +
                              absl::Base64Escape(plan_.user + ':' + plan_.password));
  if (body) request.headers.emplace_back("Content-Type: application/vnd.schemaregistry.v1+json");
  request.body = std::move(body);
  HttpResponse response = http_.send(request);
  if (response.is_too_long) throw BadSchema("it is larger than 1 MiB");
  if (response.status == 0) throw RetriableError(response.error);
  if (response.status >= 500 || response.status == 408 || response.status == 429)
    throw RetriableError(fmt::format("HTTP status {}", response.status));
  if (response.status == 401 || response.status == 403) {
    throw Failure(fmt::format(
        "the registry at {} refuses access (HTTP status {}); check `user` and `password`, or `token`",
        plan_.url, response.status));
  }
  return response;
}

std::uint32_t RegistryClient::latest_id(const std::string& subject) {
  const Json found = get_schema(fmt::format("/subjects/{}/versions/latest", url_encode(subject)));
  return static_cast<std::uint32_t>(found["id"].integer().value_or(0));
}

std::uint32_t RegistryClient::register_avro(const std::string& subject, const std::string& schema) {
  const auto post = [&] {
    return send(fmt::format("/subjects/{}/versions", url_encode(subject)),
                Json::object({{"schema", schema}}).dump());
  };
  constexpr int incompatible = 409;
  HttpResponse response = post();
  // Apicurio also answers so to the second of two nodes that make a subject at once.
  if (response.status == incompatible) response = post();
  const Json answer = Json::parse(response.body).value_or(Json());
  if (const auto id = answer["id"].integer(); id && response.status == 200)
    return static_cast<std::uint32_t>(*id);
  throw Failure(fmt::format("the registry at {} refuses the schema for `{}` (HTTP status {}): {:.500}. {}",
                            plan_.url, subject, response.status, printable(answer["message"].string()),
                            response.status == incompatible
                                ? "A column has changed its type: set it in `types`, or write to a new topic."
                                : "Check `url`, and that the subject can be written to."));
}

Json RegistryClient::get_schema(const std::string& path) {
  const HttpResponse response = send(path);
  Json answer = Json::parse(response.body).value_or(Json());
  if (response.status == 200 && answer["schema"].is_string()) return answer;
  // A wrong `url` gives 404 too, and must not cost a record. Only the API's own codes speak of a schema.
  const std::int64_t code = answer["error_code"].integer().value_or(0);
  if (response.status == 404 && code >= 40401 && code <= 40403)
    throw UnknownSchema(fmt::format("the registry has nothing at {:.300}", path));
  throw Failure(
      fmt::format("{}{:.300} does not answer as a schema registry does (HTTP status {}); check `url`",
                  plan_.url, path, response.status));
}

void RegistryClient::add_references(const Json& schema, References& references) {
  constexpr std::size_t max_references = 256;
  for (const Json& reference : schema["references"].items()) {
    // Old messages may need a version that has been deleted since.
    const std::string path =
        fmt::format("/subjects/{}/versions/{}?deleted=true", url_encode(reference["subject"].string()),
                    reference["version"].integer().value_or(-1));
    const std::string name = reference["name"].string();
    if (!references.paths.insert(path + name).second) continue;
    if (references.paths.size() > max_references) throw BadSchema("it has more than 256 references");
    const Json found = get_schema(path);
    std::string text = found["schema"].string();
    references.bytes += text.size();
    if (references.bytes > MessageSchema::max_bytes) throw BadSchema("it is larger than 1 MiB");
    add_references(found, references);
    references.schemas.push_back({name, std::move(text)});
  }
}

std::shared_ptr<const MessageSchema> RegistryClient::fetch(std::uint32_t id, bool for_debezium) {
  // Ids are positive 32-bit integers, and a registry answers any other with a plain 404.
  if (id == 0 || id >> 31U != 0) throw BadSchema("no schema can have that id");
  const Json schema = get_schema(fmt::format("/schemas/ids/{}", id));
  const std::string text = schema["schema"].string();
  const std::string type = schema["schemaType"].string();
  if (type == "JSON") return compile_json_schema(text, for_debezium);
  References references;
  add_references(schema, references);
  if (type.empty() || type == "AVRO")
    return std::make_shared<const avro::Schema>(text, references.schemas, for_debezium);
  if (type != "PROTOBUF") throw BadSchema(fmt::format("its type is `{:.40}`", type));
  return protobuf::compile_indexed(text, [&](const std::string& name) -> std::optional<std::string> {
    const auto found = std::ranges::find(references.schemas, name, &SchemaReference::name);
    return found == references.schemas.end() ? std::nullopt : std::optional(found->text);
  });
}

std::uint32_t until_answered(const std::function<std::uint32_t()>& ask) {
  std::uint32_t answer = 0;
  std::string outage;
  const auto attempt = [&] {
    try {
      answer = ask();
      return true;
    } catch (const RetriableError& error) {
      if (std::exchange(outage, error.what()).empty())
        log_warning("waiting for the schema registry: {}", outage);
      return false;
    }
  };
  if (!retry(Deadline(std::chrono::minutes{5}), {std::chrono::milliseconds{100}, std::chrono::seconds{2}},
             attempt))
    throw Failure("the schema registry is away: " + outage);
  return answer;
}

}  // namespace tidegate::registry
