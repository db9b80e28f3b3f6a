#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/json.hpp"
#include "base/random_id.hpp"
#include "base/varint.hpp"

namespace tidegate::iceberg {

/// Writes an Avro container file, in one block. Avro's C library cannot, since it drops Iceberg's field ids
/// from a schema and has no way to add metadata.
class AvroWriter {
 public:
  AvroWriter& put(std::int64_t number) {
    out_.commit(write_varint(out_.room(max_varint_length), zigzag(number)));
    return *this;
  }
  AvroWriter& put(const std::string& text) {
    put(std::ssize(text)).out_.append(text);
    return *this;
  }
  AvroWriter& put(bool flag) {
    out_.append(flag ? '\1' : '\0');
    return *this;
  }
  /// A union of null and the type.
  template <class T>
  AvroWriter& put(const std::optional<T>& value) {
    return value ? branch(1).put(*value) : branch(0);
  }
  AvroWriter& branch(std::int64_t number) { return put(number); }
  /// An array or a map.
  template <class Range, class PutItem>
  AvroWriter& put_all(const Range& items, PutItem put_item) {
    if (!items.empty()) put(static_cast<std::int64_t>(items.size()));
    for (const auto& item : items) put_item(item);
    return put(std::int64_t{0});
  }
  template <class Key, class Mapped>
  AvroWriter& put(const std::map<Key, Mapped>& pairs) {
    return put_all(pairs, [&](const auto& pair) { put(pair.first).put(pair.second); });
  }

  /// The file, if so many records have been put.
  std::string file(const Json& schema, std::map<std::string, std::string> metadata,
                   std::size_t records) const {
    metadata["avro.schema"] = schema.dump();
    metadata["avro.codec"] = "null";
    const std::array marker{random_id(), random_id()};
    const std::string_view sync(reinterpret_cast<const char*>(marker.data()), sizeof marker);
    AvroWriter whole;
    whole.out_.append("Obj\1");
    whole.put(metadata).out_.append(sync);
    if (records > 0)
      whole.put(static_cast<std::int64_t>(records)).put(std::string(out_.view())).out_.append(sync);
    return std::string(whole.out_.view());
  }

 private:
  Bytes out_;
};

}  // namespace tidegate::iceberg
