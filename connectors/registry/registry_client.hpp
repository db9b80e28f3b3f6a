#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "connectors/http/http_client.hpp"
#include "formats/schemas/message_schema.hpp"
#include "plan/schema_plan.hpp"

namespace tidegate::registry {

/// The registry says that it has no such schema.
class UnknownSchema : public BadSchema {
 public:
  using BadSchema::BadSchema;
};

/// Speaks Confluent's REST API. One thread uses it.
class RegistryClient {
 public:
  /// `should_abort` is as in HttpOptions.
  RegistryClient(RegistryPlan plan, std::function<bool()> should_abort);

  /// Fetches a schema with all its references, and compiles it. Throws a RetriableError if the registry is
  /// away, BadSchema if the fault is this schema's, and any other Failure if it is in the settings.
  std::shared_ptr<const MessageSchema> fetch(std::uint32_t id, bool for_debezium);
  /// The id of a subject's newest schema. Throws UnknownSchema if it has none, and else as `fetch` does.
  std::uint32_t latest_id(const std::string& subject);
  /// Makes an Avro schema a version of the subject, unless it is one, and returns its id. Throws a
  /// RetriableError if the registry is away, and a Failure if it refuses the schema.
  std::uint32_t register_avro(const std::string& subject, const std::string& schema);

 private:
  /// What a schema refers to, each after what it refers to itself.
  struct References {
    std::vector<SchemaReference> schemas;
    std::set<std::string> paths;
    std::size_t bytes = 0;
  };

  /// With a body it is a POST. Throws for an outage and for refused credentials.
  HttpResponse send(const std::string& path, std::optional<std::string> body = std::nullopt);
  Json get_schema(const std::string& path);
  void add_references(const Json& schema, References& references);

  RegistryPlan plan_;
  HttpClient http_;
};

/// Asks until the registry is there to answer, for up to five minutes. It is for work before a node starts.
std::uint32_t until_answered(const std::function<std::uint32_t()>& ask);

}  // namespace tidegate::registry
