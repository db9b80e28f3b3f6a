#include "runtime/repair/epoch.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "connectors/output/disk.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {
namespace {

/// The file is hidden, so that a glob over the outputs does not match it.
std::string epoch_file_beside(const std::filesystem::path& file) {
  return file.parent_path() / ("." + file.filename().string() + ".repairs");
}

/// The files and folders that get decisions or published features.
std::vector<std::string> repaired_outputs(const Plan& plan) {
  std::vector<std::string> paths{plan.outputs.decisions};
  for (const FeaturePlan& feature : plan.features) {
    if (feature.publish) paths.push_back(feature.publish->path);
  }
  std::erase_if(paths, [](const std::string& path) {
    std::error_code absent;
    const bool is_device = path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
                           path.starts_with("/proc/") || std::filesystem::is_other(path, absent);
    return !path.starts_with('/') || is_device;
  });
  return paths;
}

}  // namespace

RepairEpoch RepairEpoch::read(const SavedState& saved) {
  RepairEpoch found;
  saved.read(repair_epoch_stream, [&](std::string_view block) { found = unpacked<RepairEpoch>(block); });
  return found;
}

StreamWrite RepairEpoch::write() const {
  return replace_stream(repair_epoch_stream, packed(*this));
}

RepairEpoch::Copy RepairEpoch::newest_copy(const Plan& plan, const SavedState& saved) const {
  std::vector<std::string> paths = repaired_outputs(plan);
  paths.push_back(plan.file);
  const Manifest manifest = Manifest::read(saved).value_or(Manifest{});
  for (const auto& [name, output] : manifest.outputs) paths.push_back(output.path);
  Copy newest;
  for (const std::string& path : paths) {
    RepairEpoch left;
    std::ifstream(epoch_file_beside(path)) >> left.state_id >> left.epoch;
    if ((left.state_id == state_id || state_id == 0) && left.epoch > newest.epoch)
      newest = {epoch_file_beside(path), left.epoch};
  }
  return newest;
}

void RepairEpoch::write_copies(const Plan& plan) const {
  const std::string content = fmt::format("{} {}\n", state_id, epoch);
  RealDisk disk(true);
  const std::vector<std::string> outputs = repaired_outputs(plan);
  for (const std::string& path : outputs) disk.replace(epoch_file_beside(path), content);
  if (!outputs.empty()) return;
  try {
    disk.replace(std::filesystem::absolute(epoch_file_beside(plan.file)), content);
  } catch (const Failure& failure) {
    // A pipeline's folder is often read-only, which must not keep a slice from being repaired.
    log_warning("{}. A backup from before the last repair would not be known as such: take a new one",
                failure.what());
  }
}

}  // namespace tidegate
