// Aggregates that need all of a group's values at once. The values are sorted by group, so each group is a run.
#pragma once
#include "extents.cuh"
#include "fn_number.cuh"

namespace wf {

// Gives all equal rows the number of one of them.
template <class Views>
struct Representative {
  Views views;
  u32* slots;  // Zeroed, and more than there are rows. Each holds the complement of a row.
  u64 capacity;

  WF_COLD Row operator()(Row row) const {
    const u32 end = u32(capacity);
    for (u32 slot = multiply_high(u32(views.hash(row, 1) >> 32), end);; slot = slot + 1 == end ? 0 : slot + 1) {
      u32 seen = load_relaxed(slots + slot);
      if (seen == 0) seen = atomic_cas(slots + slot, 0u, ~row);
      if (seen == 0) return row;
      if (views.equals(row, views, ~seen)) return ~seen;
    }
  }
};

// As a function, whether a group has any value.
struct GroupRuns {
  const u32* sorted;  // The group of each value.
  u64 count;
  const u32* groups;  // Those of the output.

  WF_FN Row first_from(u32 group) const {
    Row low = 0;
    for (Row high = u32(count); low < high;) {
      const Row middle = (low + high) / 2;
      const bool before = load(sorted + middle) < group;
      low = before ? middle + 1 : low;
      high = before ? high : middle;
    }
    return low;
  }
  WF_FN Row begin(Row i) const { return first_from(load(groups + i)); }
  WF_FN Row end(Row i) const { return first_from(load(groups + i) + 1); }
  WF_FN bool operator()(Row i) const { return begin(i) != end(i); }
};

// Gives, for each of a group's fractions in turn, the value that a quantile is or starts from; NO_ROW if there is none.
struct QuantileRow {
  static constexpr u64 LINEAR = 0, LOWER = 1, HIGHER = 2, MIDPOINT = 3, NEAREST = 4, DISCRETE = 5,
                       DISCRETE_DESCENDING = 6;
  GroupRuns runs;
  const f64* fractions;
  u64 per_group, interpolation;

  // beyond is how far the quantile lies towards the next value.
  WF_FN Row locate(Row i, f64& beyond) const {
    const Row begin = runs.begin(i / u32(per_group)), end = runs.end(i / u32(per_group));
    beyond = 0;
    if (begin == end) return NO_ROW;
    const f64 fraction = load(fractions + i % u32(per_group));
    if (interpolation >= DISCRETE) {  // The first value up to which the fraction of them lie.
      const f64 share = fraction * f64(end - begin);
      const u32 skipped = u32(share) - (share > 0 && share == f64(u32(share)));
      return interpolation == DISCRETE_DESCENDING ? end - 1 - skipped : begin + skipped;
    }
    const f64 position = fraction * f64(end - begin - 1);
    const u32 lower = u32(position);
    beyond = position - f64(lower);
    const bool nearer_next = beyond > 0.5 || (beyond == 0.5 && lower % 2 == 1);
    return begin + lower + (interpolation == HIGHER ? beyond > 0 : interpolation == NEAREST && nearer_next);
  }
  WF_FN Row operator()(Row i) const {
    f64 beyond;
    return locate(i, beyond);
  }
};

// An exact midpoint is truncated, and any other point is rounded to the nearest.
template <class T>
WF_FN T point_between(T low, T high, f64 share, bool midpoint) {
  const u128 distance = u128(i128(high)) - u128(i128(low));
  if (midpoint) {
    const i128 floor = i128(low) + i128(distance / 2);
    return T(floor + (floor < 0 && distance % 2 == 1));
  }
  const u64 scaled = u64(share * 18446744073709551616.0);
  const u128 part = (distance >> 64) * scaled + ((u128(u64(distance)) * scaled + (u64(1) << 63)) >> 64);
  return T(u128(i128(low)) + part);
}
WF_FN f64 point_between(f64 low, f64 high, f64 share, bool midpoint) {
  if (low == high) return low;
  if (!midpoint) return (1 - share) * low + share * high;
  return fn::is_finite(low + high) ? (low + high) / 2 : low / 2 + high / 2;
}
WF_FN f32 point_between(f32 low, f32 high, f64 share, bool midpoint) {
  return f32(point_between(f64(low), f64(high), share, midpoint));
}

// Rewrites the quantiles that lie between two values.
template <class T>
struct Interpolate {
  QuantileRow quantile;
  const T* values;
  T* out;
  u64 count;
  WF_FN void run() const {
    for_each_item(u32(count), [&](u32 i) {
      f64 beyond;
      const Row row = quantile.locate(i, beyond);
      if (beyond > 0)
        out[i] = point_between(values[row], values[row + 1], beyond, quantile.interpolation == QuantileRow::MIDPOINT);
    });
  }
};

struct ScaledRow {
  u64 factor;
  WF_FN Row operator()(Row row) const { return row * u32(factor); }
};

// Two extents for each value: the separator, unless the value begins its group, and then the value.
struct SeparatedExtents {
  OffsetExtents values;
  const u32* sorted;
  u64 separator, separator_size;
  WF_FN Extent operator()(Row piece) const {
    const Row row = piece / 2;
    if (piece % 2 == 1) return values(row);
    return {separator, row > 0 && load(sorted + row - 1) == load(sorted + row) ? u32(separator_size) : 0};
  }
};

// The bytes of each group in a column of those pieces.
struct RunExtents {
  GroupRuns runs;
  const u32* offsets;
  u64 bytes;
  WF_FN Extent operator()(Row i) const {
    const u32 begin = load(offsets + 2 * runs.begin(i));
    return {bytes + begin, load(offsets + 2 * runs.end(i)) - begin};
  }
};

}  // namespace wf
