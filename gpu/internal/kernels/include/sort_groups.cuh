// Runs of adjacent positions, and the small steps that sorts and windows take over them.
#pragma once
#include "sort_keys.cuh"

namespace wf {

// The first of the positions from low to high where holds is true, or high. From there on it must stay true.
template <class F>
WF_FN u32 first_where(u32 low, u32 high, F holds) {
  while (low < high) {
    const u32 middle = low + (high - low) / 2;
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

struct SortGroups {
  const u32* heads;   // A bitmap of the positions that begin a group.
  const u32* before;  // How many do so before each of its words.
  const Row* starts;
  u64 count, rows;

  WF_FN u32 operator()(Row i) const {
    return load(before + i / 32) + popcount(load(heads + i / 32) & low_bits(i % 32 + 1)) - 1;
  }
  WF_FN Row begin(u32 group) const { return load(starts + group); }
  WF_FN Row end(u32 group) const { return group + 1 < u32(count) ? load(starts + group + 1) : Row(rows); }
};

struct SortGroupsBefore {
  const Row* starts;
  u64 count;
  WF_FN u32 operator()(u32 word) const {
    return first_where(0, u32(count), [&](u32 group) { return load(starts + group) >= word * 32; });
  }
};

// Whether the leading bits of the word at a position differ from those before it.
struct SortWordChange {
  const u64* words;
  SortInput positions;
  u64 shift;
  WF_FN bool operator()(Row i) const {
    return i == 0 || (load(words + positions[i - 1]) ^ load(words + positions[i])) >> shift != 0;
  }
};

// Marks each run of more than reach rows that is out of order.
template <class Keys>
struct SortMarkDisorder {
  Keys keys;
  SortGroups runs;
  const Row* sorted;
  u64 reach;
  u32* marks;
  WF_FN void run() const {
    for_each_item(u32(runs.rows), [&](u32 i) {
      const u32 group = runs(i), begin = runs.begin(group);
      if (i == begin || runs.end(group) - begin <= reach || load_relaxed(marks + group)) return;
      if (keys.compare(load(sorted + i - 1), load(sorted + i)) > 0) store_relaxed(marks + group, 1u);
    });
  }
};

struct SortIsMarked {
  SortGroups runs;
  const u32* marks;
  WF_FN bool operator()(Row i) const { return load(marks + runs(i)) != 0; }
};

// out[to[i]] = from[i]
struct SortScatter {
  SortInput from, to;
  Row* out;
  WF_FN void run() const {
    for_each_item(u32(to.count), [&](u32 i) { out[to[i]] = from[i]; });
  }
};

// Gives each row the number of its group in the sorted order, most significant byte first if it is to be read as text.
struct SortRanks {
  SortGroups groups;
  const Row* sorted;
  u64 as_text;
  u32* out;
  WF_FN void run() const {
    for_each_item(u32(groups.rows),
                  [&](u32 i) { out[load(sorted + i)] = as_text ? u32(byte_swap(groups(i)) >> 32) : groups(i); });
  }
};

// One row from each of count equal stretches of the input, at a place that no pattern in the data is likely to follow.
struct SortSample {
  SortInput input;
  u64 count;
  WF_FN Row operator()(Row i) const {
    const u32 stretch = u32(input.count / count);
    return input[u32(i * input.count / count) + multiply_high(u32(hash_word(input.count, i) >> 32), stretch)];
  }
};

// Sorted pieces were put end to end and sorted again, and places says where each row went. Replies with how many rows
// of each piece come no later than the last row of every piece that has more to come.
struct SortCut {
  const Row* places;
  const u64* ends;  // Of each piece: twice its end, plus 1 if it has more.
  u64 pieces;
  u64* reply;
  WF_FN void run() const {
    for_each_item(u32(pieces), [&](u32 piece) {
      Row cut = NO_ROW;
      for (u32 p = 0; p < u32(pieces); p++) {
        if (load(ends + p) & 1) cut = lesser(cut, load(places + load(ends + p) / 2 - 1));
      }
      const u32 begin = piece > 0 ? u32(load(ends + piece - 1) / 2) : 0;
      reply[piece] =
          first_where(begin, u32(load(ends + piece) / 2), [&](u32 i) { return load(places + i) > cut; }) - begin;
    });
  }
};

}  // namespace wf
