#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/did_you_mean.hpp"
#include "config/read_redis_access.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"
#include "plan/redis_access.hpp"

namespace tidegate {
namespace {

/// Reads the template of the Redis key. `{{` and `}}` stand for one brace each.
void read_template(const TableReader& table, const std::vector<std::string>& fields,
                   const std::string& feature, StorePlan& store) {
  std::string text = table.text("key");
  if (text.empty()) {
    for (const char byte : feature) text.append(byte == '{' || byte == '}' ? 2 : 1, byte);
    for (const std::string& field : fields) text += ":{" + field + "}";
  }
  store.key_texts = {""};
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool doubled =
        (text[at] == '{' || text[at] == '}') && at + 1 < text.size() && text[at + 1] == text[at];
    if (text[at] != '{' || doubled) {
      store.key_texts.back() += text[at];
      at += doubled ? 1 : 0;
      continue;
    }
    const std::size_t end = text.find('}', at);
    if (end == std::string::npos)
      return table.add_error("key", "`key` has a `{` that is not closed", "write `{{` for a brace");
    const std::string name = text.substr(at + 1, end - at - 1);
    const auto field = std::find(fields.begin(), fields.end(), name);
    if (field == fields.end()) {
      return table.add_error("key", fmt::format("`{}` is not a part of the feature's key", name),
                             did_you_mean(name, {fields.begin(), fields.end()}));
    }
    store.key_parts.push_back(static_cast<std::size_t>(field - fields.begin()));
    store.key_texts.emplace_back();
    at = end;
  }
}

void read_feast(const TableReader& table, const FeaturePlan& feature, std::size_t first_part,
                StorePlan& store) {
  table.require("project", "name the Feast project");
  table.require("view", "name the feature view");
  table.require("entities", R"(give each join key and its type, as in entities = { seller_id = "int64" })");
  store.project = table.text("project");
  store.view = table.text("view");
  const std::vector<std::string_view> types{"string", "int32", "int64"};
  for (const Setting& entity : table.entries("entities", R"(entities = { seller_id = "int64" })")) {
    const std::string type = table.text_of(entity);
    if (std::find(types.begin(), types.end(), type) == types.end()) {
      table.errors().add(entity.location, fmt::format("unknown type `{}` for a join key", type),
                         did_you_mean(type, types));
    }
    // An entity is matched to a key field by name if the feature's key has it, and otherwise by the order
    // written.
    const auto named = std::find(feature.key.begin(), feature.key.end(), entity.name);
    store.key_parts.push_back(first_part + (named == feature.key.end()
                                                ? store.key_parts.size()
                                                : static_cast<std::size_t>(named - feature.key.begin())));
    store.key_texts.push_back(entity.name);
    store.entity_types.push_back(type);
  }
  if (table.has("entities") && store.key_parts.size() != feature.key.size()) {
    table.add_error("entities",
                    fmt::format("`entities` has {} join keys, but the feature's key has {}",
                                store.key_parts.size(), feature.key.size()),
                    "give one for each");
  }
  if (!feature.values)
    table.add_error("format", "Feast stores no names of features, so they cannot all be read",
                    "list them in the feature's `values`");
}

}  // namespace

StorePlan read_store(const TableReader& owner, const FeaturePlan& feature, const std::string& slice,
                     StoreUse use, const PipelineFolder& folder) {
  const Setting* setting = owner.find("store");
  const Setting* format = setting == nullptr ? nullptr : setting->find("format");
  const bool is_feast = use == StoreUse::read && format != nullptr && format->text == "feast";
  std::vector<std::string_view> known{"redis",    "user", "password",    "format",     "cluster",
                                      "sentinel", "ca",   "client_cert", "client_key", "server_name"};
  if (use == StoreUse::write) known.emplace_back("replicas");
  if (is_feast) {
    known.insert(known.end(), {"project", "view", "entities", "precision"});
  } else {
    known.emplace_back("key");
    if (use == StoreUse::read) known.insert(known.end(), {"time", "precision"});
  }
  const TableReader table(setting, fmt::format("the store of feature `{}`", feature.name), known,
                          owner.errors());

  StorePlan store;
  read_redis_access(table, folder, store);
  std::vector<std::string_view> formats{"hash", "json"};
  if (use == StoreUse::read) formats.emplace_back("feast");
  store.layout = table.choice<StoreLayout>("format", formats).value_or(StoreLayout::hash);
  if (table.has("time")) store.time = table.text("time");
  // Feast is written in Python, whose times have microsecond precision.
  store.precision = table.duration("precision", DurationRange::positive)
                        .value_or(is_feast ? Duration{1000} : store.precision);
  if (is_feast) {
    read_feast(table, feature, slice.empty() ? 0 : 1, store);
    return store;
  }
  std::vector<std::string> fields = feature.key;
  if (!slice.empty()) fields.insert(fields.begin(), slice);
  read_template(table, fields, feature.name, store);
  for (std::size_t part = 0; part < fields.size() && table.errors().empty(); ++part) {
    // A reader may well find all slices under one key, but a writer would mix them.
    const bool may_lack = part == 0 && !slice.empty() && use == StoreUse::read;
    if (may_lack || std::find(store.key_parts.begin(), store.key_parts.end(), part) != store.key_parts.end())
      continue;
    table.add_error(
        "key",
        fmt::format("`key` leaves out `{}`, so different entities would share one value", fields[part]),
        fmt::format("add {{{}}}", fields[part]));
  }
  return store;
}

void refuse_shared_keys(const TableReader& table, const FeaturePlan& feature,
                        const std::vector<FeaturePlan>& others) {
  if (!feature.publish || !feature.publish->store || !table.errors().empty()) return;
  const auto keys_of = [](const StorePlan& store) {
    return std::tie(store.host, store.port, access_of(store).sentinel_master, store.database,
                    store.key_texts);
  };
  for (const FeaturePlan& other : others) {
    if (!other.publish || !other.publish->store ||
        keys_of(*other.publish->store) != keys_of(*feature.publish->store))
      continue;
    return table.add_error(
        "publish",
        fmt::format("`{}` is published under the same Redis keys, and each write replaces a whole "
                    "key",
                    other.name),
        "start each feature's `key` with a text of its own");
  }
}

}  // namespace tidegate
