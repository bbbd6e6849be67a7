// Window functions. A place is a position in the sorted order, and a row is one in the input.
#pragma once
#include "fn_value.cuh"
#include "sort_groups.cuh"
#include "tiles.cuh"

namespace wf {

// A fixed-width column, or without data a constant.
struct WindowInput {
  const void* data;
  const u32* validity;  // May be null.
  u64 first_bit;
  i64 constant;

  WF_FN bool valid(Row row) const {
    const u32 bit = u32(first_bit) + row;
    return !validity || load(validity + bit / 32) >> (bit % 32) & 1;
  }
  template <class T>
  WF_FN T value(Row row) const {
    return data ? load(static_cast<const T*>(data) + row) : T(constant);
  }
};

// A new column, and where to report that a row has no result.
struct WindowOutput {
  MappedRows<SameRow> rows;
  const Row* places;
  void* data;
  u32* validity;  // Null if no result is.
  u64* reply;

  // The grid calls it, and stores the fn::Value<T> f(row, place) for each row.
  template <class T, class F>
  WF_FN void fill(F f) const {
    constexpr int N = LANE_ROWS<2>;
    for_each_batch<N>(rows, [&](const RowBatch<N>& batch) {
      T values[N];
      bool valid[N];
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        const fn::Value<T> v = f(batch.rows[j], load(places + batch.rows[j]));
        values[j] = v.value, valid[j] = v.valid;
        if (v.error) store_relaxed(reply, u64(1));
      }
      batch.store(static_cast<T*>(data), values);
      if (validity) batch.store_bits(validity, valid);
    });
  }
};

struct WindowSpan {
  Row begin, end;
  WF_FN u32 size() const { return end - begin; }
  WF_FN static WindowSpan around(const SortGroups& groups, Row place) {
    const u32 group = groups(place);
    return {groups.begin(group), groups.end(group)};
  }
};

// These agree with package window.
enum WindowBoundKind { BOUND_EDGE, BOUND_ROWS, BOUND_PEERS, BOUND_VALUES };
enum WindowRanking { ROW_NUMBER, RANK, DENSE_RANK, PERCENT_RANK, CUME_DIST, NTILE };
enum WindowChoice { CHOOSE_LAG, CHOOSE_LEAD, CHOOSE_NTH, CHOOSE_LAST };

struct WindowBound {
  u64 kind;
  u64 backward;
  u64 low, high;  // The distance: a count of rows, 128 bits in the key's units, or in low an f64.
};

// The one order key of a range with an offset, in sorted order.
struct WindowKey {
  WindowInput values;
  u64 width, is_signed, is_float, descending, nulls_first;

  // A number that grows along the order.
  WF_FN u128 along(u128 ascending) const { return descending ? ~ascending : ascending; }
  WF_FN u128 along_floats(f64 v) const { return along(float_order(canonical_bits(v), SORT_SIGN)); }
  WF_FN f64 float_at(Row place) const { return width == 4 ? values.value<f32>(place) : values.value<f64>(place); }

  WF_FN u128 at(Row place) const {
    if (is_float) return along_floats(float_at(place));
    if (width == 16) return along(values.value<u128>(place) ^ u128(1) << 127);
    const Row places[1] = {place};
    const bool valid[1] = {true};
    u64 bits[1];
    sort_load_any(static_cast<const u8*>(values.data), u32(width), places, valid, bits);
    return along((bits[0] ^ is_signed << (8 * width - 1)) + (u128(1) << 127));
  }

  // What at would give for the key moved by the bound. No key lies at the ends that it is held to.
  WF_FN u128 moved(Row place, const WindowBound& bound) const {
    if (is_float)
      return along_floats(float_at(place) + (bound.backward != descending ? -1 : 1) * bit_cast<f64>(bound.low));
    const u128 own = at(place), distance = u128(bound.high) << 64 | bound.low;
    return bound.backward ? own - lesser(distance, own) : own + lesser(distance, ~own);
  }
};

