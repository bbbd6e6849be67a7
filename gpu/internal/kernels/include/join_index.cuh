// The index of a join's build side. It knows a key only by its code, a word that equal keys share.
//
// For each code it holds one of the rows that have it, their head. Where codes repeat, the rows of each are also
// listed side by side, in ascending order.
#pragma once
#include "tiles.cuh"
#include "values.cuh"

namespace wf {

// The code of a key that matches nothing, and of an empty slot.
constexpr u64 NO_CODE = ~u64(0);

// The whole grid calls it. The words after the first counter move to the reply.
WF_FN void reply_with_counters(u64* counters, int words, u64* reply) {
  if (!is_last_block(counters)) return;
  for (int i = thread_index(); i < words; i += BLOCK) reply[i] = atomic_exchange(counters + 1 + i, u64(0));
}

struct alignas(16) JoinSlot {
  u64 code;
  Row head;
  u32 unused;
};

// A bitmap that has a bit for each code that an index holds, and may have one for others. It needs only a code's
// lowest 32 bits. Those above last count as last, and the rest are folded by mask.
struct JoinFilter {
  u32* bits;
  u64 last, mask;

  WF_FN bool may_have(bool wanted, u32 code) const {
    const u32 at = wanted ? lesser(code, u32(last)) & u32(mask) : 0;
    return load(bits + at / 32) >> (at % 32) & 1;
  }
  WF_FN void add(u64 code) const { atomic_or(bits + (code & mask) / 32, 1u << (code % 32)); }
};

// Any of the three arrays may be missing. Which ones is not in the type, so that other data compiles nothing.
struct JoinIndex {
  u64 span;    // Every code is below it.
  u32* bits;   // By code. Missing if they would all be set, or be too many.
  Row* heads;  // By code, and written only for those that occur.
  JoinSlot* slots;
  u64 capacity, seed;

  // Even, so that the next slot comes with the same access.
  WF_FN u32 home(u64 code) const { return multiply_high(u32(hash_word(seed, code) >> 32), u32(capacity)) & ~1u; }
  WF_FN u32 after(u32 slot) const { return slot + 1 == u32(capacity) ? 0 : slot + 1; }

  // Finds the head of each code, or NO_ROW. Without heads and slots a code is its own head, which is
  // true of rows that count up from the least key, and will do where only a match is asked for.
  //
  // present says which have a head. It does not wait for the heads, which go unread if unused.
  template <int N>
  WF_FN void find(const u64 (&codes)[N], bool (&present)[N], Row (&found)[N]) const {
    WF_UNROLL
    for (int j = 0; j < N; j++) present[j] = codes[j] < span;
    // With bits or heads a code fits 32 bits. Reading the first word in vain costs less than not reading.
    if (bits) {
      u32 words[N];
      WF_UNROLL
      for (int j = 0; j < N; j++) words[j] = load(bits + (present[j] ? u32(codes[j]) / 32 : 0));
      WF_UNROLL
      for (int j = 0; j < N; j++) present[j] &= words[j] >> (u32(codes[j]) % 32) & 1;
    }
    if (slots) return search(codes, present, found);
    WF_UNROLL
    for (int j = 0; j < N; j++) found[j] = present[j] ? Row(codes[j]) : NO_ROW;
    if (!heads) return;
    WF_UNROLL
    for (int j = 0; j < N; j++) found[j] = present[j] ? load(heads + found[j]) : NO_ROW;
  }

  // Each round has a load in flight for every code that is still open.
  template <int N>
  WF_FN void search(const u64 (&codes)[N], bool (&present)[N], Row (&found)[N]) const {
    u32 at[N], open = 0;
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      open |= u32(present[j]) << j;
      found[j] = NO_ROW;
    }
    if (open == 0) return;
    WF_UNROLL
    for (int j = 0; j < N; j++) at[j] = home(codes[j]);
    WF_NO_UNROLL
    while (open != 0) {
      JoinSlot seen[N];
      WF_UNROLL
      for (int j = 0; j < N; j++) seen[j] = open >> j & 1 ? load(slots + at[j]) : JoinSlot{};
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        if ((open >> j & 1) && (seen[j].code == codes[j] || seen[j].code == NO_CODE)) {
          found[j] = seen[j].head;
          open ^= 1u << j;
        }
        at[j] = after(at[j]);
      }
    }
    WF_UNROLL
    for (int j = 0; j < N; j++) present[j] = found[j] != NO_ROW;
  }

  // Returns whether the code is new. Slots start with all bits set.
  WF_FN bool claim_slot(u64 code, Row row) const {
    WF_NO_UNROLL
    for (u32 at = home(code);; at = after(at)) {
      // Reading first keeps a common key from queueing its rows on one atomic.
      u64 seen = load_relaxed(&slots[at].code);
      if (seen == NO_CODE) seen = atomic_cas(&slots[at].code, NO_CODE, code);
      if (seen == NO_CODE) slots[at].head = row;
      if (seen == NO_CODE || seen == code) return seen == NO_CODE;
    }
  }

  // The whole warp calls it, and the lanes' results add up to the number of bits that were clear.
  // Neighbours in one word, as sorted keys are, share an atomic.
  WF_FN u32 set_bits(bool active, u64 code) const {
    const u32 word = active ? u32(code / 32) : ~0u;
    u32 mine = active ? 1u << (code % 32) : 0;
    const u32 before = shuffle_up(word, 1), starts = ballot(lane() == 0 || word != before);
    const int start = 31 - count_leading_zeros(starts & low_bits(lane() + 1));
    WF_UNROLL
    for (int step = 1; step < WARP; step *= 2) {
      const u32 theirs = shuffle_up(mine, step);
      if (lane() - step >= start) mine |= theirs;
    }
    const bool ends = lane() == WARP - 1 || (starts >> lane() & 2);
    return active && ends ? popcount(mine & ~atomic_or(bits + word, mine)) : 0;
  }

  // The whole warp calls it, with codes that no other row has, or NO_CODE.
  WF_FN void add_unique(u64 code, Row row) const {
    set_bits(code != NO_CODE, code);
    if (heads && code != NO_CODE) heads[code] = row;
  }
};

