#pragma once

#include <string>

#include "connectors/iceberg/http.hpp"
#include "connectors/iceberg/table_metadata.hpp"

namespace tidegate::iceberg {

/// One table of a REST catalog. One thread uses it at a time. No message holds the token.
class Catalog {
 public:
  /// The references must outlive it.
  Catalog(const TableAddress& address, HttpClient& http)
      : address_(address), http_(http), token_(address.token) {}

  /// The result lasts until the next load. Throws a Failure that names the catalog.
  const TableMetadata& load();

  /// Sets properties if it is still the same table and, with `guards_snapshot`, has no newer snapshot.
  /// Returns an empty text if they are set, and else a fault after which the table must be read again: a
  /// conflict, or one that leaves the result unknown. Throws a Failure if the catalog refuses.
  std::string set_properties(const TableMetadata& table, const Properties& updates,
                             bool require_same_snapshot);

 private:
  const std::string& table_url();
  HttpResponse send(const std::string& url, std::string body = {}, const std::string& etag = {});
  std::string describe(std::string_view action, const HttpResponse& response) const;

  const TableAddress& address_;
  HttpClient& http_;
  std::string token_;
  ClientConfig config_;
  std::string table_url_;
  TableMetadata table_;
  std::string etag_;  ///< Of `table_`, if the catalog gave one.
};

}  // namespace tidegate::iceberg
