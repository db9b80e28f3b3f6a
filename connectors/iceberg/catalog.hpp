#pragma once

#include <functional>
#include <optional>
#include <string>

#include "connectors/http/http_client.hpp"
#include "connectors/iceberg/oauth_client.hpp"
#include "connectors/iceberg/table_metadata.hpp"

namespace tidegate::iceberg {

/// The rules for the HTTP client that a Catalog and a FileIO share.
HttpOptions http_options(std::function<bool()> should_abort);

/// Loads, makes and changes one table of an Iceberg REST catalog. One thread uses it at a time. No
/// error message holds the token.
class Catalog {
 public:
  /// `address` and `http` must outlive the catalog.
  Catalog(const TableAddress& address, HttpClient& http)
      : address_(address), http_(http), token_(address.token) {
    if (address.oauth) oauth_.emplace(*address.oauth, http);
  }

  /// The result is valid until the next load. Throws a Failure that names the catalog.
  const TableMetadata& load();
  /// The same, but null if there is no such table.
  const TableMetadata* find();
  /// Makes the table, and its namespace if need be. One that somebody else has just made will do.
  void create(const Schema& schema, const PartitionField& partition);
  /// Sends requirements and updates as the REST protocol has them. Returns an empty text on success.
  /// Otherwise it returns a retriable error, after which the table must be loaded again: a conflict, or an
  /// error that leaves the outcome unknown. Throws a Failure if the catalog refuses.
  std::string commit(std::string_view action, const Json& requirements, const Json& updates);

  /// Sets properties, provided that the table still has the same UUID and, with `require_same_snapshot`, no
  /// newer snapshot. It returns and throws as `commit` does.
  std::string set_properties(const TableMetadata& table, const Properties& updates,
                             bool require_same_snapshot);

 private:
  const std::string& table_url();
  const TableMetadata& take_table(const HttpResponse& response);
  HttpResponse send(const std::string& url, std::optional<std::string> body = {},
                    const std::string& etag = {});
  std::string describe(std::string_view action, const HttpResponse& response) const;

  const TableAddress& address_;
  HttpClient& http_;
  std::optional<OAuthClient> oauth_;
  std::string token_;  ///< That of the last request.
  ClientConfig config_;
  std::string root_url_;
  std::string table_url_;
  TableMetadata table_;
  std::string etag_;  ///< The ETag of `table_`, if the catalog gave one.
};

}  // namespace tidegate::iceberg
