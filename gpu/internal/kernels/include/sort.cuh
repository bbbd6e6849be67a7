// A stable merge sort, for inputs too small to pay for measuring their keys.
//
// A row's keys are spelled out once, as a few words that order like the row, so only keys too long for those go back to
// the columns. Merging is by rank: an entry finds its place with a binary search of each other run, which needs no
// other thread.
#pragma once
#include "sort_keys.cuh"

namespace wf {

// A code has at most this many words. The last byte of the last says whether the keys were cut short.
constexpr u32 SORT_CODE_WORDS = 7;

// Writes the code of a row, from the highest byte of its first word on. No whole code begins another.
struct SortCoder {
  static constexpr u32 LAST = 8 * SORT_CODE_WORDS - 1;
  u8* bytes;  // Zeros.
  u32 at;

  WF_FN void put(u32 byte) {
    bytes[lesser(at, LAST) ^ 7] = u8(at < LAST ? byte : 1);
    at++;
  }

  // A text ends with 0, so its bytes 0 and 1 become 1 1 and 1 2.
  WF_FN void put_text(Str text, u32 flip) {
    WF_NO_UNROLL
    for (u32 i = 0; i < text.size && at <= LAST; i++) {
      const u32 byte = load(text.data + i);
      if (byte < 2) put(1 ^ flip);
      put((byte < 2 ? byte + 1 : byte) ^ flip);
    }
    put(flip);
  }

  template <class Keys>
  WF_FN void put_row(const Keys& keys, Row row) {
    const Row rows[1] = {row};
    WF_NO_UNROLL
    for (u32 f = 0; f < u32(keys.count) && at <= LAST; f++) {
      const SortField& field = keys.fields[f];
      const u32 flip = field.descending ? 0xFF : 0;
      Row place[1];
      bool valid[1];
      keys.locate(f, rows, place, valid);
      if (field.validity || field.parent >= 0) put(valid[0] == bool(field.nulls_first));
      if (!valid[0] || field.kind == SORT_BLANK) continue;
      if (field.kind == SORT_TEXT) {
        put_text(field.text(place[0]), flip);
        continue;
      }
      u64 low[1], high[1] = {};
      if (field.kind == SORT_WIDE) {
        field.read_wide(SORT_LOW, place, valid, low);
        field.read_wide(SORT_HIGH, place, valid, high);
      } else {
        field.read_fixed(place, valid, low);
      }
      WF_NO_UNROLL
      for (i32 i = i32(field.width) - 1; i >= 0; i--) put(u32((i < 8 ? low[0] : high[0]) >> (i % 8 * 8)) ^ flip);
    }
  }
};

struct SortEntries {
  u64* codes;  // May be null where no merge follows.
  Row* rows;
};

// One level of the sort. The first makes sorted runs of first_run rows, a block each. In the others a block takes
// MERGE_ROWS entries, and its warps search the runs that merge with theirs. One kernel is both, so that a sort of a few
// more rows compiles nothing.
template <class Keys, int CAPACITY, int MERGE_ROWS>
struct SortMerge {
  Keys keys;
  SortInput input;
  u64 words, first_run;
  SortEntries in, out;
  u64 run_size;  // Of the runs in in: a power of two from MERGE_ROWS up, or 0 at the first level.
  u64 ways;      // How many of them become one: a power of two.

  struct Entry {
    const u64* code;
    const Row* row;
  };

  // How many of the sorted entries from begin to end come before own. Ties do if that run is the earlier one.
  template <class At>
  WF_FN u32 rank(Entry own, At entry_at, u32 begin, u32 end, bool earlier) const {
    const u64 head = own.code[0];
    u32 low = begin;
    WF_NO_UNROLL
    while (low < end) {
      const u32 middle = (low + end) / 2;
      const Entry other = entry_at(middle);
      u64 mine = head, theirs = other.code[0];
      WF_NO_UNROLL
      for (u32 w = 1; mine == theirs && w < u32(words); w++) mine = own.code[w], theirs = other.code[w];
      bool before = theirs < mine;
      if (mine == theirs) {
        before = (words == SORT_CODE_WORDS && u8(mine) ? keys.compare(*other.row, *own.row) : 0) < int(earlier);
      }
      low = before ? middle + 1 : low;
      end = before ? end : middle;
    }
    return low - begin;
  }

  WF_FN void store(u32 to, Entry entry) const {
    out.rows[to] = *entry.row;
    WF_NO_UNROLL
    for (u32 w = 0; out.codes && w < u32(words); w++) out.codes[to * words + w] = entry.code[w];
  }

  WF_FN void make_run() const {
    struct Run {
      u64 codes[CAPACITY * SORT_CODE_WORDS];
      Row rows[CAPACITY];
      u16 order[2][CAPACITY];
    };
    WF_SHARED(Run, own);
    const u32 first = block_index() * u32(first_run), size = lesser(u32(input.count) - first, u32(first_run));
    WF_NO_UNROLL
    for (u32 i = thread_index(); i < size; i += BLOCK) {
      u64* code = own.codes + i * u32(words);
      WF_NO_UNROLL
      for (u32 w = 0; w < u32(words); w++) code[w] = 0;
      own.order[0][i] = u16(i);
      SortCoder{reinterpret_cast<u8*>(code), 0}.put_row(keys, own.rows[i] = input[first + i]);
    }
    u32 side = 0;
    const auto entry_at = [&](u32 i) {
      const u32 origin = own.order[side][i];
      return Entry{own.codes + origin * u32(words), own.rows + origin};
    };
    sync_block();
    WF_NO_UNROLL
    for (u32 run = 1; run < size; run *= 2, side ^= 1) {
      WF_NO_UNROLL
      for (u32 i = thread_index(); i < size; i += BLOCK) {
        const u32 other = (i & ~(run - 1)) ^ run;
        const u32 to = (i & ~run) + rank(entry_at(i), entry_at, other, lesser(other + run, size), other < i);
        own.order[side ^ 1][to] = own.order[side][i];
      }
      sync_block();
    }
    WF_NO_UNROLL
    for (u32 i = thread_index(); i < size; i += BLOCK) store(first + i, entry_at(i));
  }

  WF_FN void merge() const {
    struct Ranks {
      u32 of[MERGE_ROWS];
    };
    WF_SHARED(Ranks, ranks);
    const u32 count = u32(input.count), run = u32(run_size), first = block_index() * MERGE_ROWS;
    const u32 size = lesser(count - first, u32(MERGE_ROWS)), home = first & ~(run - 1);
    const u32 begin = first & ~(run_size * ways - 1), end = u32(lesser(begin + run_size * ways, input.count));
    const auto entry_at = [&](u32 i) { return Entry{in.codes + i * words, in.rows + i}; };
    for (u32 i = thread_index(); i < size; i += BLOCK) ranks.of[i] = begin + first - home + i;
    sync_block();
    WF_NO_UNROLL
    for (u64 next = begin + warp_index() * run_size; next < end; next += WARPS * run_size) {
      const u32 other = u32(next);
      WF_NO_UNROLL
      for (u32 i = lane(); i < size && other != home; i += WARP) {
        shared_add(ranks.of + i, rank(entry_at(first + i), entry_at, other, lesser(other + run, end), other < home));
      }
    }
    sync_block();
    WF_NO_UNROLL
    for (u32 i = thread_index(); i < size; i += BLOCK) store(ranks.of[i], entry_at(first + i));
  }

  WF_FN void run() const { run_size == 0 ? make_run() : merge(); }
};

}  // namespace wf
