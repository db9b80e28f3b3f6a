#include "formats/parquet/value_dictionary.hpp"

#include <functional>
#include <limits>
#include <utility>

#include "base/fast_text.hpp"

namespace tidegate::pages {

template <class IsSame>
[[gnu::always_inline]] inline ValueDictionary::Slot& ValueDictionary::slot_for(std::uint64_t word,
                                                                               IsSame is_same) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = word * golden_ratio >> std::countl_zero(mask);; at = (at + 1) & mask) {
    if (Slot& slot = slots_[at]; slot.end == 0 || (slot.word == word && is_same(slot))) return slot;
  }
}

bool ValueDictionary::insert(Slot& slot, std::uint64_t word, std::string_view value) {
  if (values_.size() + value.size() > most_bytes || size_ > std::numeric_limits<std::uint16_t>::max())
    return false;
  values_.append(value);
  slot = {word, static_cast<std::uint32_t>(values_.size()), static_cast<std::uint16_t>(size_++)};
  if (2 * size_ < slots_.size()) return true;
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (old.end != 0) slot_for(old.word, [](const Slot& /*other*/) { return false; }) = old;
  }
  return true;
}

template <class Whole>
bool ValueDictionary::add_words(std::string_view values, Buffer<std::uint16_t>& indexes) {
  indexes.resize(values.size() / sizeof(Whole));
  const char* value = values.data();
  for (std::uint16_t& index : indexes) {
    const std::uint64_t word = load<Whole>(value);
    Slot& slot = slot_for(word, [](const Slot& /*same*/) { return true; });
    index = slot.end != 0 ? slot.index : static_cast<std::uint16_t>(size_);
    if (slot.end == 0 && !insert(slot, word, {value, sizeof(Whole)})) return false;
    value += sizeof(Whole);
  }
  return true;
}

bool ValueDictionary::add_texts(std::string_view values, Buffer<std::uint16_t>& indexes) {
  indexes.clear();
  std::uint16_t index = 0;
  for (std::string_view last; !values.empty(); values.remove_prefix(last.size())) {
    const std::string_view value =
        values.substr(0, width_ != 0 ? width_ : sizeof(std::uint32_t) + load<std::uint32_t>(values.data()));
    // A status or a verdict mostly repeats the one before it.
    if (!same_text(std::exchange(last, value), value)) {
      const std::uint64_t hash = std::hash<std::string_view>()(value);
      Slot& slot = slot_for(hash, [&](const Slot& known) {
        return known.end >= value.size() &&
               values_[Span::between(known.end - value.size(), known.end)] == value;
      });
      index = slot.end != 0 ? slot.index : static_cast<std::uint16_t>(size_);
      if (slot.end == 0 && !insert(slot, hash, value)) return false;
    }
    indexes.push_back(index);
  }
  return true;
}

bool ValueDictionary::add(std::string_view values, Buffer<std::uint16_t>& indexes) {
  constexpr std::size_t fewest_slots = 16;
  if (slots_.empty()) slots_.resize(fewest_slots);
  const std::size_t bytes_before = values_.size();
  const std::size_t size_before = size_;
  const bool fits = width_ == sizeof(std::uint64_t)   ? add_words<std::uint64_t>(values, indexes)
                    : width_ == sizeof(std::uint32_t) ? add_words<std::uint32_t>(values, indexes)
                                                      : add_texts(values, indexes);
  if (fits && values_.size() - bytes_before + indexes.size() * index_bits() / 8 <= values.size()) return true;
  values_.truncate(bytes_before);
  size_ = size_before;
  slots_ = std::vector<Slot>();
  return false;
}

}  // namespace tidegate::pages
