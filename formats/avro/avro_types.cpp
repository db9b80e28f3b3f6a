#include <algorithm>
#include <vector>

#include "formats/avro/avro_schema.hpp"

namespace tidegate::avro {
namespace {

class ColumnTyper {
 public:
  ColumnType of(const Type& type) {
    if (std::ranges::count(way_, &type) > 0 || way_.size() > MessageSchema::max_depth ||
        ++parts_ > MessageSchema::max_type_parts)
      return ColumnType::of(Column::json);
    way_.push_back(&type);
    ColumnType found = type.logical == Logical::none ? of_plain(type) : of_logical(type);
    way_.pop_back();
    return found;
  }

 private:
  using Column = ColumnType::Kind;

  static ColumnType of_logical(const Type& type) {
    constexpr std::int64_t micros = 1'000'000;
    if (type.logical == Logical::decimal) return ColumnType::decimal(ColumnType::max_precision, type.scale);
    if (type.logical == Logical::timestamp || type.logical == Logical::local_timestamp)
      return ColumnType::timestamp(type.logical == Logical::timestamp ? "UTC" : "", type.per_second > micros);
    if (type.logical == Logical::date) return ColumnType::of(Column::date);
    return ColumnType::of(type.logical == Logical::duration ? Column::json : Column::varchar);
  }

  ColumnType of_plain(const Type& type) {
    ColumnType found;
    switch (type.kind) {
      case Kind::null:
        return found;
      case Kind::boolean:
        return ColumnType::of(Column::boolean);
      case Kind::integer:
        return ColumnType::of(Column::bigint);
      case Kind::float32:
      case Kind::float64:
        return ColumnType::of(Column::real);
      case Kind::map:
        return ColumnType::of(Column::json);
      case Kind::array:
        return ColumnType::list_of(of(*type.parts.front()));
      case Kind::choice:
        for (const Type* branch : type.parts) found.widen(of(*branch));
        return found;
      case Kind::record:
        found.kind = Column::record;
        for (std::size_t field = 0; field < type.parts.size(); ++field)
          found.add_member(type.names[field], of(*type.parts[field]).settled());
        return found;
      default:
        return ColumnType::of(Column::varchar);
    }
  }

  std::vector<const Type*> way_;
  std::size_t parts_ = 0;
};

}  // namespace

ColumnType Schema::record_type(std::string_view /*value*/) const {
  return ColumnTyper().of(*root_);
}

}  // namespace tidegate::avro
