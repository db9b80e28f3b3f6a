#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/failure.hpp"

namespace tidegate {

/// A function of libtidegate_parquet.so. The module stays loaded, since batches on other threads are released
/// by its code.
template <class Function>
Function& module_function(const char* name) {
  void* const module = ::dlopen("libtidegate_parquet.so", RTLD_LAZY | RTLD_LOCAL);
  void* const function = module == nullptr ? nullptr : ::dlsym(module, name);
  if (function == nullptr) {
    throw Failure(
        fmt::format("the part of tidegate that reads Parquet is not installed: {}. Install "
                    "tidegate with `cmake --install` or its package, not by copying the program",
                    ::dlerror()));
  }
  return *reinterpret_cast<Function*>(function);
}

}  // namespace tidegate
