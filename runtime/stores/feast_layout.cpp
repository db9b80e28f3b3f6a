#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <numeric>

#include "messages/json_text.hpp"
#include "messages/wording.hpp"
#include "runtime/stores/feast_values.hpp"
#include "runtime/stores/store_layout.hpp"

namespace tidegate {
namespace {

template <class Integer>
std::string little_endian(Integer value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// MurmurHash3's 32-bit form with seed 0, by which Feast names a feature's field.
std::uint32_t murmur3(std::string_view text) {
  const auto scramble = [](std::string_view block) {
    std::uint32_t word = 0;
    std::memcpy(&word, block.data(), block.size());
    return std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
  };
  std::uint32_t hash = 0;
  std::string_view rest = text;
  for (; rest.size() >= 4; rest.remove_prefix(4))
    hash = std::rotl(hash ^ scramble(rest.substr(0, 4)), 13) * 5 + 0xe6546b64U;
  hash ^= scramble(rest) ^ static_cast<std::uint32_t>(text.size());
  hash = (hash ^ (hash >> 16U)) * 0x85ebca6bU;
  hash = (hash ^ (hash >> 13U)) * 0xc2b2ae35U;
  return hash ^ (hash >> 16U);
}

/// Feast's numbers for the types of an entity's key.
enum class KeyType : std::uint8_t { string = 2, int32 = 3, int64 = 4 };

std::string typed(KeyType type, const std::string& bytes) {
  return little_endian(static_cast<std::uint32_t>(type)) +
         little_endian(static_cast<std::uint32_t>(bytes.size())) + bytes;
}

/// Empty unless the text is such a number, written the usual way.
template <class Integer>
std::string typed_integer(KeyType type, const std::string& text) {
  Integer value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return std::to_string(value) == text ? typed(type, little_endian(value)) : std::string();
}

/// One hash for each entity, under version 3 of Feast's entity keys. `key_texts` holds the join keys' names.
class FeastLayout final : public ValueLayout {
 public:
  FeastLayout(const StorePlan& store, const FeaturePlan& feature)
      : store_(store),
        names_(feature.values.value_or(std::vector<std::string>{})),
        by_name_(store.key_texts.size()) {
    std::iota(by_name_.begin(), by_name_.end(), 0);
    std::sort(by_name_.begin(), by_name_.end(),
              [&](auto a, auto b) { return store.key_texts[a] < store.key_texts[b]; });
    command_ = {"HMGET", little_endian(static_cast<std::uint32_t>(by_name_.size())), "_ts:" + store.view};
    for (const std::size_t index : by_name_) command_[1] += typed(KeyType::string, store.key_texts[index]);
    for (const std::string& name : names_)
      command_.push_back(little_endian(murmur3(store.view + ":" + name)));
  }

  RedisCommand read_command(std::string_view key) const override {
    const std::vector<std::string> parts = split_key(key);
    RedisCommand command = command_;
    for (const std::size_t index : by_name_) {
      const std::string& text = parts.at(store_.key_parts[index]);
      const std::string& type = store_.entity_types[index];
      const std::string value = type == "string"  ? typed(KeyType::string, text)
                                : type == "int32" ? typed_integer<std::int32_t>(KeyType::int32, text)
                                                  : typed_integer<std::int64_t>(KeyType::int64, text);
      if (value.empty()) return {};
      command[1] += value;
    }
    command[1] += store_.project;
    return command;
  }

  StoredValue decode(const RedisReply& reply) override {
    if (reply.values.size() != names_.size() + 1 || !reply.values.front()) return {};
    const auto time = feast_time(reply.values.front().value_or(""));
    if (!time) return {.fault = "its timestamp is damaged"};
    std::string values;
    for (std::size_t index = 0; index < names_.size(); ++index) {
      const auto json = feast_value_json(reply.values[index + 1].value_or(""));
      if (!json)
        return {.fault = "`" + names_[index] + "` is damaged, or of a type that tidegate does not know"};
      values += (index == 0 ? "{" : ",") + json_string(names_[index]) + ":" + *json;
    }
    return {values + "}", *time};
  }

 private:
  const StorePlan& store_;
  std::vector<std::string> names_;
  std::vector<std::size_t> by_name_;
  RedisCommand command_;
};

}  // namespace

std::unique_ptr<ValueLayout> make_feast_layout(const StorePlan& store, const FeaturePlan& feature) {
  return std::make_unique<FeastLayout>(store, feature);
}

}  // namespace tidegate
