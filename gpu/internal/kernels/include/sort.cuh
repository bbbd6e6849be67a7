// A stable merge sort of rows by one flat column without nulls, in key order.
//
// An entry carries 64 bits that order like the value, so only ties go back to the column. Merging is by rank: an entry
// finds its place with a binary search of the neighbouring run, which needs no other thread.
#pragma once
#include "columns.cuh"

namespace wf {

constexpr u64 SIGN_BIT = u64(1) << 63;

template <class T>
WF_FN u64 order_prefix(T v, u32) {
  return T(-1) < T(0) ? u64(i64(v)) ^ SIGN_BIT : u64(v);
}
WF_FN u64 order_prefix(f64 v, u32) {
  const u64 bits = canonical_bits(v);
  return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}
WF_FN u64 order_prefix(f32 v, u32) { return order_prefix(f64(v), 0); }
// Decimals that fit 64 bits, as most do, are told apart; the others tie at the ends.
WF_FN u64 order_prefix(i128 v, u32) { return v == i64(v) ? order_prefix(i64(v), 0) : v < 0 ? 0 : ~u64(0); }
// skip is the length of what all the strings begin with.
WF_FN u64 order_prefix(Str v, u32 skip) { return byte_swap(load_bytes(v.data + skip, lesser(v.size - skip, 8u)).lo); }

// Orders two values whose prefixes tie.
template <class T>
WF_FN int break_tie(T, T, u32) {
  return 0;
}
WF_FN int break_tie(i128 a, i128 b, u32) { return a < b ? -1 : a > b; }
WF_FN int break_tie(Str a, Str b, u32 skip) {
  return compare_strings({a.data + skip, a.size - skip}, {b.data + skip, b.size - skip});
}

// Lowers *common, which starts above any size, to the length of what all the listed strings begin with.
template <class View>
struct CommonPrefix {
  View view;
  const Row* rows;
  u64 count;
  u32* common;
  WF_FN void run() const {
    const Str first = view.value(load(rows));
    for_each_item(u32(count), [&](u32 i) {
      const Str own = view.value(load(rows + i));
      const u32 known = load_relaxed(common), limit = lesser(lesser(own.size, first.size), known);
      u32 length = 0;
      while (length < limit && load(own.data + length) == load(first.data + length)) length++;
      if (length < known) atomic_min(common, length);
    });
  }
};

struct SortEntries {
  u64* prefixes;
  Row* rows;
};

template <class View>
struct RowOrder {
  View view;
  const u32* common;  // From CommonPrefix, or null.
  WF_FN u32 skip() const { return common ? load(common) : 0; }

  // Moves entry i of count, which are sorted in runs of that size, to its place in runs of twice the size.
  WF_FN void merge(const SortEntries& in, const SortEntries& out, u32 i, u32 run, u32 count) const {
    const u64 prefix = in.prefixes[i];
    const Row row = in.rows[i];
    const bool second = i & run;
    const u32 other = (i & ~(run - 1)) ^ run;
    u32 low = other, high = lesser(other + run, count);
    while (low < high) {
      const u32 middle = low + (high - low) / 2;
      const u64 theirs = in.prefixes[middle];
      bool before = theirs < prefix;
      if (theirs == prefix) before = break_tie(view.value(in.rows[middle]), view.value(row), skip()) < int(second);
      low = before ? middle + 1 : low;
      high = before ? high : middle;
    }
    const u32 to = (i & ~run) + (low - other);
    out.prefixes[to] = prefix;
    out.rows[to] = row;
  }
};

// Each block sorts RUN of the rows, in place, and writes their prefixes.
template <class Order, int RUN>
struct SortRuns {
  Order order;
  SortEntries entries;
  u64 count;

  WF_FN void run() const {
    struct Buffers {
      u64 prefixes[2][RUN];
      Row rows[2][RUN];
    };
    WF_SHARED(Buffers, buffers);
    const u32 first = block_index() * RUN, size = lesser(u32(count) - first, u32(RUN));
    for (u32 i = thread_index(); i < size; i += BLOCK) {
      buffers.rows[0][i] = entries.rows[first + i];
      buffers.prefixes[0][i] = order_prefix(order.view.value(buffers.rows[0][i]), order.skip());
    }
    int side = 0;
    for (u32 run = 1; run < size; run *= 2, side ^= 1) {
      sync_block();
      const SortEntries in{buffers.prefixes[side], buffers.rows[side]};
      const SortEntries out{buffers.prefixes[side ^ 1], buffers.rows[side ^ 1]};
      for (u32 i = thread_index(); i < size; i += BLOCK) order.merge(in, out, i, run, size);
    }
    sync_block();
    for (u32 i = thread_index(); i < size; i += BLOCK) {
      entries.prefixes[first + i] = buffers.prefixes[side][i];
      entries.rows[first + i] = buffers.rows[side][i];
    }
  }
};

template <class Order>
struct MergeRuns {
  Order order;
  SortEntries in, out;
  u64 count, run_size;
  WF_FN void run() const {
    for_each_item(u32(count), [&](u32 i) { order.merge(in, out, i, u32(run_size), u32(count)); });
  }
};

}  // namespace wf
