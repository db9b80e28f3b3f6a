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

 private:
  /// What a schema refers to, each after what it refers to itself.
  struct References {
    std::vector<SchemaReference> schemas;
    std::set<std::string> paths;
    std::size_t bytes = 0;
  };

  Json get_schema(const std::string& path);
  void add_references(const Json& schema, References& references);

  RegistryPlan plan_;
  HttpClient http_;
};

}  // namespace tidegate::registry
