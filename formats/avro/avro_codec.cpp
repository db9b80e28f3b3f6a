#include "formats/avro/avro_codec.hpp"

#define ZLIB_CONST
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "base/fast_text.hpp"

namespace tidegate::avro {
namespace {

constexpr std::size_t unpacking_step = std::size_t{256} << 10U;

Unpacking unpack_deflate(std::string_view block, std::size_t most, Bytes& out) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(block.data());
  stream.avail_in = static_cast<uInt>(block.size());
  int result = Z_OK;
  while (result == Z_OK) {
    stream.next_out = reinterpret_cast<Bytef*>(out.room(unpacking_step));
    stream.avail_out = unpacking_step;
    result = inflate(&stream, Z_NO_FLUSH);
    out.commit(reinterpret_cast<char*>(stream.next_out));
    if (stream.total_out > most) return Unpacking::too_large;
  }
  return result == Z_STREAM_END ? Unpacking::done : Unpacking::damaged;
}

/// The block ends with the CRC-32 of its records, highest byte first.
Unpacking unpack_snappy(std::string_view block, std::size_t most, Bytes& out) {
  if (block.size() < sizeof(std::uint32_t)) return Unpacking::damaged;
  const std::size_t packed = block.size() - sizeof(std::uint32_t);
  // Snappy never packs more than 64 bytes into 3.
  constexpr std::size_t best_ratio = 22;
  std::size_t size = 0;
  if (snappy_uncompressed_length(block.data(), packed, &size) != SNAPPY_OK || size > packed * best_ratio)
    return Unpacking::damaged;
  if (size > most) return Unpacking::too_large;
  char* const records = out.room(size);
  if (snappy_uncompress(block.data(), packed, records, &size) != SNAPPY_OK) return Unpacking::damaged;
  out.commit(records + size);
  const std::uint32_t stated = __builtin_bswap32(load<std::uint32_t>(block.data() + packed));
  return crc32_z(0, reinterpret_cast<const Bytef*>(records), size) == stated ? Unpacking::done
                                                                             : Unpacking::damaged;
}

Unpacking unpack_zstandard(std::string_view block, std::size_t most, Bytes& out) {
  // Making a context costs as much as unpacking a usual block.
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_inBuffer from{block.data(), block.size(), 0};
  for (const std::size_t begin = out.size();;) {
    ZSTD_outBuffer to{out.room(unpacking_step), unpacking_step, 0};
    const std::size_t result = ZSTD_decompressStream(context.get(), &to, &from);
    if (ZSTD_isError(result) != 0) return Unpacking::damaged;
    out.commit(static_cast<char*>(to.dst) + to.pos);
    if (out.size() - begin > most) return Unpacking::too_large;
    if (from.pos < from.size) continue;
    if (result == 0) return Unpacking::done;
    if (to.pos < to.size) return Unpacking::damaged;
  }
}

}  // namespace

std::optional<Codec> codec_named(std::string_view name) {
  constexpr std::array<std::string_view, 4> names{"null", "deflate", "snappy", "zstandard"};
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Codec>(found - names.begin());
}

Unpacking unpack_block(Codec codec, std::string_view block, std::size_t most, Bytes& out) {
  if (codec == Codec::deflate) return unpack_deflate(block, most, out);
  if (codec == Codec::snappy) return unpack_snappy(block, most, out);
  return unpack_zstandard(block, most, out);
}

}  // namespace tidegate::avro
