#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>
#include <utility>

namespace tidegate {

/// An offset and a length in a batch's bytes. A batch keeps all its text in one buffer, so that a record
/// costs no allocation.
struct Span {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;

  /// A batch whose size is not bounded by a chunk's is cut at this many bytes, far below what 32-bit offsets
  /// can address.
  static constexpr std::size_t full_batch_bytes = std::size_t{32} << 20U;
  /// A batch below this size can take any one more record without overflowing an offset.
  static constexpr std::size_t max_bytes = std::size_t{3} << 30U;

  static Span between(std::size_t begin, std::size_t end) {
    return {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end - begin)};
  }
};

/// A growable byte buffer. Unlike std::string it appends inline, does not zero the space that it reserves,
/// and keeps `padding` readable bytes past its end, which simdjson needs.
class Bytes {
 public:
  static constexpr std::size_t padding = 64;

  Bytes() = default;
  explicit Bytes(std::string_view text) { append(text); }
  Bytes(const Bytes& other) : Bytes(other.view()) {}
  Bytes(Bytes&& other) noexcept { swap(other); }
  Bytes& operator=(Bytes other) noexcept {
    swap(other);
    return *this;
  }
  ~Bytes() { std::free(data_); }

  char* data() { return data_; }
  const char* data() const { return data_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {data_, size_}; }
  std::string_view operator[](Span span) const { return {data_ + span.offset, span.size}; }
  /// The span of what was appended since the size was `begin`.
  Span since(std::size_t begin) const { return Span::between(begin, size_); }

  /// Reserves `count` bytes at the end, and returns where to write them. Call `commit` to keep what was
  /// written.
  char* room(std::size_t count) {
    if (size_ + count >= capacity_) grow(size_ + count + 1);
    return data_ + size_;
  }
  void commit(const char* end) { size_ = static_cast<std::size_t>(end - data_); }

  /// `text` must not point into this buffer, which may move.
  Span append(std::string_view text) {
    const std::size_t begin = size_;
    if (!text.empty()) std::memcpy(room(text.size()), text.data(), text.size());
    size_ += text.size();
    return since(begin);
  }
  void append(char byte) {
    *room(1) = byte;
    ++size_;
  }
  /// The stream interface of msgpack's packer.
  void write(const char* bytes, std::size_t count) { append({bytes, count}); }

  void truncate(std::size_t size) { size_ = size; }
  void clear() { size_ = 0; }

 private:
  void swap(Bytes& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }
  [[gnu::noinline]] void grow(std::size_t needed) {
    const std::size_t capacity = std::max({needed, 2 * capacity_, padding});
    void* grown = std::realloc(data_, capacity + padding);
    if (grown == nullptr) throw std::bad_alloc();
    data_ = static_cast<char*>(grown);
    capacity_ = capacity;
  }

  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace tidegate
