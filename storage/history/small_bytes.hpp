#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

namespace tidegate {

/// Immutable text in `Size` bytes, on the heap only if it does not fit. std::string holds just 15 inline,
/// which would cost most rows an allocation and a cache miss.
template <std::size_t Size>
class SmallBytes {
 public:
  SmallBytes() = default;
  explicit SmallBytes(std::string_view text) {
    char* target = bytes_.data();
    if (text.size() < Size) {
      size_ = static_cast<std::uint8_t>(text.size());
    } else {
      target = new char[text.size()];
      const Far far{target, text.size()};
      std::memcpy(bytes_.data(), &far, sizeof far);
      size_ = Size;
    }
    if (!text.empty()) std::memcpy(target, text.data(), text.size());
  }
  SmallBytes(SmallBytes&& other) noexcept : bytes_(other.bytes_), size_(std::exchange(other.size_, 0)) {}
  SmallBytes& operator=(SmallBytes&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~SmallBytes() {
    if (size_ == Size) delete[] view().data();
  }

  std::string_view view() const {
    if (size_ < Size) return {bytes_.data(), size_};
    Far far{};
    std::memcpy(&far, bytes_.data(), sizeof far);
    return {far.data, far.size};
  }

 private:
  struct Far {
    char* data;
    std::size_t size;
  };
  static_assert(Size > sizeof(Far));

  std::array<char, Size - 1> bytes_{};
  std::uint8_t size_ = 0;
};

using Payload = SmallBytes<32>;

}  // namespace tidegate
