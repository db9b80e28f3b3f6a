#include "cluster/task/patches.hpp"

#include <zstd.h>
#include <algorithm>
#include <bit>
#include <memory>

#include "base/failure.hpp"

namespace tidegate::cluster {

Bytes make_patch(std::string_view before, std::string_view after) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  constexpr int least_window = 10;
  const int window = std::max(least_window, static_cast<int>(std::bit_width(before.size() + after.size())));
  for (const auto& [parameter, value] :
       {std::pair(ZSTD_c_compressionLevel, 1), std::pair(ZSTD_c_windowLog, window),
        std::pair(ZSTD_c_enableLongDistanceMatching, 1), std::pair(ZSTD_c_checksumFlag, 1)})
    ZSTD_CCtx_setParameter(context.get(), parameter, value);
  ZSTD_CCtx_refPrefix(context.get(), before.data(), before.size());
  Bytes patch;
  const std::size_t most = ZSTD_compressBound(after.size());
  char* const room = patch.room(most);
  const std::size_t size = ZSTD_compress2(context.get(), room, most, after.data(), after.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  patch.commit(room + size);
  return patch;
}

Bytes apply_patch(std::string_view before, std::string_view patch) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  // What is no frame claims the greatest of sizes. It gets no room, and fails below.
  const std::uint64_t claimed = ZSTD_getFrameContentSize(patch.data(), patch.size());
  const std::size_t size = claimed <= max_patched_bytes ? claimed : 0;
  ZSTD_DCtx_refPrefix(context.get(), before.data(), before.size());
  Bytes after;
  char* const room = after.room(size);
  if (ZSTD_decompressDCtx(context.get(), room, size, patch.data(), patch.size()) != claimed ||
      claimed != size)
    throw Failure("the log of a task's changes is damaged: a patch does not fit the state before it");
  after.commit(room + size);
  return after;
}

}  // namespace tidegate::cluster
