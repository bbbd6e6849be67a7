// The key columns of a row as a few words, which tables and partitions hold in place of the row.
//
// Equal keys have equal words. Words are exact if no other key has them; otherwise a match is confirmed on the rows.
// Reading has two steps so that the loads of several rows overlap: sketch has no loops, and complete does the hashing.
#pragma once
#include "columns.cuh"

namespace wf {

template <class W, int N>
struct alignas(N * sizeof(W) < 16 ? N * sizeof(W) : 16) KeyWords {
  using Word = W;
  static constexpr int COUNT = N;
  Word w[N];

  WF_FN bool operator==(const KeyWords& other) const {
    Word difference = 0;
    WF_UNROLL
    for (int i = 0; i < N; i++) difference |= w[i] ^ other.w[i];
    return difference == 0;
  }

  WF_FN u64 hash(u64 seed) const {
    WF_UNROLL
    for (int i = 0; i < N; i++) seed = hash_more(seed, w[i]);
    return seed;
  }
};

// Packs a flat view into Bits bits from bit At. With PackNulls, null gets a pattern too: a spare one for 8- and 16-bit
// values, which then take twice their width, and for wider ones a rare value, which is then not exact.
template <class View, int At, int Bits, bool PackNulls>
struct KeyField : View {
  static constexpr int WORD = At / 64;
  static constexpr u64 RARE = 0xC6A4A7935BD1E995ull;
  // The last byte of a string's 16 is its own if it has 16 and that byte can end UTF-8, and otherwise one of these.
  static constexpr u64 FIRST_TAG = 0xC0, SHORT = 0xE0, NULL_STRING = 0xFD, HASHED = 0xFE;

  template <class T>
  static constexpr u64 null_pattern = Bits > 8 * sizeof(T) ? u64(1) << (Bits - 1)
                                      : Bits == 32         ? u32(RARE)
                                                           : RARE;

  template <class T, class Words>
  WF_FN static void put(Words& words, bool null, T value) {
    words.w[WORD] |= typename Words::Word((null ? null_pattern<T> : canonical_bits(value)) << At % 64);
  }
  template <class Words>
  WF_FN static void put(Words& words, bool null, i128 value) {
    words.w[WORD] = null ? 0 : u64(value);
    words.w[WORD + 1] = null ? RARE : u64(value >> 64);
  }
  template <class Words>
  WF_FN static void put(Words& words, bool null, Str value) {
    const Bytes16 head = load_bytes(value.data, value.size);
    const bool whole = value.size == 16 && head.hi >> 56 < FIRST_TAG;
    const u64 hi = value.size < 16 ? head.hi | (SHORT + value.size) << 56 : whole ? head.hi : HASHED << 56 | value.size;
    words.w[WORD] = null ? 0 : head.lo;
    words.w[WORD + 1] = null ? NULL_STRING << 56 : hi;
  }

  template <class T, class Words>
  WF_FN static bool is_exact(const Words& words, T) {
    if constexpr (!PackNulls || Bits > 8 * sizeof(T)) return true;
    return (u64(words.w[WORD]) >> At % 64 & low_bytes(Bits / 8)) != null_pattern<T>;
  }
  template <class Words>
  WF_FN static bool is_exact(const Words& words, i128) {
    return !PackNulls || words.w[WORD + 1] != RARE;
  }
  template <class Words>
  WF_FN static bool is_exact(const Words& words, Str) {
    return words.w[WORD + 1] >> 56 != HASHED;
  }

  template <class T, class Words>
  WF_FN void finish(Row, Words&, u64, T) const {}
  template <class Words>
  WF_FN void finish(Row row, Words& words, u64 seed, Str) const {
    if (!exact(words)) words.w[WORD] = hash_long(this->value(row), seed);
  }
  WF_COLD static u64 hash_long(Str value, u64 seed) { return hash_value(seed, value); }

