// Measures sort keys, and packs the bits that tell rows apart into one word for each row.
#pragma once
#include "sort_keys.cuh"

namespace wf {

// The rows of a round. They lie in segments, within which they tie on all that earlier rounds sorted by.
struct SortRound {
  SortInput input;
  const u32* segments;  // Of each row; null if there is only one.
  u32* skips;           // Of each segment, the bytes that its texts begin with in the field that the round starts at.

  WF_FN u32 segment(u32 i) const { return segments ? load(segments + i) : 0; }

  // The grid calls f(positions, live, rows) for batches of N. A position past the end repeats the first.
  template <int N, class F>
  WF_FN void for_each_batch(F f) const {
    WF_NO_UNROLL
    for (u32 first = block_index() * N * BLOCK; first < u32(input.count); first += grid_blocks() * N * BLOCK) {
      u32 positions[N];
      bool live[N];
      Row rows[N];
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        const u32 i = first + j * BLOCK + thread_index();
        live[j] = i < u32(input.count);
        positions[j] = live[j] ? i : first;
        rows[j] = input[positions[j]];
      }
      f(positions, live, rows);
    }
  }

  template <class Keys, int N>
  WF_FN void read(const Keys& keys, u32 field, u32 part, bool skipping, const u32 (&positions)[N], const Row (&rows)[N],
                  bool (&valid)[N], u64 (&out)[N]) const {
    Row at[N];
    u32 skipped[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) skipped[j] = skipping ? load(skips + segment(positions[j])) : 0;
    keys.locate(field, rows, at, valid);
    keys.fields[field].read(part, at, valid, skipped, out);
  }
};

// The whole warp calls it, and its last lane gets the answer.
WF_FN u64 sort_warp_max(u64 value) {
  WF_UNROLL
  for (int step = 1; step < WARP; step *= 2) value = greater(value, shuffle_up(value, step));
  return value;
}

// Lowers each of the round's skips, which start above any size, to what its texts have in common. A null has no bytes.
template <class Keys>
struct SortCommonBytes {
  Keys keys;
  SortRound round;
  u64 field;

  WF_FN void run() const {
    u32 segment = NO_ROW, known = 0;
    round.for_each_batch<1>([&](const u32(&positions)[1], const bool (&)[1], const Row(&own)[1]) {
      const u32 i = positions[0];
      if (round.segment(i) != segment) known = load_relaxed(round.skips + (segment = round.segment(i)));
      u32 length = 0;
      if (known != 0) {
        const Row rows[2] = {own[0], i > 0 && round.segment(i - 1) == segment ? round.input[i - 1] : own[0]};
        Row at[2];
        bool valid[2];
        keys.locate(u32(field), rows, at, valid);
        if (valid[0] && valid[1])
          length = common(keys.fields[field].text(at[0]), keys.fields[field].text(at[1]), known);
      }
      if (ballot(length < known) == 0) return;
      // A warp within one segment needs only one atomic.
      const bool together = ballot(segment != shuffle(segment, 0)) == 0;
      if (together) length = ~u32(shuffle(sort_warp_max(~length), WARP - 1));
      if (together ? lane() == 0 : length < known) atomic_min(round.skips + segment, length);
      known = length;
    });
  }

  WF_FN static u32 common(Str a, Str b, u32 most) {
    most = lesser(most, lesser(a.size, b.size));
    for (u32 at = 0; at < most; at += 16) {
      const Bytes16 x = load_bytes(a.data + at, most - at), y = load_bytes(b.data + at, most - at);
      if (x.lo != y.lo) return at + count_trailing_zeros(x.lo ^ y.lo) / 8;
      if (x.hi != y.hi) return at + 8 + count_trailing_zeros(x.hi ^ y.hi) / 8;
    }
    return most;
  }
};

// Replies, for each of at most 16 fields, with the greatest SORT_NUMBER, the complement of the least, and whether one
// is null.
template <class Keys>
struct SortMeasure {
  static constexpr int N = LANE_ROWS<8>, WORDS = 3;
  Keys keys;
  SortRound round;
  u64 first, count;
  u64 skipping;  // The round's skips belong to the first field.
  u64* counters;
  u64* reply;

