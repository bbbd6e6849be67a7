// Makes the columns that recipe.go describes. No thread depends on another, and speed matters little.
namespace wf {

enum class Format : u64 { INT32, INT64, SPARSE, FLOAT, DECIMAL, BELOW, HEX, PADDED, LIST, SIZED };
enum class Step : u64 { VALUES, VALIDITY, TOTALS, CONTENTS };

constexpr u64 ZIPF_STEPS = 1024;

struct Args {
  Step step;
  u64 items;  // Rows for VALUES, and groups of rows for the other steps.
  u64 rows, group_rows;
  void* out;
  u8* contents;
  const u64* starts;
  u64 run, seed, zipf, k, heavy, heavy_seed, stride;
  Format format;
  u64 size, null_seed, null_tenths, payload_seed;
  u64 quantiles[ZIPF_STEPS + 1];
};

WF_FN u64 h(u64 x) {
  x += 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

WF_FN u64 r(u64 i, u64 seed) { return h(i + (seed << 40)); }

WF_FN u64 id_of(const Args& a, u64 row) {
  u64 x = a.run ? row / a.run : row;
  if (a.seed) x = r(x, a.seed);
  if (a.zipf) {
    const u64 low = a.quantiles[x % ZIPF_STEPS], width = a.quantiles[x % ZIPF_STEPS + 1] - low;
    x = width ? low + x / ZIPF_STEPS % width : low;
  }
  if (a.k) x %= a.k;
  if (r(row, a.heavy_seed) % 100 < a.heavy) x = 0;
  return a.stride ? x * a.stride : x;
}

WF_FN bool is_valid(const Args& a, u64 row) { return r(row, a.null_seed) % 10 >= a.null_tenths; }

WF_FN void write_value(const Args& a, u64 row) {
  const u64 id = id_of(a, row);
  u64* words = static_cast<u64*>(a.out);
  if (a.format == Format::INT32) static_cast<u32*>(a.out)[row] = u32(id);
  if (a.format == Format::INT64) words[row] = id;
  if (a.format == Format::SPARSE) words[row] = h(id);
  if (a.format == Format::FLOAT) words[row] = id % 16 == 15 ? 0x7ff8000000000000 : bit_cast<u64>(f64(id) / 4);
  if (a.format == Format::DECIMAL) words[2 * row] = h(id), words[2 * row + 1] = id;
  if (a.format == Format::BELOW) static_cast<u8*>(a.out)[row] = id < a.size;
}

// The bytes of a string or the elements of a list.
WF_FN u64 length_of(const Args& a, u64 row, u64 id) {
  if (!is_valid(a, row)) return 0;
  if (a.format == Format::HEX) return 8 + id % 9;
  if (a.format == Format::PADDED) return a.size;
  return a.format == Format::LIST ? 1 + id % 4 : id;
}

WF_FN u8 hex_digit(u64 id, u64 place) {
  const u8 digit = h(id) >> (60 - 4 * place) & 15;
  return digit < 10 ? '0' + digit : 'a' + digit - 10;
}

WF_FN void write_contents(const Args& a, u64 id, u64 start, u64 length) {
  u64* elements = reinterpret_cast<u64*>(a.contents);
  for (u64 j = 0; j < length; j++) {
    if (a.format == Format::HEX) a.contents[start + j] = hex_digit(id, j);
    if (a.format == Format::PADDED) a.contents[start + j] = j + 16 < length ? '/' : hex_digit(id, j + 16 - length);
    if (a.format == Format::LIST) elements[start + j] = h(id + j);
    if (a.format == Format::SIZED) elements[start + j] = r(start + j, a.payload_seed);
  }
}

WF_FN void write_group(const Args& a, u64 group) {
  const u64 first = group * a.group_rows, end = first + a.group_rows < a.rows ? first + a.group_rows : a.rows;
  u32* words = static_cast<u32*>(a.out);
  u64 sum = a.step == Step::CONTENTS ? a.starts[group] : 0;
  for (u64 row = first; row < end; row++) {
    if (a.step == Step::VALIDITY) {
      sum += u64(is_valid(a, row)) << (row - first);
      continue;
    }
    const u64 id = id_of(a, row), length = length_of(a, row, id);
    if (a.step == Step::CONTENTS) {
      write_contents(a, id, sum, length);
      words[row + 1] = u32(sum + length);
    }
    sum += length;
  }
  if (a.step == Step::VALIDITY) words[group] = u32(sum);
  if (a.step == Step::TOTALS) static_cast<u64*>(a.out)[group] = sum;
  if (a.step == Step::CONTENTS && group == 0) words[0] = 0;
}

WF_KERNEL(Args, a) {
  const u64 threads = u64(grid_blocks()) * BLOCK;
  for (u64 i = u64(block_index()) * BLOCK + thread_index(); i < a.items; i += threads) {
    a.step == Step::VALUES ? write_value(a, i) : write_group(a, i);
  }
}

}  // namespace wf
