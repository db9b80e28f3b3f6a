#pragma once

#include <algorithm>

#include "config/load.hpp"
#include "plan/topology.hpp"

namespace tidegate::fuzz {

/// A feature of each shape. The names are those of tests/frozen/format-1, so that its blocks fit.
inline constexpr std::string_view sample_pipeline = R"toml(
[sources]
orders = { path = "orders.jsonl", time = "t", time_unit = "s" }
payments = { path = "payments.jsonl", time = "t", time_unit = "s" }
tickets = { path = "tickets.jsonl", time = "t", time_unit = "s", changelog = "upsert", primary_key = "ticket", revision = "rev" }
points = { path = "points.jsonl", time = "t", time_unit = "s", changelog = "retract" }
accounts = { path = "accounts.jsonl", format = "debezium", primary_key = "account" }
prices = { path = "prices.jsonl", time = "t", time_unit = "s", slice = "region" }

[features]
price = { source = "prices", key = "user", values = ["price"], publish = { path = "price.jsonl", changelog = "retract" } }
recent = { source = "payments", key = "user", window = "300s", aggregates = { n = "count()", sum = "sum(amount)" } }
open = { source = "tickets", key = "user", where = { open = true }, aggregates = { n = "count()" } }
balance = { source = "points", key = "user", aggregates = { sum = "sum(points)" } }
account = { source = "accounts", key = "user", values = ["plan", "note"] }

[features.ever]
source = "payments"
key = "user"
aggregates = { n = "count()", sum = "sum(amount)", min = "min(amount)", max = "max(amount)", avg = "avg(amount)", shops = "distinct(shop)" }

[triggers.review]
source = "orders"
id = "id"
key = "user"
timeout = "never"
dedup = "1h"
needs = { price = {}, recent = {}, open = {}, balance = {}, account = {}, ever = {} }

[outputs]
corrections = "corrections.jsonl"
)toml";

inline const Topology& sample_topology() {
  static const Topology topology(parse_pipeline(sample_pipeline, "sample.toml"),
                                 {.shards = 1, .durable = true, .shares_rows = false});
  return topology;
}

/// The place of a source or a feature; their count if none has the name.
template <class Part>
std::size_t index_of(const std::vector<Part>& parts, std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(parts, name, &Part::name) - parts.begin());
}

}  // namespace tidegate::fuzz