  template <class Words>
  WF_FN void sketch(Row row, Words& words) const {
    put(words, PackNulls && !this->valid(row), this->value(row));
  }
  template <class Words>
  WF_FN void complete(Row row, Words& words, u64 seed) const {
    finish(row, words, seed, typename View::Value{});
  }
  template <class Words>
  WF_FN static bool exact(const Words& words) {
    return is_exact(words, typename View::Value{});
  }
};

template <class A, class B>
struct KeyPair : ViewPair<A, B> {
  template <class Words>
  WF_FN void sketch(Row row, Words& words) const {
    this->first.sketch(row, words);
    this->second.sketch(row, words);
  }
  template <class Words>
  WF_FN void complete(Row row, Words& words, u64 seed) const {
    this->first.complete(row, words, seed);
    this->second.complete(row, words, seed);
  }
  template <class Words>
  WF_FN static bool exact(const Words& words) {
    return A::exact(words) & B::exact(words);
  }
};

// Stands for keys that are nested or too wide by their hash.
template <class Views>
struct KeyDigest : Views {
  template <class Words>
  WF_FN void sketch(Row, Words&) const {}
  template <class Words>
  WF_FN void complete(Row row, Words& words, u64 seed) const {
    words.w[0] = digest(row, seed);
  }
  WF_COLD u64 digest(Row row, u64 seed) const { return this->hash(row, seed); }
  template <class Words>
  WF_FN static bool exact(const Words&) {
    return false;
  }
};

template <class Fields, class Word, int COUNT>
struct Key {
  using Words = KeyWords<Word, COUNT>;
  Fields fields;
  u64 seed;

  // Tables take a zero word for one not yet written, so the common zeros are moved away.
  static constexpr Word SCRAMBLE = Word(0xB492B66FBE98F273ull);

  // The first word is never zero: that value shares the pattern 1, which is therefore not exact.
  template <int N>
  WF_FN void read(const Row (&rows)[N], Words (&words)[N]) const {
    WF_UNROLL
    for (int j = 0; j < N; j++) words[j] = sketch(rows[j]);
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      fields.complete(rows[j], words[j], seed);
      words[j] = scramble(words[j]);
      if (words[j].w[0] == 0) words[j].w[0] = 1;
    }
  }

  WF_FN Words read(Row row) const {
    const Row rows[1] = {row};
    Words words[1];
    read(rows, words);
    return words[0];
  }

  WF_FN Words sketch(Row row) const {
    Words words{};
    fields.sketch(row, words);
    return words;
  }

  WF_FN static Words scramble(Words words) {
    WF_UNROLL
    for (int i = 0; i < COUNT; i++) words.w[i] ^= SCRAMBLE;
    return words;
  }

  // Of words from read.
  WF_FN static bool exact(const Words& words) { return (words.w[0] != 1) & Fields::exact(scramble(words)); }

  template <class Other>
  WF_COLD bool equals(Row a, const Other& other, Row b) const {
    return fields.equals(a, other.fields, b);
  }
};

// A Test for rows that begin a run of equal keys (Begins), end one (Ends), or both.
template <class K, bool Begins, bool Ends, int N>
struct RunEdge {
  static constexpr int ROWS = LANE_ROWS<N>;
  K key;
  u64 count;

  WF_FN void test(const Row (&rows)[ROWS], bool (&flags)[ROWS]) const {
    typename K::Words own[ROWS];
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) {
      own[j] = key.sketch(rows[j]);
      flags[j] = true;
    }
    if constexpr (Begins) compare<-1>(rows, own, flags);
    if constexpr (Ends) compare<1>(rows, own, flags);
  }

  template <int Step>
  WF_FN void compare(const Row (&rows)[ROWS], const typename K::Words (&own)[ROWS], bool (&flags)[ROWS]) const {
    bool alike[ROWS];
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) {
      const bool inside = rows[j] + Step < u32(count);
      alike[j] = inside & (key.sketch(inside ? rows[j] + Step : rows[j]) == own[j]);
    }
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) {
      if (alike[j] && (key.fields.exact(own[j]) || key.equals(rows[j], key, rows[j] + Step))) flags[j] = false;
    }
  }
};

}  // namespace wf
