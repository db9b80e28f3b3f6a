#include "connectors/iceberg/parquet_footer.hpp"

#include <functional>
#include <set>

#include "base/failure.hpp"
#include "base/varint.hpp"

namespace tidegate::iceberg {
namespace {

constexpr std::size_t trailer_bytes = 8;

std::string_view take_bytes_of(std::string_view& input, std::uint64_t count) {
  if (count > input.size()) throw Failure("it is cut short");
  const std::string_view taken = input.substr(0, count);
  input.remove_prefix(count);
  return taken;
}

std::uint64_t take_unsigned(std::string_view& input) {
  const std::optional<std::uint64_t> value = take_varint(input);
  if (!value) throw Failure("a number in it is cut short or too long");
  return *value;
}

/// Reads Thrift's compact protocol. Throws a Failure for bytes that do not follow it.
class ThriftReader {
 public:
  enum Type : unsigned { yes = 1, no, i8, i16, i32, i64, real, binary, list, set, map, structure };
  /// Reads a field's value and returns true, or returns false to have it skipped.
  using Field = std::function<bool(std::int64_t id, Type type)>;

  explicit ThriftReader(std::string_view bytes) : rest_(bytes) {}

  std::int64_t integer() { return unzigzag(take_unsigned(rest_)); }
  std::string_view text() { return take_bytes_of(rest_, take_unsigned(rest_)); }

  void fields(const Field& visit) {
    const Nesting nesting(depth_);
    std::int64_t id = 0;
    for (unsigned header = byte(); header != 0; header = byte()) {
      id = header >> 4U == 0 ? static_cast<std::int16_t>(integer()) : id + (header >> 4U);
      const auto type = static_cast<Type>(header & 0xfU);
      // A field's header holds a boolean's value.
      if (type != yes && type != no && !visit(id, type)) skip(type);
    }
  }

  /// Visits the one field of a structure that has this id and type.
  void field(std::int64_t wanted, Type kind, const std::function<void()>& visit) {
    fields([&](std::int64_t id, Type type) {
      if (id == wanted && type == kind) visit();
      return id == wanted && type == kind;
    });
  }

  void items(const std::function<void(Type)>& visit) {
    const Nesting nesting(depth_);
    const unsigned header = byte();
    for (std::uint64_t left = header >> 4U == 0xfU ? take_unsigned(rest_) : header >> 4U; left > 0; --left)
      visit(static_cast<Type>(header & 0xfU));
  }

  void skip(Type type) {
    if (type == yes || type == no || type == i8) {
      byte();
    } else if (type == i16 || type == i32 || type == i64) {
      integer();
    } else if (type == real) {
      take_bytes_of(rest_, sizeof(double));
    } else if (type == binary) {
      text();
    } else if (type == list || type == set) {
      items([this](Type item) { skip(item); });
    } else if (type == structure) {
      fields([](std::int64_t /*id*/, Type /*type*/) { return false; });
    } else {
      throw Failure("a type that Parquet does not use");
    }
  }

 private:
  struct Nesting {
    explicit Nesting(int& counter) : depth(counter) {
      constexpr int deepest = 32;
      if (++depth > deepest) throw Failure("nested too deeply");
    }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth; }
    int& depth;
  };

  unsigned byte() { return static_cast<unsigned char>(take_bytes_of(rest_, 1).front()); }

  std::string_view rest_;
  int depth_ = 0;
};

using Thrift = ThriftReader::Type;

/// The column's index among the schema's leaves, which is also its index in each row group.
std::optional<std::size_t> find_leaf(ThriftReader in, std::int64_t field_id) {
  constexpr std::int64_t schema = 2, physical_type = 1, iceberg_id = 9;
  std::optional<std::size_t> found;
  std::size_t leaves = 0;
  const auto read_element = [&](Thrift /*structure*/) {
    bool is_leaf = false, is_wanted = false;
    in.fields([&](std::int64_t id, Thrift type) {
      is_leaf |= id == physical_type;
      if (id != iceberg_id || type != Thrift::i32) return false;
      is_wanted = in.integer() == field_id;
      return true;
    });
    if (is_leaf && is_wanted) found = leaves;
    leaves += is_leaf ? 1 : 0;
  };
  in.field(schema, Thrift::list, [&] { in.items(read_element); });
  return found;
}

/// Reads a column chunk's metadata, and returns its value if its two bounds are equal.
std::optional<std::string_view> only_value_of_chunk(ThriftReader& in) {
  constexpr std::int64_t meta_data = 3, statistics = 12, max_value = 5, min_value = 6;
  std::optional<std::string_view> least, greatest;
  const auto read_bound = [&](std::int64_t id, Thrift type) {
    if (type != Thrift::binary || (id != min_value && id != max_value)) return false;
    (id == min_value ? least : greatest) = in.text();
    return true;
  };
  in.field(meta_data, Thrift::structure,
           [&] { in.field(statistics, Thrift::structure, [&] { in.fields(read_bound); }); });
  // Parquet may truncate bounds too, but they still enclose every value, so equal ones are exact.
  return least == greatest ? least : std::nullopt;
}

}  // namespace

std::size_t parquet_footer_size(std::string_view tail) {
  if (tail.size() < trailer_bytes || !tail.ends_with("PAR1")) return 0;
  const std::string_view length = tail.substr(tail.size() - trailer_bytes, 4);
  std::size_t size = 0;
  for (auto byte = length.rbegin(); byte != length.rend(); ++byte)
    size = size << 8U | static_cast<unsigned char>(*byte);
  return size + trailer_bytes;
}

std::optional<std::string> constant_column_value(std::string_view tail, std::int64_t field_id) {
  constexpr std::int64_t row_groups = 4, columns = 1;
  const std::size_t size = parquet_footer_size(tail);
  if (size == 0 || size > tail.size()) return std::nullopt;
  ThriftReader in(tail.substr(tail.size() - size));
  std::set<std::optional<std::string_view>> values;
  try {
    const std::optional<std::size_t> leaf = find_leaf(in, field_id);
    const auto read_group = [&](Thrift /*structure*/) {
      std::size_t place = 0;
      in.field(columns, Thrift::list, [&] {
        in.items([&](Thrift /*structure*/) {
          const auto value = only_value_of_chunk(in);
          if (place++ == leaf) values.insert(value);
        });
      });
    };
    in.field(row_groups, Thrift::list, [&] { in.items(read_group); });
  } catch (const Failure&) {
    return std::nullopt;
  }
  if (values.size() != 1 || !*values.begin()) return std::nullopt;
  return std::string(**values.begin());
}

}  // namespace tidegate::iceberg
