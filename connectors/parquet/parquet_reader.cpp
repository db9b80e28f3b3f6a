#include "connectors/parquet/parquet_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "base/failure.hpp"
#include "base/fast_text.hpp"
#include "connectors/parquet/module_loader.hpp"

namespace tidegate {
namespace {

constexpr std::string_view parquet_magic = "PAR1";
constexpr std::string_view encrypted_magic = "PARE";
/// A file has the magic, the footer, the footer's length in four bytes, and the magic again.
constexpr std::size_t shortest_file = 12;
constexpr std::size_t mebibyte = std::size_t{1} << 20U;

std::string bytes_of(RandomAccessInput& input, std::uint64_t offset, std::size_t count) {
  std::string bytes(count, '\0');
  input.read(offset, count, bytes.data());
  return bytes;
}

bool ends_with_magic(RandomAccessInput& input) {
  return input.size() >= shortest_file && bytes_of(input, input.size() - 4, 4) == parquet_magic;
}

/// Whether one is the other, or a member of it.
bool overlap(const std::string& column, const std::string& field) {
  return column == field || column.starts_with(field + '.') || field.starts_with(column + '.');
}

/// Arrow's messages may quote a file's bytes, and go on with further lines.
std::string first_line(std::string_view message) {
  constexpr std::size_t longest = 200;
  std::string line(message.substr(0, std::min(longest, message.find('\n'))));
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return line;
}

}  // namespace

bool is_unfinished_parquet(RandomAccessInput& input) {
  if (input.size() >= 4 && bytes_of(input, 0, 4) == "ARRO") return !is_arrow_file(input);
  return !ends_with_magic(input) &&
         parquet_magic.starts_with(bytes_of(input, 0, std::min<std::size_t>(input.size(), 4)));
}

ParquetReader::ParquetReader(RandomAccessInput& input, Options options, std::int64_t skipped)
    : input_(input), options_(std::move(options)), next_(skipped) {}

void ParquetReader::fail(const std::string& cause) const {
  throw Failure(fmt::format("cannot read {}{}: {}", options_.name,
                            next_ == 0 ? "" : fmt::format(" after row {}", next_), cause));
}

Chunk ParquetReader::read(std::size_t bytes, Position position) {
  fetch(bytes);
  if (rows_ == 0 && schema_) {
    auto empty = std::make_shared<ArrowBatch>();
    empty->schema = schema_;
    return {.format = std::move(empty)};
  }
  if (ended()) return {};
  const auto left = static_cast<std::size_t>(batch_end_ - next_);
  const std::size_t wanted = std::max<std::size_t>(1, bytes / row_bytes_);
  const std::size_t count = left <= wanted + wanted / 2 ? left : wanted;
  Chunk chunk = make_arrow_chunk(batch_, static_cast<std::size_t>(next_ - batch_begin_), count, position);
  next_ += static_cast<std::int64_t>(count);
  shares_memory_ = true;
  // The feeder looks at the start of every file, and may not come back for long. Thousands of files must not
  // keep their pages meanwhile.
  const bool is_first = !std::exchange(has_read_, true);
  if ((is_first && !options_.is_among_few) || ended()) close();
  return chunk;
}

void ParquetReader::fetch(std::size_t bytes) {
  while (!ended() && (!batch_ || next_ >= batch_end_)) {
    try {
      fetch_once(bytes);
    } catch (const std::invalid_argument& damage) {
      fail("it is damaged: " + first_line(damage.what()));
    } catch (const std::bad_alloc&) {
      if (asked_rows_ == 1 && !shares_memory_) {
        fail(
            fmt::format("its pages need more than {} MiB of memory at once. If it is not damaged, raise "
                        "`limits.record_bytes`, or write it with smaller pages",
                        memory_limit_ / mebibyte));
      }
      // The rows are larger than those before them, so the row group is read again in smaller batches.
      batch_rows_ = std::max<std::size_t>(1, asked_rows_ / 16);
      crowded_until_ = group_end_;
      close();
    }
  }
}

void ParquetReader::fetch_once(std::size_t bytes) {
  if (!file_) return open();
  if (batch_end_ == group_end_) start_row_group();
  constexpr std::size_t first_rows = 64;
  // Rows that an earlier read has returned are passed over in large steps.
  const std::size_t step = batch_end_ < next_ ? std::max(bytes, mebibyte) : bytes;
  asked_rows_ = std::clamp<std::size_t>(row_bytes_ == 0 ? first_rows : step / row_bytes_, 1, batch_rows_);
  if (batch_end_ < next_) asked_rows_ = std::min(asked_rows_, static_cast<std::size_t>(next_ - batch_end_));
  batch_.reset();
  ParquetFile::Batch fetched = file_->next(asked_rows_);
  if (fetched.needs_restart) {
    batch_end_ = group_end_;
    return;
  }
  if (fetched.rows == 0 || fetched.rows > static_cast<std::size_t>(group_end_ - batch_end_))
    throw std::invalid_argument("a row group does not have the rows that the footer claims");
  batch_begin_ = batch_end_;
  batch_end_ += static_cast<std::int64_t>(fetched.rows);

  constexpr std::size_t least_row_bytes = 8;
  row_bytes_ = least_row_bytes + fetched.bytes / fetched.rows;
  for (const ArrowType& column : schema_->children) row_bytes_ += column.label.size();
  auto batch = std::make_shared<ArrowBatch>();
  batch->schema = schema_;
  batch->array = std::move(fetched.array);
  batch->record_bytes = options_.record_bytes;
  batch_ = std::move(batch);
}

void ParquetReader::check_footer() const {
  if (is_unfinished_parquet(input_))
    fail("it has no Parquet footer, so it was cut short or is still being written");
  const std::size_t count = std::min<std::size_t>(input_.size(), 8);
  const std::string end = bytes_of(input_, input_.size() - count, count);
  if (end.ends_with("ARROW1")) return;
  if (end.ends_with(encrypted_magic)) fail("it is encrypted, and tidegate reads no encrypted Parquet");
  if (input_.size() < shortest_file || !end.ends_with(parquet_magic)) {
    fail(
        "it is not a Parquet file. If it is compressed as a whole, unpack it; if it has another format, set "
        "`format`");
  }
  constexpr std::size_t longest_footer = 64 * mebibyte;
  const auto footer = load<std::uint32_t>(end.data());
  if (footer > input_.size() - shortest_file) fail("it is damaged: its footer is longer than the file");
  if (footer > longest_footer) fail("its footer is longer than 64 MiB; write it with fewer row groups");
}

void ParquetReader::open() {
  if (columns_.empty()) check_footer();
  constexpr std::size_t local_buffer = std::size_t{64} << 10U;
  const std::size_t remote_buffer = 32 * mebibyte / std::max<std::size_t>(columns_.size(), 4);
  asked_rows_ = 1;
  file_.reset(module_function<OpenParquetFile>("tidegate_open_parquet_file")(
      input_, options_.is_remote && has_read_ ? std::max(remote_buffer, local_buffer) : local_buffer));
  if (columns_.empty()) choose_columns();
  // Each column holds a page and a dictionary, which writers keep to about a mebibyte.
  memory_limit_ = std::max(256 * mebibyte, 16 * options_.record_bytes) +
                  std::min(768 * mebibyte, 3 * mebibyte * columns_.size());
  file_->limit_memory(memory_limit_);
  std::int64_t rows = 0;
  group_ends_ = file_->row_groups();
  for (std::int64_t& group : group_ends_) {
    if (group < 0 || __builtin_add_overflow(rows, group, &rows))
      throw std::invalid_argument("a row group claims an impossible number of rows");
    group = rows;
  }
  rows_ = columns_.empty() ? 0 : rows;
  if (rows == 0 && !columns_.empty()) use_schema(*file_->start(0, columns_));
}

void ParquetReader::close() {
  batch_.reset();
  file_.reset();
  batch_begin_ = batch_end_ = group_end_ = 0;
  shares_memory_ = false;
}

void ParquetReader::choose_columns() {
  const std::vector<std::string> names = file_->columns();
  const auto is_stored = [&](const std::string& field) {
    return std::ranges::any_of(names, [&](const std::string& column) { return overlap(column, field); });
  };
  const bool takes_all = !options_.fields || !std::ranges::all_of(options_.expected, is_stored) ||
                         std::ranges::none_of(*options_.fields, is_stored);
  for (std::size_t column = 0; column < names.size(); ++column) {
    const auto is_in = [&](const std::string& field) { return overlap(names[column], field); };
    if (takes_all || std::ranges::any_of(*options_.fields, is_in))
      columns_.push_back(static_cast<int>(column));
  }
}

void ParquetReader::start_row_group() {
  const auto group =
      static_cast<std::size_t>(std::ranges::upper_bound(group_ends_, next_) - group_ends_.begin());
  batch_end_ = group == 0 ? 0 : group_ends_[group - 1];
  group_end_ = group_ends_[group];
  if (group_end_ > crowded_until_) batch_rows_ = most_batch_rows;
  use_schema(*file_->start(group, columns_));
}

void ParquetReader::use_schema(const ArrowSchema& schema) {
  try {
    if (!schema_) schema_ = std::make_shared<const ArrowType>(ArrowType::of(schema));
  } catch (const Failure& refusal) {
    fail(refusal.what());
  }
}

}  // namespace tidegate
