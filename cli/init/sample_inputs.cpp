#include "cli/init/sample_inputs.hpp"

#include <algorithm>
#include <optional>

#include "connectors/file/dated_names.hpp"
#include "connectors/file/input_file.hpp"
#include "connectors/file/path_patterns.hpp"
#include "plan/plan.hpp"

namespace tidegate {

std::vector<SampleInput> group_sample_inputs(const std::vector<std::string>& arguments,
                                             const std::string& encoding) {
  std::vector<std::vector<std::string>> groups;
  for (const std::string& argument : arguments) {
    std::vector<std::string> paths =
        status_of(argument) ? std::vector<std::string>() : expand_pattern(argument);
    if (!glob_of_dated_names(paths)) paths = {argument};
    const auto group = std::ranges::find_if(groups, [&](const std::vector<std::string>& known) {
      return !argument.starts_with(topic_prefix) &&
             glob_of_dated_names({known.front(), paths.front()}).has_value();
    });
    std::vector<std::string>& joined = group == groups.end() ? groups.emplace_back() : *group;
    joined.insert(joined.end(), paths.begin(), paths.end());
  }
  std::vector<SampleInput> inputs(groups.size());
  std::ranges::transform(groups, inputs.begin(), [&](const std::vector<std::string>& paths) {
    return SampleInput{paths.front(), glob_of_dated_names(paths).value_or(""), encoding};
  });
  return inputs;
}

}  // namespace tidegate