  WF_FN void run() const {
    struct Found {
      u64 words[16 * WORDS];
    };
    WF_SHARED(Found, found);
    for (u32 i = thread_index(); i < count * WORDS; i += BLOCK) found.words[i] = 0;
    sync_block();
    WF_NO_UNROLL
    for (u32 f = 0; f < u32(count); f++) {
      u64 own[WORDS] = {};
      round.for_each_batch<N>([&](const u32(&positions)[N], const bool (&)[N], const Row(&rows)[N]) {
        bool valid[N];
        u64 values[N];
        round.read(keys, u32(first) + f, SORT_NUMBER, skipping && f == 0, positions, rows, valid, values);
        WF_UNROLL
        for (int j = 0; j < N; j++) {
          own[0] = valid[j] ? greater(own[0], values[j]) : own[0];
          own[1] = valid[j] ? greater(own[1], ~values[j]) : own[1];
          own[2] |= !valid[j];
        }
      });
      WF_UNROLL
      for (int w = 0; w < WORDS; w++) {
        const u64 most = sort_warp_max(own[w]);
        if (lane() == WARP - 1 && most != 0) atomic_max(found.words + f * WORDS + w, most);
      }
    }
    sync_block();
    for (u32 i = thread_index(); i < count * WORDS; i += BLOCK) atomic_max(counters + 1 + i, found.words[i]);
    if (!is_last_block(counters)) return;
    for (u32 i = thread_index(); i < count * WORDS; i += BLOCK) reply[i] = atomic_exchange(counters + 1 + i, u64(0));
  }
};

// Some bits of the word: those of ((part - base) ^ flip) >> drop under mask, moved up by place. A null's are zero.
struct SortPiece {
  u64 field, part, skipping;
  u64 base, flip, drop, mask, place;
};

// Writes each row's word, and counts the values of each of its digits. Digit 0 is the highest, and the last may be
// short.
template <class Keys, int PIECES, int BINS>
struct SortPack {
  static constexpr int N = LANE_ROWS<4>, MAX_DIGITS = 8;
  Keys keys;
  SortRound round;
  u64 segment_place, piece_count;
  SortPiece pieces[PIECES];
  void* words;
  u64 wide;  // The words are u64, and otherwise u32.
  u64 bits, digit_bits, digits;
  u32* counts;  // Zeros, BINS for each digit.
  u64* counters;
  u64* reply;  // If not null, gets the count of each digit's most frequent value.

  WF_FN void pack(const u32 (&positions)[N], const Row (&rows)[N], u64 (&packed)[N]) const {
    WF_UNROLL
    for (int j = 0; j < N; j++) packed[j] = u64(round.segment(positions[j])) << u32(segment_place);
    WF_NO_UNROLL
    for (u32 p = 0; p < u32(piece_count); p++) {
      const SortPiece& piece = pieces[p];
      bool valid[N];
      u64 values[N];
      round.read(keys, u32(piece.field), u32(piece.part), piece.skipping, positions, rows, valid, values);
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        const u64 code = ((values[j] - piece.base) ^ piece.flip) >> u32(piece.drop) & piece.mask;
        packed[j] |= valid[j] || piece.part == SORT_NULL ? code << u32(piece.place) : 0;
      }
    }
  }

  WF_FN void run() const {
    struct Counts {
      u32 of[MAX_DIGITS * BINS];
    };
    WF_SHARED(Counts, own);
    for (u32 i = thread_index(); i < digits * BINS; i += BLOCK) own.of[i] = 0;
    sync_block();
    round.for_each_batch<N>([&](const u32(&positions)[N], const bool (&live)[N], const Row(&rows)[N]) {
      u64 packed[N];
      pack(positions, rows, packed);
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        if (live[j] && wide) static_cast<u64*>(words)[positions[j]] = packed[j];
        if (live[j] && !wide) static_cast<u32*>(words)[positions[j]] = u32(packed[j]);
      }
      WF_NO_UNROLL
      for (i32 d = 0, top = i32(bits); d < i32(digits); d++, top -= i32(digit_bits)) {
        const i32 shift = greater(top - i32(digit_bits), 0);
        WF_UNROLL
        for (int j = 0; j < N; j++) {
          if (live[j]) shared_add(own.of + d * BINS + (u32(packed[j] >> shift) & low_bits(top - shift)), 1);
        }
      }
    });
    sync_block();
    for (u32 i = thread_index(); i < digits * BINS; i += BLOCK) {
      if (own.of[i] != 0) atomic_add(counts + i, own.of[i]);
    }
    if (!reply || !is_last_block(counters)) return;
    for (u32 d = warp_index(); d < digits; d += WARPS) {
      u64 most = 0;
      WF_UNROLL
      for (int i = 0; i < BINS; i += WARP) most = greater(most, u64(load_relaxed(counts + d * BINS + i + lane())));
      most = sort_warp_max(most);
      if (lane() == WARP - 1) reply[d] = most;
    }
  }
};

// Rebuilds an integer key from its piece of the sorted words.
struct SortUnpack {
  const void* words;
  u64 wide, place, mask, flip, base;
  WF_FN u64 operator()(Row i) const {
    const u64 word = wide ? load(static_cast<const u64*>(words) + i) : load(static_cast<const u32*>(words) + i);
    return ((word >> u32(place) & mask) ^ flip) + base;
  }
};

}  // namespace wf
