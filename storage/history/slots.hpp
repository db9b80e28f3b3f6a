#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace tidegate {

/// Values by small numbers, from 0. The number of a value that was taken out is given to a later one.
template <class Value>
class Slots {
 public:
  std::uint32_t add(Value value) {
    if (vacancies_.empty()) {
      values_.push_back(std::move(value));
      return static_cast<std::uint32_t>(values_.size() - 1);
    }
    const std::uint32_t number = vacancies_.back();
    vacancies_.pop_back();
    values_[number] = std::move(value);
    return number;
  }

  const Value& operator[](std::uint32_t number) const { return values_[number]; }

  Value take(std::uint32_t number) {
    vacancies_.push_back(number);
    return std::move(values_[number]);
  }

 private:
  std::vector<Value> values_;
  std::vector<std::uint32_t> vacancies_;
};

}  // namespace tidegate
