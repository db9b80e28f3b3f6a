#include "config/setting.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "base/json_text.hpp"

namespace tidegate {
namespace {

FileLocation location_of(const toml::source_region& region) {
  return {std::max(region.begin.line, 1U), std::max(region.begin.column, 1U)};
}

std::string with_environment(std::string_view text, FileLocation location, FileErrors& errors) {
  std::string out;
  for (std::size_t open = text.find("${"); open != std::string_view::npos; open = text.find("${")) {
    const bool escaped = open > 0 && text[open - 1] == '$';
    out.append(text.substr(0, open));
    text.remove_prefix(open + 2);
    if (escaped) {
      out += '{';
      continue;
    }
    const std::size_t close = text.find('}');
    if (close == std::string_view::npos) {
      errors.add(location, "`${` has no closing `}`", "write `$${` for the characters themselves");
      break;
    }
    const std::string name(text.substr(0, close));
    text.remove_prefix(close + 1);
    if (const char* value = std::getenv(name.c_str())) {
      out += value;
    } else {
      errors.add(location, fmt::format("the environment variable `{}` is not set", name),
                 "set it, or write `$${` for the characters themselves");
    }
  }
  return out.append(text);
}

std::string decimal_text(double number) {
  std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string date_text(const toml::node& node) {
  std::ostringstream text;
  if (const auto* date_time = node.as_date_time()) text << date_time->get();
  if (const auto* date = node.as_date()) text << date->get();
  if (const auto* time = node.as_time()) text << time->get();
  return text.str();
}

Setting convert(const toml::node& node, std::string_view name, FileLocation name_location,
                const std::shared_ptr<const std::string>& document, FileErrors& errors) {
  Setting setting{
      .name = std::string(name), .name_location = name_location, .location = location_of(node.source())};
  const auto become = [&](Setting::Kind kind, std::string text) {
    setting.kind = kind;
    setting.text = std::move(text);
  };
  if (const auto* table = node.as_table()) {
    for (const auto& [key, item] : *table) {
      setting.items.push_back(convert(item, key.str(), location_of(key.source()), document, errors));
    }
    // toml++ keeps a table sorted by name.
    std::ranges::sort(setting.items, {}, &Setting::name_location);
  } else if (const auto* list = node.as_array()) {
    setting.kind = Setting::Kind::list;
    for (const toml::node& item : *list)
      setting.items.push_back(convert(item, name, name_location, document, errors));
  } else if (const auto* text = node.as_string()) {
    become(Setting::Kind::text, with_environment(text->get(), setting.location, errors));
    setting.document = document;
  } else if (const auto* integer = node.as_integer()) {
    become(Setting::Kind::integer, std::to_string(integer->get()));
  } else if (const auto* decimal = node.as_floating_point()) {
    if (!std::isfinite(decimal->get()))
      errors.add(setting.location, "JSON has no `inf` or `nan`", "use a finite number");
    become(Setting::Kind::decimal, decimal_text(decimal->get()));
  } else if (const auto* boolean = node.as_boolean()) {
    become(Setting::Kind::boolean, boolean->get() ? "true" : "false");
  } else {
    become(Setting::Kind::date, date_text(node));
  }
  return setting;
}

/// toml++ limits the nesting of brackets, but not of dotted names, which could overflow its stack.
void refuse_deep_names(std::string_view text, FileErrors& errors) {
  constexpr std::size_t max_parts = 128;
  FileLocation location{1, 1};
  std::size_t dots = 0;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '\n') {
      ++location.line;
      dots = 0;
      quote = 0;
    } else if (quote != 0) {
      if (byte == '\\' && quote == '"' && !text.substr(at + 1).starts_with('\n')) ++at;
      if (byte == quote && quote != '#') quote = 0;
    } else if (byte == '"' || byte == '\'' || byte == '#') {
      quote = byte;
    } else if (byte == ',') {
      dots = 0;
    } else if (byte == '.' && ++dots == max_parts) {
      errors.add(location, fmt::format("a name has more than {} dotted parts", max_parts),
                 "nest it less deeply");
    }
  }
  errors.throw_if_any();
}

std::string_view syntax_hint(std::string_view description) {
  const auto says = [&](std::string_view words) { return description.find(words) != std::string_view::npos; };
  if (says("redefine")) return "give each setting and table once";
  if (says("inline table")) return "a `{ ... }` table goes on one line, with commas between its settings";
  if (says("escape")) return "text in 'single quotes' keeps its backslashes";
  return R"(this is not valid TOML: text and durations go in quotes, as in timeout = "3s")";
}

}  // namespace

const Setting* Setting::find(std::string_view item_name) const {
  const auto found = std::ranges::find(items, item_name, &Setting::name);
  return kind == Kind::table && found != items.end() ? &*found : nullptr;
}

std::vector<const Setting*> Setting::one_or_many() const {
  if (kind != Kind::list) return {this};
  std::vector<const Setting*> all;
  all.reserve(items.size());
  for (const Setting& item : items) all.push_back(&item);
  return all;
}

std::string Setting::json() const {
  if (kind == Kind::text || kind == Kind::date) return json_string(text);
  if (kind != Kind::list && kind != Kind::table) return text;
  std::string inside;
  for (const Setting& item : items) {
    if (!inside.empty()) inside += ',';
    if (kind == Kind::table) inside.append(json_string(item.name)).append(":");
    inside += item.json();
  }
  return kind == Kind::table ? fmt::format("{{{}}}", inside) : fmt::format("[{}]", inside);
}

Setting parse_settings(std::string_view text, const std::string& file) {
  FileErrors errors(file);
  refuse_deep_names(text, errors);
  Setting root;
  try {
    root = convert(toml::parse(text), "", {}, std::make_shared<const std::string>(text), errors);
  } catch (const toml::parse_error& error) {
    errors.add(location_of(error.source()), error.description(), syntax_hint(error.description()));
  }
  errors.throw_if_any();
  return root;
}

}  // namespace tidegate
