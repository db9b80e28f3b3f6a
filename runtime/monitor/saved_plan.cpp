#include "runtime/monitor/saved_plan.hpp"

#include "base/pack_fields.hpp"
#include "plan/saved_settings.hpp"

namespace tidegate {
namespace {

constexpr const char* saved_plan_stream = "pipeline";

}  // namespace

StreamWrite save_plan(const Topology& topology) {
  Bytes block;
  Packer out(block);
  pack_value(out, topology.options.task);
  pack_saved_settings(out, topology.plan);
  return replace_stream(saved_plan_stream, std::move(block));
}

std::optional<SavedPlan> read_saved_plan(const SavedState& saved) {
  std::optional<SavedPlan> found;
  saved.read(saved_plan_stream, [&](std::string_view block) {
    Unpacker in(block);
    unpack_value(in, found.emplace().task);
    found->plan = unpack_saved_settings(in);
  });
  return found;
}

}  // namespace tidegate