struct WindowFrame {
  SortGroups partitions, peers;
  WindowKey key;
  WindowBound bounds[2];

  // The first place of the frame, or the one after its last.
  WF_FN Row edge(Row place, WindowSpan partition, bool end) const {
    const WindowBound& bound = bounds[end];
    if (bound.kind == BOUND_EDGE) return end ? partition.end : partition.begin;
    if (bound.kind == BOUND_ROWS) {
      const i64 to = i64(place) + end + (bound.backward ? -i64(bound.low) : i64(bound.low));
      return Row(lesser<i64>(greater<i64>(to, partition.begin), partition.end));
    }
    if (bound.kind == BOUND_PEERS || !key.values.valid(place))
      return end ? peers.end(peers(place)) : peers.begin(peers(place));
    const u128 target = key.moved(place, bound);
    return first_where(partition.begin, partition.end, [&](Row other) {
      const u128 theirs = key.at(other);
      return key.values.valid(other) ? theirs > target || (theirs == target && !end) : !key.nulls_first;
    });
  }

  WF_FN WindowSpan operator()(Row place) const {
    const WindowSpan partition = WindowSpan::around(partitions, place);
    const Row begin = edge(place, partition, false);
    return {begin, greater(begin, edge(place, partition, true))};
  }
};

// Writes a ranking function: an i64, or the bits of an f64.
struct WindowRank {
  SortGroups partitions, peers;
  u64 function;
  WindowInput buckets;
  WindowOutput out;

  WF_FN static fn::Value<u64> bucket(u32 before, u32 size, i64 count, bool valid) {
    const u32 buckets = u32(lesser<i64>(greater<i64>(count, 1), size)), small = size / buckets, large = size % buckets;
    return {1 + (before < large * (small + 1) ? before / (small + 1) : (before - large) / small), valid,
            valid && count < 1};
  }

  WF_FN fn::Value<u64> at(Row row, Row place) const {
    const WindowSpan all = WindowSpan::around(partitions, place);
    if (function == ROW_NUMBER) return fn::valid<u64>(place - all.begin + 1);
    if (function == NTILE) return bucket(place - all.begin, all.size(), buckets.value<i64>(row), buckets.valid(row));
    if (function == DENSE_RANK) return fn::valid<u64>(peers(place) - peers(all.begin) + 1);
    const WindowSpan tied = WindowSpan::around(peers, place);
    if (function == RANK) return fn::valid<u64>(tied.begin - all.begin + 1);
    const f64 part = (function == CUME_DIST ? tied.end : tied.begin) - all.begin;
    return fn::valid(bit_cast<u64>(part / (function == CUME_DIST ? all.size() : greater(all.size() - 1, 1u))));
  }

  WF_FN void run() const {
    out.fill<u64>([&](Row row, Row place) { return at(row, place); });
  }
};

// The row whose value each row takes, or NO_ROW. Lag and lead see the whole partition as their frame, and outside it
// take defaults + row * default_step.
struct WindowChoose {
  WindowFrame frame;
  const Row *places, *order;
  u64 choice;
  WindowInput count;
  u64 defaults, default_step;

  WF_FN Row operator()(Row row) const {
    if (!count.valid(row)) return NO_ROW;
    const Row place = load(places + row);
    const WindowSpan span = frame(place);
    const i64 n = lesser<i64>(greater<i64>(count.value<i64>(row), -i64(NO_ROW)), NO_ROW);
    const i64 to = choice == CHOOSE_LAG    ? place - n
                   : choice == CHOOSE_LEAD ? place + n
                   : choice == CHOOSE_NTH  ? span.begin + n - 1
                                           : span.end - n;
    return to >= span.begin && to < span.end ? load(order + to) : Row(defaults + row * default_step);
  }
};

// The partition of each row.
struct WindowPartitionOf {
  SortGroups partitions;
  const Row* places;
  WF_FN u32 operator()(Row row) const { return partitions(load(places + row)); }
};

}  // namespace wf
