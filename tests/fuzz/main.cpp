// libFuzzer's entry points. TIDEGATE_FUZZ names the target; without it, the program lists them.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "base/log.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

tidegate::fuzz::Target chosen;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  tidegate::start_log();
  tidegate::set_log_level(tidegate::LogLevel::off);
  const char* name = std::getenv("TIDEGATE_FUZZ");
  for (const tidegate::fuzz::Target& target : tidegate::fuzz::all_targets()) {
    if (name == nullptr) {
      std::puts(target.name.c_str());
    } else if (target.name == name) {
      chosen = target;
      return 0;
    }
  }
  if (name != nullptr) std::fprintf(stderr, "there is no target `%s`\n", name);
  std::exit(name == nullptr ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
