#include "connectors/redis/feast_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <numeric>

#include "base/display_text.hpp"
#include "base/json_text.hpp"
#include "base/murmur3.hpp"
#include "base/terminal_text.hpp"
#include "connectors/redis/feast_values.hpp"

namespace tidegate {
namespace {

template <class Integer>
std::string little_endian(Integer value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Feast's numbers for the types of an entity's key.
enum class KeyType : std::uint8_t { string = 2, int32 = 3, int64 = 4 };

std::string typed(KeyType type, const std::string& bytes) {
  return little_endian(static_cast<std::uint32_t>(type)) +
         little_endian(static_cast<std::uint32_t>(bytes.size())) + bytes;
}

/// Serializes an integer key. Returns an empty string unless the text is the canonical form of such an
/// integer.
template <class Integer>
std::string typed_integer(KeyType type, const std::string& text) {
  Integer value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return std::to_string(value) == text ? typed(type, little_endian(value)) : std::string();
}

constexpr std::array<std::string_view, 3> key_types{"string", "int32", "int64"};

/// Serializes a join key's value. Returns an empty string if no value of the type has this text.
std::string typed_value(std::string_view type, const std::string& text) {
  if (type == "string") return typed(KeyType::string, text);
  return type == "int32" ? typed_integer<std::int32_t>(KeyType::int32, text)
                         : typed_integer<std::int64_t>(KeyType::int64, text);
}

std::string field_name(std::string_view view, const std::string& feature) {
  return little_endian(murmur3(std::string(view) + ":" + feature));
}

constexpr std::string_view time_field_prefix = "_ts:";

}  // namespace

FeastLayout::FeastLayout(const StorePlan& store, const FeaturePlan& feature)
    : store_(store),
      names_(feature.values.value_or(std::vector<std::string>{})),
      by_name_(store.key_texts.size()) {
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::sort(by_name_.begin(), by_name_.end(),
            [&](auto a, auto b) { return store.key_texts[a] < store.key_texts[b]; });
  key_prefix_ = little_endian(static_cast<std::uint32_t>(by_name_.size()));
  for (const std::size_t index : by_name_) key_prefix_ += typed(KeyType::string, store.key_texts[index]);
  command_ = {"HMGET", key_prefix_, std::string(time_field_prefix) + store.view};
  for (const std::string& name : names_) command_.push_back(field_name(store.view, name));
}

RedisCommand FeastLayout::read_command(std::string_view key) const {
  const std::vector<std::string> parts = split_key(key);
  RedisCommand command = command_;
  for (const std::size_t index : by_name_) {
    const std::string value = typed_value(store_.entity_types[index], parts.at(store_.key_parts[index]));
    if (value.empty()) return {};
    command[1] += value;
  }
  command[1] += store_.project;
  return command;
}

StoredValue FeastLayout::decode(const RedisReply& reply) {
  if (reply.values.size() != names_.size() + 1 || !reply.values.front()) return {};
  is_confirmed_ = true;
  const auto time = feast_time(reply.values.front().value_or(""));
  if (!time) return {.fault = "its timestamp is damaged"};
  StoredValue stored{.time = *time};
  for (std::size_t index = 0; index < names_.size(); ++index) {
    // Feast writes every feature of a view, and a null as an empty message.
    if (!reply.values[index + 1]) {
      stored.mismatch = fmt::format("the view `{}` has no feature `{}` there; check the spelling in `values`",
                                    store_.view, names_[index]);
    }
    const auto json = feast_value_json(reply.values[index + 1].value_or(""));
    if (!json)
      return {.fault = "`" + names_[index] + "` is damaged, or of a type that tidegate does not know"};
    stored.values += (index == 0 ? "{" : ",") + json_string(names_[index]) + ":" + *json;
  }
  stored.values += '}';
  return stored;
}

std::vector<std::string> FeastLayout::keys_of_any_type(std::string_view key) const {
  constexpr std::size_t most_keys = 81;
  const std::vector<std::string> parts = split_key(key);
  std::vector<std::string> keys{key_prefix_};
  for (const std::size_t index : by_name_) {
    std::vector<std::string> longer;
    for (const std::string_view type : key_types) {
      const std::string value = typed_value(type, parts.at(store_.key_parts[index]));
      for (std::size_t at = 0; !value.empty() && at < keys.size() && longer.size() < most_keys; ++at)
        longer.push_back(keys[at] + value);
    }
    keys = std::move(longer);
  }
  for (std::string& one : keys) one += store_.project;
  return keys;
}

std::string FeastLayout::setting_that_differs(std::string_view redis_key) const {
  if (!redis_key.starts_with(key_prefix_))
    return "other join keys than `entities` names, or with a serialization version other than 3";
  std::string_view rest = redis_key.substr(key_prefix_.size());
  for (const std::size_t index : by_name_) {
    std::array<std::uint32_t, 2> type_and_size{};
    if (rest.size() >= sizeof type_and_size) std::memcpy(&type_and_size, rest.data(), sizeof type_and_size);
    const std::size_t type = type_and_size[0] - static_cast<std::size_t>(KeyType::string);
    if (type >= key_types.size() || key_types[type] != store_.entity_types[index]) {
      return fmt::format("a `{}` of {}, but `entities` says {}", store_.key_texts[index],
                         type < key_types.size() ? "type " + std::string(key_types[type]) : "another type",
                         store_.entity_types[index]);
    }
    rest.remove_prefix(std::min(rest.size(), sizeof type_and_size + type_and_size[1]));
  }
  if (rest == store_.project) return {};
  return fmt::format("the project {}, but `project` says `{}`", quoted_safely(rest), store_.project);
}

void FeastLayout::inspect_hash(std::string_view redis_key, const RedisReply& fields) {
  const auto has = [&](const std::string& field) { return std::ranges::count(fields.values, field) > 0; };
  const std::string difference = setting_that_differs(redis_key);
  if (has(command_[2])) {
    is_confirmed_ |= difference.empty();
    if (!difference.empty())
      suspected_mismatch_ = fmt::format("it has the view `{}` under {}", store_.view, difference);
    return;
  }
  for (const std::optional<std::string>& field : fields.values) {
    if (!difference.empty() || !field || !field->starts_with(time_field_prefix)) continue;
    const std::string view = field->substr(time_field_prefix.size());
    if (std::ranges::all_of(names_, [&](const std::string& name) { return has(field_name(view, name)); }))
      suspected_mismatch_ = fmt::format("it has these features in the view {}, but `view` says `{}`",
                                        quoted_safely(view), store_.view);
  }
}

}  // namespace tidegate
