#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The little of a Parquet file's footer that tells whether a column has one value. A manifest cannot, since
// it cuts texts short.
namespace tidegate::iceberg {

/// How many bytes at the end of a file the footer takes, by the last of them. Zero unless it is plain
/// Parquet.
std::size_t parquet_footer_size(std::string_view tail);

/// The value that every row group has as both bounds of the column with this field id, in Parquet's plain
/// encoding. Nothing if there is none, or `tail` does not end with a whole footer.
std::optional<std::string> constant_column_value(std::string_view tail, std::int64_t field_id);

}  // namespace tidegate::iceberg
