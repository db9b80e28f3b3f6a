#pragma once

#include <arrow/array/array_dict.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/future.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <new>
#include <stdexcept>

#include "connectors/parquet/parquet_file.hpp"

// A part of module.cpp: how Arrow's readers get their bytes and their memory.
namespace tidegate {

/// Refuses an allocation before it is made, so that no size in a file is taken on trust.
class LimitedPool final : public arrow::ProxyMemoryPool {
 public:
  LimitedPool() : ProxyMemoryPool(arrow::system_memory_pool()) {}

  arrow::Status Allocate(std::int64_t size, std::int64_t alignment, std::uint8_t** out) override {
    ARROW_RETURN_NOT_OK(admit(size));
    return ProxyMemoryPool::Allocate(size, alignment, out);
  }
  arrow::Status Reallocate(std::int64_t old_size, std::int64_t new_size, std::int64_t alignment,
                           std::uint8_t** pointer) override {
    ARROW_RETURN_NOT_OK(admit(new_size - old_size));
    return ProxyMemoryPool::Reallocate(old_size, new_size, alignment, pointer);
  }
  void Free(std::uint8_t* buffer, std::int64_t size, std::int64_t alignment) override {
    ProxyMemoryPool::Free(buffer, size, alignment);
    taken_ -= size;
  }

  std::int64_t limit = std::int64_t{128} << 20U;  ///< At first, enough for a footer.
  bool has_refused = false;

 private:
  arrow::Status admit(std::int64_t more) {
    if (more > limit - taken_) {
      has_refused = true;
      return arrow::Status::OutOfMemory("beyond the limit");
    }
    taken_ += more;
    return arrow::Status::OK();
  }

  std::atomic<std::int64_t> taken_ = 0;
};

/// Arrow expects no exception from its input, so one is kept here until Arrow has returned.
class ArrowInput final : public arrow::io::RandomAccessFile {
 public:
  ArrowInput(RandomAccessInput& input, arrow::MemoryPool* pool)
      : input_(input), pool_(pool), size_(static_cast<std::int64_t>(input.size())) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> GetSize() override { return size_; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Seek(std::int64_t position) override {
    if (position < 0 || position > size_) return arrow::Status::Invalid("an offset lies outside the file");
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<std::int64_t> Read(std::int64_t count, void* out) override {
    count = std::clamp<std::int64_t>(count, 0, size_ - position_);
    try {
      input_.read(static_cast<std::uint64_t>(position_), static_cast<std::size_t>(count),
                  static_cast<char*>(out));
    } catch (const std::exception&) {
      failure = std::current_exception();
      return arrow::Status::IOError("the input failed");
    }
    position_ += count;
    return count;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t count) override {
    count = std::clamp<std::int64_t>(count, 0, size_ - position_);
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(count, pool_));
    ARROW_RETURN_NOT_OK(Read(count, buffer->mutable_data()));
    return buffer;
  }

  // Arrow's own would read on another thread, which could outlive the input and the pool.
  using Later = arrow::Future<std::shared_ptr<arrow::Buffer>>;
  Later ReadAsync(const arrow::io::IOContext& /*context*/, std::int64_t position, std::int64_t count,
                  bool may_be_short) override {
    return Later::MakeFinished(ReadAt(position, count, may_be_short));
  }
  Later ReadAsync(const arrow::io::IOContext& context, std::int64_t position, std::int64_t count) override {
    return ReadAsync(context, position, count, true);
  }

  std::exception_ptr failure;

 private:
  RandomAccessInput& input_;
  arrow::MemoryPool* pool_;
  std::int64_t size_;
  std::int64_t position_ = 0;
};

/// An empty structure of Arrow's C interface, which is released with its last pointer, before `pool` is.
template <class Exported>
std::shared_ptr<Exported> make_exported(std::shared_ptr<arrow::MemoryPool> pool) {
  return {new Exported{}, [pool = std::move(pool)](Exported* exported) {
            if (exported->release != nullptr) exported->release(exported);
            delete exported;
          }};
}

/// A dictionary is shared by many batches, so it counts by the values that this one takes from it.
inline std::int64_t value_bytes(const arrow::Array& array) {
  if (array.type_id() != arrow::Type::DICTIONARY) return arrow::util::TotalBufferSize(array);
  const arrow::Array& values = *static_cast<const arrow::DictionaryArray&>(array).dictionary();
  return array.length() * (arrow::util::TotalBufferSize(values) / std::max<std::int64_t>(1, values.length()));
}

/// Gives whatever Arrow throws one of the causes that ParquetFile names.
template <class Work>
void guarded(const ArrowInput& input, const LimitedPool& pool, Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (input.failure) std::rethrow_exception(input.failure);
    if (pool.has_refused) throw std::bad_alloc();
    throw std::invalid_argument(error.what());
  }
}

}  // namespace tidegate
