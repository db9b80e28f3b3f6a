#include <fmt/core.h>

#include <algorithm>

#include "config/sections.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {
namespace {

/// The location of a setting, or of the deepest table on its path that exists.
FileLocation location_of(const Setting& root, std::initializer_list<std::string_view> path) {
  const Setting* at = &root;
  for (const std::string_view name : path) {
    const Setting* next = at->find(name);
    if (next == nullptr) break;
    at = next;
  }
  return at->name_location;
}

void check_arrivals(const Setting& root, const Plan& plan, FileErrors& errors) {
  const auto recorded =
      std::ranges::find_if(plan.sources, [](const auto& source) { return !source.arrival.empty(); });
  if (recorded == plan.sources.end()) return;
  for (const SourcePlan& source : plan.sources) {
    if (!source.arrival.empty() || source.from) continue;
    errors.add(location_of(root, {"sources", source.name}),
               fmt::format("source `{}` has no `arrival`, but source `{}` has", source.name, recorded->name),
               "set it on every source to re-run recorded traffic, or on none");
  }
}

void check_standard_input(const Setting& root, const Plan& plan, FileErrors& errors) {
  const SourcePlan* reader = nullptr;
  for (const SourcePlan& source : plan.sources) {
    for (const std::string& path : source.paths) {
      if (path != "-" && path != "/dev/stdin") continue;
      if (reader != nullptr) {
        errors.add(location_of(root, {"sources", source.name, "path"}),
                   fmt::format("source `{}` already reads standard input", reader->name),
                   "use one source, and pick its records with `where`");
      }
      reader = &source;
    }
  }
}

/// A field whose members the pipeline reads is an object, and so cannot be a key.
void check_keys(const Setting& root, const Plan& plan, FileErrors& errors) {
  const auto check = [&](std::size_t source, const std::vector<std::string>& key, FileLocation location) {
    for (const std::string& name : key) {
      const std::vector<NamedField>& fields = plan.sources[source].fields;
      const auto inner = std::ranges::find_if(
          fields, [&](const NamedField& field) { return field.name.starts_with(name + '.'); });
      if (inner == fields.end() || plan.sources[source].computed.contains(name)) continue;
      errors.add(
          location,
          fmt::format("the key `{}` is an object, since the pipeline also reads `{}`", name, inner->name),
          "name a field that has one value");
    }
  };
  for (const FeaturePlan& feature : plan.features)
    check(feature.source, feature.key, location_of(root, {"features", feature.name, "key"}));
  for (const TriggerPlan& trigger : plan.triggers) {
    for (const NeedPlan& need : trigger.needs)
      check(trigger.source, need.key,
            location_of(root, {"triggers", trigger.name, "needs", need.name, "key"}));
  }
}

struct Output {
  std::string title;
  std::string path;
  FileLocation place;
};

std::vector<Output> output_files(const Setting& root, const Plan& plan) {
  std::vector<Output> outputs;
  const auto add = [&](std::string_view name, const std::string& path) {
    outputs.push_back({fmt::format("the `{}` output", name), path, location_of(root, {"outputs", name})});
  };
  add("decisions", plan.outputs.decisions);
  add("diverted", plan.outputs.diverted);
  add("late", plan.outputs.late);
  add("rejects", plan.outputs.rejects);
  add("corrections", plan.outputs.corrections);
  add("alerts", plan.outputs.alerts);
  for (const FeaturePlan& feature : plan.features) {
    if (!feature.publish) continue;
    outputs.push_back({fmt::format("published feature `{}`", feature.name), feature.publish->path,
                       location_of(root, {"features", feature.name, "publish"})});
  }
  std::erase_if(outputs, [](const Output& output) {
    std::error_code missing;
    return output.path.empty() || output.path == "-" ||
           std::filesystem::is_character_file(output.path, missing);
  });
  return outputs;
}

void check_published_formats(const Setting& root, const Plan& plan, FileErrors& errors) {
  for (std::size_t number = 0; number < plan.features.size(); ++number) {
    const FeaturePlan& feature = plan.features[number];
    if (!feature.publish || format_of_path(feature.publish->path) == OutputFormat::jsonl ||
        is_partitioned(plan, output::first_feature + number))
      continue;
    errors.add(location_of(root, {"features", feature.name, "publish"}),
               "a feature is published as JSON lines",
               R"(end its path in .jsonl, or write it through [finalize] with format = "parquet")");
  }
}

void check_outputs(const Setting& root, const Plan& plan, FileErrors& errors) {
  const std::vector<Output> outputs = output_files(root, plan);
  for (const Output& output : outputs) {
    if (output.path.starts_with(topic_prefix)) {
      for (const SourcePlan& source : plan.sources) {
        if (output.path.substr(topic_prefix.size()) != source.kafka) continue;
        errors.add(output.place,
                   fmt::format("{} goes to the topic that source `{}` reads", output.title, source.name),
                   "give it a topic of its own");
      }
      continue;
    }
    const auto clash = [&](std::string_view user) {
      errors.add(output.place, fmt::format("{} goes to {}, which is {}", output.title, output.path, user),
                 "give it a file of its own");
    };
    if (is_same_file(output.path, plan.file)) clash("the pipeline itself");
    for (const Output& other : outputs) {
      if (other.place < output.place && is_same_file(output.path, other.path)) {
        clash(fmt::format("also the file of {}", other.title));
      }
    }
    for (const SourcePlan& source : plan.sources) {
      for (const std::string& pattern : source.paths) {
        if (would_read(pattern, output.path)) clash(fmt::format("an input of source `{}`", source.name));
      }
    }
  }
}

}  // namespace

void check_across_sections(const Setting& root, const Plan& plan, FileErrors& errors) {
  check_arrivals(root, plan, errors);
  check_standard_input(root, plan, errors);
  check_keys(root, plan, errors);
  check_outputs(root, plan, errors);
  check_published_formats(root, plan, errors);
}

}  // namespace tidegate
