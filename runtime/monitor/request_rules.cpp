#include "runtime/monitor/request_rules.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/display_text.hpp"
#include "base/failure.hpp"
#include "base/keys.hpp"
#include "runtime/monitor/admin_merge.hpp"

namespace tidegate {
namespace {

constexpr std::array<std::string_view, 7> actor_kinds{
    "watermark_source", "table_stage", "feature_partition", "publisher", "trigger_router",
    "trigger_key",      "sink"};

std::string join_key(std::vector<std::string> parts, const FeaturePlan& feature, const SourcePlan& source) {
  std::vector<std::string> fields = feature.key;
  if (!source.slice.empty()) fields.insert(fields.begin(), source.slice);
  for (const char separator : {'/', ','}) {
    if (parts.size() != 1 || fields.size() <= 1) break;
    std::vector<std::string> pieces = absl::StrSplit(parts.front(), separator);
    parts = std::move(pieces);
  }
  if (parts.size() < fields.size())
    throw UsageError(fmt::format("a key of `{}` is written {}", feature.name, fmt::join(fields, "/")));
  std::string key;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    // Surplus parts belong to the last field, whose text had slashes in it.
    if (part > 0) key.push_back(part < fields.size() ? key_separator : '/');
    key += key_text_of(parts[part]);
  }
  return key;
}

}  // namespace

std::size_t index_of_name(std::string_view name, const std::vector<std::string_view>& names,
                          std::string_view noun) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  throw UnknownNameError(fmt::format("there is no {} `{}`; there {} {}", noun, name,
                                     names.size() == 1 ? "is" : "are",
                                     names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "))));
}

void check_request(const AdminRequest& request, const Plan& plan) {
  if (request_for_parts(request).limit > AdminRequest::max_rows)
    throw UsageError(fmt::format("a page must end within the first {} rows", AdminRequest::max_rows));
  if (request.name.empty()) return;
  if (request.kind == AdminRequest::Kind::pending) index_by_name(request.name, plan.triggers, "trigger");
  if (request.kind == AdminRequest::Kind::actors && std::ranges::count(actor_kinds, request.name) == 0) {
    throw UnknownNameError(fmt::format("no kind of actor is called `{}`; there are {}", request.name,
                                       fmt::join(actor_kinds, ", ")));
  }
}

std::string lookup_key(const AdminRequest& request, const FeaturePlan& feature, const SourcePlan& source) {
  if (request.max_age && !feature.aggregates.empty())
    throw UsageError(fmt::format("`max_age` is not for aggregates, and `{}` has them", feature.name));
  if (request.wait < Duration{0} || request.max_age.value_or(Duration{0}) < Duration{0})
    throw UsageError("`wait` and `max_age` cannot be negative");
  return join_key(request.key, feature, source);
}

std::string tapped_output(const std::string& name, const Plan& plan) {
  if (name.empty()) return "decisions";
  return std::ranges::count(plan.features, name, &FeaturePlan::name) > 0 ? "feature-" + name : name;
}

}  // namespace tidegate
