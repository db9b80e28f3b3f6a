#include "cluster/launch/cluster_folder.hpp"

#include <fmt/core.h>

#include <charconv>
#include <set>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "cluster/small_files.hpp"
#include "storage/checkpoint/private_files.hpp"

namespace tidegate::cluster {
namespace {

namespace fs = std::filesystem;

constexpr const char* settings_file = "cluster.json";

}  // namespace

ClusterFolder::ClusterFolder(const fs::path& folder) : folder_(fs::absolute(folder).lexically_normal()) {}

std::optional<ClusterFolder::Settings> ClusterFolder::settings() const {
  const Json json = Json::parse(read_file(folder_ / settings_file)).value_or(Json());
  if (!json.is_object()) return std::nullopt;
  const auto ports_in = [](const Json& list) {
    std::vector<std::uint16_t> ports;
    for (const Json& port : list.items())
      ports.push_back(static_cast<std::uint16_t>(port.integer().value_or(0)));
    return ports;
  };
  return Settings{json["cluster"].string(), json["checkpoint_every"].string(), ports_in(json["ports"]),
                  ports_in(json["link_ports"])};
}

ClusterFolder::Settings ClusterFolder::require_settings() const {
  if (auto found = settings()) return std::move(*found);
  throw UsageError(fmt::format("--dir: `cluster up` has launched no cluster in {}", folder_.string()));
}

void ClusterFolder::save(const Settings& settings) const {
  try {
    // The folder is private because the nodes' logs quote records.
    make_private_directory(folder_, {});
  } catch (const fs::filesystem_error& fault) {
    throw Failure(fmt::format("cannot make {}: {}", folder_.string(), fault.code().message()));
  }
  const Json json = Json::object({{"cluster", settings.name},
                                  {"checkpoint_every", settings.checkpoint_every},
                                  {"ports", Json::array(settings.ports)},
                                  {"link_ports", Json::array(settings.link_ports)}});
  replace_file(folder_ / settings_file, json.dump() + '\n');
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
