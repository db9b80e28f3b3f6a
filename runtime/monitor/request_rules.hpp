#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "messages/admin_request.hpp"
#include "plan/plan.hpp"

// Checks an admin request against the plan, and resolves the names in it. Nothing here does I/O. A request
// that makes no sense throws a UsageError.
namespace tidegate {

/// A request names something that the pipeline does not have. The message lists what it does have.
class UnknownNameError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Throws an UnknownNameError if `name` is not among `names`. `noun` says what they are, as in "trigger".
std::size_t index_of_name(std::string_view name, const std::vector<std::string_view>& names,
                          std::string_view noun);

/// The same for items that have a member `name`.
template <class Item>
std::size_t index_by_name(std::string_view name, const std::vector<Item>& items, std::string_view noun) {
  std::vector<std::string_view> names;
  names.reserve(items.size());
  for (const Item& item : items) names.emplace_back(item.name);
  return index_of_name(name, names, noun);
}

/// Checks that the page is within reach, and that the trigger or kind of actor to filter by exists.
void check_request(const AdminRequest& request, const Plan& plan);

/// Checks the options of a `get` or `look_up`, and returns the key text under which the feature keeps its
/// key.
std::string lookup_key(const AdminRequest& request, const FeaturePlan& feature, const SourcePlan& source);

/// The output that `tap NAME` means: by default the decisions, and for a feature its published changes.
std::string tapped_output(const std::string& name, const Plan& plan);

}  // namespace tidegate
