#pragma once

#include <arrow/result.h>
#include <parquet/exception.h>

#include <utility>

// A part of the module.
namespace tidegate {

template <class Value>
Value value_of(arrow::Result<Value> result) {
  PARQUET_THROW_NOT_OK(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace tidegate