// The code of each build row, as a kernel has written it.
struct WrittenCodes {
  const u64* codes;
  WF_FN u64 operator()(Row row) const { return load(codes + row); }
};

// Fills an index. It replies with the numbers of rows that have a code, of distinct codes, of rows whose code is not
// that of the row before, and of rows whose code is not their own number.
template <class Codes>
struct IndexCodes {
  Codes codes;
  JoinIndex index;
  JoinFilter folded;  // It may have no bits.
  u64 folded_weight;  // If it is not 0, the filter holds only the digit of that weight, which has so many values.
  u64 folded_values;
  Tiling tiling;
  u64* counters;
  u64* reply;

  WF_FN void run() const {
    u32 coded = 0, distinct = 0, changes = 0, displaced = 0;
    for_each_tile(tiling.tiles(), [&](u32 tile) {
      WF_NO_UNROLL
      for (Row first = tiling.begin(tile), end = tiling.end(tile); first < end; first += WARP) {
        const Row row = first + lane();
        const u64 code = row < end ? codes(row) : NO_CODE;
        bool active = code != NO_CODE;
        coded += active;
        changes += active && (row == 0 || codes(row - 1) != code);
        displaced += active && code != row;
        if (index.bits) {
          active = active && !(load_relaxed(index.bits + code / 32) >> (code % 32) & 1);
          distinct += index.set_bits(active, code);
        }
        if (active && folded.bits) folded.add(folded_weight ? code / folded_weight % folded_values : code);
        if (active && index.heads) store_relaxed(index.heads + code, row);
        if (active && index.slots && index.claim_slot(code, row) && !index.bits) distinct++;
      }
    });
    coded = warp_add(coded);
    distinct = warp_add(distinct);
    changes = warp_add(changes);
    displaced = warp_add(displaced);
    if (lane() == 0 && coded != 0) {
      atomic_add(counters + 1, u64(coded));
      atomic_add(counters + 2, u64(distinct));
      atomic_add(counters + 3, u64(changes));
      atomic_add(counters + 4, u64(displaced));
    }
    reply_with_counters(counters, 4, reply);
  }
};

// The head of each build row, or none for one without a code.
template <class Codes>
struct HeadOfRow {
  Codes codes;
  JoinIndex index;
  u64 none;
  WF_FN Row operator()(Row row) const {
    const u64 code[1] = {codes(row)};
    Row head[1];
    bool present[1];
    index.find(code, present, head);
    return lesser(head[0], Row(none));
  }
};

// The places in a list of the rows that share a code.
struct alignas(8) JoinRun {
  u32 begin, end;
};

struct JoinRuns {
  const JoinRun* of_head;  // If missing, a run is length rows from its head on.
  const Row* list;
  u64 length;

  WF_FN JoinRun run(Row head) const {
    return head == NO_ROW ? JoinRun{0, 0} : of_head ? load(of_head + head) : JoinRun{head, head + u32(length)};
  }
  WF_FN Row row(u32 place) const { return list ? load(list + place) : place; }
};

// Finds the runs in a list of rows that is sorted by head. It replies whether one is longer than short_run.
struct FindRuns {
  const Row* heads;
  const Row* list;  // If missing, the rows themselves lie in runs.
  u64 count, short_run;
  JoinRun* of_head;
  u64* counters;
  u64* reply;

  WF_FN Row head(u32 place) const {
    return place < u32(count) ? load(heads + (list ? load(list + place) : place)) : NO_ROW;
  }

  WF_FN void run() const {
    for_each_item(u32(count), [&](u32 place) {
      const Row own = head(place);
      if (head(place + 1) != own) of_head[own].end = place + 1;
      if (head(place - 1) == own) return;
      of_head[own].begin = place;
      if (head(place + u32(short_run)) == own) store_relaxed(counters + 1, u64(1));
    });
    reply_with_counters(counters, 1, reply);
  }
};

}  // namespace wf
