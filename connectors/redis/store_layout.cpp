#include "connectors/redis/store_layout.hpp"

#include <algorithm>

#include "base/display_text.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

/// The layout of a value that is a Redis hash, or a string that holds a JSON object.
class PlainLayout final : public ValueLayout {
 public:
  PlainLayout(const StorePlan& store, const FeaturePlan& feature, const SourcePlan& source)
      : store_(store),
        feature_(feature),
        source_times_(source.time_rules),
        time_(fields_.want(store.time)),
        deleted_(fields_.want(deleted_member)),
        key_(fields_.want(key_member)),
        values_(fields_.want_all(feature.values.value_or(std::vector<std::string>{}))) {}

  RedisCommand read_command(std::string_view key) const override {
    return {store_.layout == StoreLayout::hash ? "HGETALL" : "GET", redis_key(store_, split_key(key))};
  }

  StoredValue decode(const RedisReply& reply) override {
    if (reply.values.empty() || !reply.values.front()) return {};
    load_object(reply);
    if (const char* fault = fields_.read(object_.view())) return {.fault = fault};
    StoredValue stored;
    if (const std::string_view json = fields_[time_]; !json.empty()) {
      auto time = source_times_.read(scalar_text(json));
      if (!time) time = plain_times_.read(scalar_text(json));
      if (!time) return {.fault = "`" + store_.time + "`: " + plain_times_.explain(scalar_text(json))};
      stored.time = *time;
    } else if (store_.time != time_member) {
      return {.fault = "it has no `" + store_.time + "`"};
    }
    stored.key = fields_[key_];
    if (!fields_[deleted_].empty()) return stored;
    stored.values = pick_values();
    // Redis has no null, so an absent field stands for one, but only after some value has shown one of the
    // listed names.
    names_fit_ |=
        values_.empty() || std::ranges::any_of(values_, [&](FieldId id) { return !fields_[id].empty(); });
    if (!names_fit_) stored.mismatch = "it has none of the fields that `values` lists; check their spelling";
    return stored;
  }

 private:
  void load_object(const RedisReply& reply) {
    object_.clear();
    if (store_.layout == StoreLayout::json) {
      object_.append(reply.values.front().value_or(""));
      // Line breaks become spaces, since a decision is one line. Valid JSON has them only between its tokens.
      std::replace_if(
          object_.data(), object_.data() + object_.size(),
          [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
      return;
    }
    for (std::size_t index = 0; index + 1 < reply.values.size(); index += 2) {
      object_.append(index == 0 ? '{' : ',');
      append_json_string(object_, reply.values[index].value_or(""));
      object_.append(':');
      object_.append(json_of_cell(reply.values[index + 1].value_or("")));
    }
    object_.append('}');
  }

  std::string pick_values() const {
    std::string picked = "{";
    const auto add = [&](std::string_view name, std::string_view json) {
      picked.append(picked.size() > 1 ? "," : "")
          .append(name)
          .append(":")
          .append(json.empty() ? "null" : json);
    };
    if (feature_.values) {
      for (std::size_t index = 0; index < values_.size(); ++index)
        add(json_string((*feature_.values)[index]), fields_[values_[index]]);
    } else {
      for_each_member(object_.view().substr(object_.view().find('{')),
                      [&](std::string_view name, std::string_view json) {
                        if (!is_reserved(scalar_text(name))) add(name, json);
                      });
    }
    return picked + '}';
  }

  const StorePlan& store_;
  const FeaturePlan& feature_;
  TimeReader source_times_;
  TimeReader plain_times_{{}};
  FieldReader fields_{FieldReader::Origin::outside};
  FieldId time_;
  FieldId deleted_;
  FieldId key_;
  std::vector<FieldId> values_;
  Bytes object_;
  bool names_fit_ = false;
};

bool is_json_line(std::string_view text) {
  if (is_json_number(text) || text == "true" || text == "false" || text == "null") return true;
  const bool may_be_json = text.starts_with('{') || text.starts_with('[') || text.starts_with('"');
  if (!may_be_json || text.find_first_of("\r\n") != std::string_view::npos) return false;
  static thread_local FieldReader fields;
  const FieldId whole = fields.want("v");
  const Bytes wrapped(R"({"v":)" + std::string(text) + "}");
  return fields.read(wrapped.view()) == nullptr && fields[whole].size() == text.size();
}

}  // namespace

std::unique_ptr<ValueLayout> make_plain_layout(const StorePlan& store, const FeaturePlan& feature,
                                               const SourcePlan& source) {
  return std::make_unique<PlainLayout>(store, feature, source);
}

std::string redis_key(const StorePlan& store, const std::vector<std::string>& parts) {
  std::string key = store.key_texts.front();
  for (std::size_t index = 0; index < store.key_parts.size(); ++index) {
    key.append(parts.at(store.key_parts[index])).append(store.key_texts[index + 1]);
  }
  return key;
}

std::string ambiguous_key_parts(const StorePlan& store, const std::vector<std::string>& parts) {
  bool is_ambiguous = false;
  for (std::size_t index = 1; index < store.key_parts.size(); ++index) {
    const std::string& separator = store.key_texts[index];
    // If each separator has a byte that no part has, then the key splits in one way only.
    is_ambiguous |= std::ranges::all_of(separator, [&](char byte) {
      return std::ranges::any_of(
          store.key_parts, [&](std::size_t part) { return parts.at(part).find(byte) != std::string::npos; });
    });
  }
  if (!is_ambiguous) return {};
  std::string json;
  for (const std::size_t part : store.key_parts)
    json += (json.empty() ? "[" : ",") + json_string(parts[part]);
  return json + ']';
}

std::string json_of_cell(std::string_view cell) {
  return is_json_line(cell) ? std::string(cell) : json_string(cell);
}

std::string cell_of_json(std::string_view json) {
  if (!json.starts_with('"')) return std::string(json);
  std::string text = unquote(json);
  return is_json_line(text) ? std::string(json) : text;
}

}  // namespace tidegate
