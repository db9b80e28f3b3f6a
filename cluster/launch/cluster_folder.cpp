#include "cluster/launch/cluster_folder.hpp"

#include <fmt/core.h>

#include <charconv>
#include <set>

#include "base/failure.hpp"
#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "cluster/small_files.hpp"
#include "storage/checkpoint/private_files.hpp"

namespace tidegate::cluster {
namespace {

namespace fs = std::filesystem;

constexpr const char* settings_file = "cluster.json";

}  // namespace

ClusterFolder::ClusterFolder(const fs::path& folder) : folder_(fs::absolute(folder).lexically_normal()) {}

std::optional<ClusterFolder::Settings> ClusterFolder::settings() const {
  FieldReader fields;
  const auto ids = fields.want_all({"cluster", "checkpoint_every"});
  const Bytes json(read_file(folder_ / settings_file));
  if (json.empty() || fields.read(json.view()) != nullptr) return std::nullopt;
  return Settings{std::string(scalar_text(fields[ids[0]])), std::string(scalar_text(fields[ids[1]]))};
}

ClusterFolder::Settings ClusterFolder::require_settings() const {
  if (auto found = settings()) return std::move(*found);
  throw UsageError(fmt::format("--dir: `cluster up` has launched no cluster in {}", folder_.string()));
}

void ClusterFolder::save(const Settings& settings) const {
  try {
    // The nodes' logs quote records.
    make_private_directory(folder_, {});
  } catch (const fs::filesystem_error& fault) {
    throw Failure(fmt::format("cannot make {}: {}", folder_.string(), fault.code().message()));
  }
  replace_file(folder_ / settings_file,
               fmt::format("{{\"cluster\":{},\"checkpoint_every\":{}}}\n", json_string(settings.name),
                           json_string(settings.checkpoint_every)));
}

std::vector<std::size_t> ClusterFolder::nodes() const {
  std::set<std::size_t> numbers;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder_, absent)) {
    const std::string name = entry.path().stem();
    std::size_t number = 0;
    std::from_chars(name.data() + (name.find('-') + 1), name.data() + name.size(), number);
    if (name == name_of(number)) numbers.insert(number);
  }
  return {numbers.begin(), numbers.end()};
}

}  // namespace tidegate::cluster
