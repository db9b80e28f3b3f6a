#include "formats/decompressor.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <new>

#include "base/failure.hpp"

namespace tidegate {
namespace {

constexpr std::string_view gzip_magic = "\x1F\x8B\x08";
constexpr std::string_view zstd_magic = "\x28\xB5\x2F\xFD";
/// The parallel compressor starts with a frame that is to be skipped.
constexpr std::string_view pzstd_magic = "\x50\x2A\x4D\x18";

class Gzip final : public Decompressor {
 public:
  explicit Gzip(std::string name) : name_(std::move(name)) {
    constexpr int with_gzip_header = 16;
    if (inflateInit2(&stream_, MAX_WBITS + with_gzip_header) != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() override { inflateEnd(&stream_); }

  void unpack(std::string_view& packed, std::size_t most, Bytes& out) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = static_cast<uInt>(packed.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.room(most));
    stream_.avail_out = static_cast<uInt>(most);
    while (stream_.avail_out > 0 && !(whole_ && stream_.avail_in == 0)) {
      if (whole_) inflateReset(&stream_);
      const int result = inflate(&stream_, Z_NO_FLUSH);
      whole_ = result == Z_STREAM_END;
      if (result == Z_BUF_ERROR) break;
      if (result == Z_OK || whole_) continue;
      throw Failure(name_ +
                    ": the gzip data is damaged: " + (stream_.msg != nullptr ? stream_.msg : zError(result)));
    }
    out.commit(reinterpret_cast<char*>(stream_.next_out));
    packed.remove_prefix(packed.size() - stream_.avail_in);
  }

  bool is_whole() const override { return whole_; }

 private:
  std::string name_;
  z_stream stream_{};
  bool whole_ = false;
};

class Zstd final : public Decompressor {
 public:
  explicit Zstd(std::string name) : name_(std::move(name)) {
    if (!context_) throw std::bad_alloc();
  }

  void unpack(std::string_view& packed, std::size_t most, Bytes& out) override {
    ZSTD_inBuffer from{packed.data(), packed.size(), 0};
    ZSTD_outBuffer to{out.room(most), most, 0};
    while (to.pos < to.size && !(whole_ && from.pos == from.size)) {
      const std::size_t result = ZSTD_decompressStream(context_.get(), &to, &from);
      if (ZSTD_isError(result) != 0) {
        throw Failure(name_ + ": the zstd data cannot be read: " + ZSTD_getErrorName(result));
      }
      whole_ = result == 0;
      if (from.pos == from.size) break;
    }
    out.commit(static_cast<char*>(to.dst) + to.pos);
    packed.remove_prefix(from.pos);
  }

  bool is_whole() const override { return whole_; }

 private:
  std::string name_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool whole_ = false;
};

}  // namespace

bool Decompressor::may_fit(std::string_view start) {
  const auto fits = [&](std::string_view magic) { return magic.starts_with(start.substr(0, magic.size())); };
  return fits(gzip_magic) || fits(zstd_magic) || fits(pzstd_magic);
}

std::unique_ptr<Decompressor> Decompressor::make(std::string_view start, const std::string& name) {
  if (start.starts_with(gzip_magic)) return std::make_unique<Gzip>(name);
  if (start.starts_with(zstd_magic) || start.starts_with(pzstd_magic)) return std::make_unique<Zstd>(name);
  return nullptr;
}

}  // namespace tidegate
