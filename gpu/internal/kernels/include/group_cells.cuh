// The accumulators of a group, called cells. A cell is a few words, all zero for no rows, and each word is updated by
// itself, so no thread ever waits for another.
//
// A cell's put writes the words for one row. Its merge adds such words to a spot: the cell's own words in registers,
// in shared memory or in the table. A spot has, for its word k:
//   add(k, v)      adds signed words and returns the carry: -1, 0 or 1
//   count(k, v)    adds counts
//   raise(k, v)    keeps the greater
//   update(k, f)   replaces the word by f of it, and returns what it was
#pragma once
#include "fn_value.cuh"
#include "values.cuh"

namespace wf {

WF_FN i64 signed_carry(u64 a, u64 b) {
  const u64 sum = a + b;
  return i64((a ^ sum) & (b ^ sum)) < 0 ? i64(b) >> 63 | 1 : 0;
}

template <class F>
WF_FN u64 atomic_update(u64* p, u64 guess, F f) {
  WF_NO_UNROLL
  for (;;) {
    const u64 wanted = f(guess), seen = atomic_cas(p, guess, wanted);
    if (seen == guess) return seen;
    guess = seen;
  }
}

// What a word of the table may point to, and must get a copy of before the chunk goes away.
constexpr u64 LENT_KEY = 0, LENT_TEXT = 1, LENT_NUMBER = 2;

// Lists those words, as their address plus the kind.
struct GroupLoans {
  u64* list;
  u64* count;
  u64 records, record_bytes;  // The records of this launch.
  WF_FN u64 reserve(u32 places) const { return atomic_add(count, u64(places)); }
  WF_FN void put(u64 place, const u64* word, u64 kind) const { list[place] = u64(word) + kind; }
  WF_FN void note(const u64* word, u64 kind) const { put(reserve(1), word, kind); }
};

struct OwnSpot {
  static constexpr bool IN_REGISTERS = true, IN_TABLE = false;
  u64* w;
  WF_FN i64 add(int k, u64 v) const {
    const i64 carry = signed_carry(w[k], v);
    w[k] += v;
    return carry;
  }
  WF_FN void count(int k, u64 v) const { w[k] += v; }
  WF_FN void raise(int k, u64 v) const { w[k] = greater(w[k], v); }
  template <class F>
  WF_FN u64 update(int k, F f) const {
    const u64 old = w[k];
    w[k] = f(old);
    return old;
  }
  WF_FN void replaced(u64, u64) const {}
};

// Each word has a plane of its own. Shared memory adds only 32 bits at a time, so sums and counts keep their halves
// apart, and lanes with adjacent places use different banks.
struct SharedSpot {
  static constexpr bool IN_REGISTERS = false, IN_TABLE = false;
  u64* planes;
  u32 places, place;
  bool own_bank = false;  // No other lane of the warp uses the bank, so an atomic costs less than a branch.
  WF_FN u64* word(int k) const { return planes + k * places + place; }
  WF_FN u32* half(int k, int high) const { return reinterpret_cast<u32*>(planes + k * places) + high * places + place; }

  WF_FN i64 add(int k, u64 v) const {
    const u32 low = shared_add(half(k, 0), u32(v));
    if ((v + low) >> 32 == 0) return 0;
    const i64 high = (i64(v) >> 32) + (low + u32(v) < low);
    const i64 sum = i32(shared_add(half(k, 1), u32(high))) + high;
    return (sum - i32(sum)) >> 32;
  }
  WF_FN void add_without_carry(int k, u64 v) const {
    const u32 high = u32((v + shared_add(half(k, 0), u32(v))) >> 32);
    if ((own_bank && WARP > 1) || high != 0) shared_add(half(k, 1), high);
  }
  // A launch has fewer than 2^31 rows.
  WF_FN void count(int k, u64 v) const { shared_add(half(k, 0), u32(v)); }
  WF_FN void raise(int k, u64 v) const { atomic_max(word(k), v); }
  template <class F>
  WF_FN u64 update(int k, F f) const {
    if constexpr (BLOCK == 1) return OwnSpot{word(k)}.update(0, f);
    return atomic_update(word(k), atomic_cas(word(k), u64(0), u64(0)), f);
  }
  WF_FN void replaced(u64, u64) const {}

  // After a barrier.
  WF_FN u64 read(int k, bool halves) const { return halves ? u64(*half(k, 1)) << 32 | *half(k, 0) : *word(k); }
};

// Most rows change only a cell's first word, so the table keeps the rest elsewhere.
struct TableSpot {
  static constexpr bool IN_REGISTERS = false, IN_TABLE = true;
  u64 *first, *rest;
  const GroupLoans* loans;
  WF_FN u64* word(int k) const { return k == 0 ? first : rest + (k - 1); }
  WF_FN i64 add(int k, u64 v) const { return signed_carry(atomic_add(word(k), v), v); }
  WF_FN void count(int k, u64 v) const { atomic_add(word(k), v); }
  WF_FN void raise(int k, u64 v) const { atomic_max(word(k), v); }
  template <class F>
  WF_FN u64 update(int k, F f) const {
    const u64 now = load_relaxed(word(k));
    return f(now) == now ? now : atomic_update(word(k), now, f);
  }
  // The first word, which pointed to old, now points to a record of this launch.
  WF_FN void replaced(u64 old, u64 kind) const {
    if (old - loans->records >= loans->record_bytes) loans->note(first, kind);
  }
};

// The words of a cell that has all its rows.
struct CellTotal {
  u64 w[3];
  WF_FN u64 operator[](int k) const { return w[k]; }
};

// A TableSpot whose first word has been added to already, and was old before.
struct BegunSpot : TableSpot {
  u64 old;
  WF_FN i64 add(int k, u64 v) const { return k == 0 ? signed_carry(old, v) : TableSpot::add(k, v); }
  WF_FN void count(int, u64) const {}
};

template <int N, bool Halves = false>
struct CellShape {
  static constexpr int WORDS = N;
  static constexpr bool HALVES = Halves;
};

struct CountCell : CellShape<1, true> {
  WF_FN static void put(u64* w) { w[0] = 1; }
  template <class Spot>
  WF_FN static void merge(Spot to, const u64* w) {
    if (w[0] != 0) to.count(0, w[0]);
  }
};

struct NullCountCell : CountCell {
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> v) {
    w[0] = !v.valid;
  }
};

// An exact sum. Word k is signed and weighs 2^(64 k), so small values of either sign seldom get past the first.
template <int N>
struct SumCell : CellShape<N, true> {
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> v) {
    const i128 x = v.valid ? v.value : T(0);
    w[0] = u64(x);
    // Two words mean a value of 64 bits.
    if constexpr (N > 2 || T(-1) > T(0)) w[1] = u64(x >> 64) + (i64(x) < 0);
  }

  template <class Spot>
  WF_FN static void merge(Spot to, const u64* w) {
    const u64 carry = !Spot::IN_TABLE || w[0] != 0 ? to.add(0, w[0]) : 0, top = N > 2 ? w[N - 1] : 0;
    if constexpr (Spot::IN_REGISTERS) {
      merge_rest(to, carry, w[1], top);
    } else if ((carry | w[1] | top) != 0) {
      merge_rarely(to, carry, w[1], top);
    }
  }
  template <class Spot>
  WF_FN static void merge_rest(Spot to, u64 carry, u64 second, u64 top) {
    top += signed_carry(second, carry) + to.add(1, second + carry);
    if constexpr (N > 2) to.add(2, top);
  }
  template <class Spot>
  WF_COLD static void merge_rarely(Spot to, u64 carry, u64 second, u64 top) {
    merge_rest(to, carry, second, top);
  }
};

// A SumCell<N> in a launch whose values are so small that their total fits one word. Unless it CARRIES, so does that of
// all launches, and nothing waits for the table's atomics.
template <int N, bool CARRIES>
struct SmallSumCell : CellShape<1, true> {
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> v) {
    w[0] = v.valid ? u64(v.value) : 0;
  }
  template <class Spot>
  WF_FN static void merge(Spot to, const u64* w) {
    if constexpr (Spot::IN_TABLE && !CARRIES) {
      CountCell::merge(to, w);
    } else if constexpr (Spot::IN_TABLE) {
      const u64 words[N] = {w[0]};
      SumCell<N>::merge(to, words);
    } else if constexpr (Spot::IN_REGISTERS) {
      to.add(0, w[0]);
    } else {
      to.add_without_carry(0, w[0]);
    }
  }
};

template <class Spot>
WF_FN f64 add_float(Spot to, int k, f64 v) {
  return bit_cast<f64>(to.update(k, [&](u64 old) { return bit_cast<u64>(bit_cast<f64>(old) + v); }));
}

struct FloatSumCell : CellShape<1> {
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> v) {
    w[0] = v.valid ? bit_cast<u64>(f64(v.value)) : 0;
  }
  template <class Spot>
  WF_FN static void merge(Spot to, const u64* w) {
    if (w[0] != 0) add_float(to, 0, bit_cast<f64>(w[0]));
  }
};

// A number held as the sum of two floats, which gives it twice the digits.
struct TwinFloat {
  f64 high, low;

  WF_FN static TwinFloat sum(f64 a, f64 b) {
    const f64 high = a + b, part = high - a;
    return {high, (a - (high - part)) + (b - part)};
  }
  // Dekker's product, from halves that multiply exactly.
  WF_FN static TwinFloat product(f64 a, f64 b) {
    const f64 high = a * b, a1 = upper_half(a), b1 = upper_half(b), a2 = a - a1, b2 = b - b1;
    return {high, ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2};
  }
  WF_FN static f64 upper_half(f64 v) {
    const f64 spread = v * 134217729.0;
    return spread - (spread - v);
  }
};

// A sum of values or of products, with the digits that a variance loses when it subtracts them.
struct TwinSumCell : CellShape<2> {
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> v) {
    FloatSumCell::put(w, v);
  }
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> x, fn::Value<T> y) {
    const TwinFloat product = TwinFloat::product(x.value, y.value);
    w[0] = x.valid ? bit_cast<u64>(product.high) : 0;
    w[1] = x.valid ? bit_cast<u64>(product.low) : 0;
  }
  template <class Spot>
  WF_FN static void merge(Spot to, const u64* w) {
    if ((w[0] | w[1]) == 0) return;
    const f64 high = bit_cast<f64>(w[0]);
    add_float(to, 1, TwinFloat::sum(add_float(to, 0, high), high).low + bit_cast<f64>(w[1]));
  }
};

// Products are stored less 1, so that zero words are the empty product.
struct FloatProductCell : CellShape<1> {
  WF_FN static u64 stored(f64 v) { return bit_cast<u64>(v) - bit_cast<u64>(1.0); }
  WF_FN static f64 value(u64 word) { return bit_cast<f64>(word + bit_cast<u64>(1.0)); }
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> v) {
    w[0] = v.valid ? stored(v.value) : 0;
  }
  template <class Spot>
  WF_FN static void merge(Spot to, const u64* w) {
    if (w[0] != 0) to.update(0, [&](u64 old) { return stored(value(old) * value(w[0])); });
  }
};

// The magnitude's low bits, and the flags below. A zero makes the others irrelevant, whenever it comes.
struct ProductCell : CellShape<2> {
  static constexpr u64 NEGATIVE = 1, HAS_ZERO = 2, CARRIED = 4;
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> v) {
    const T x = v.valid ? v.value : T(1);
    const bool negative = T(-1) < T(0) && i64(x) < 0;
    w[0] = (negative ? 0 - u64(x) : u64(x)) - 1;
    w[1] = negative ? NEGATIVE : x == 0 ? HAS_ZERO : 0;
  }
  template <class Spot>
  WF_FN static void merge(Spot to, const u64* w) {
    u64 flags = w[1];
    const u64 factor = w[0] + 1;
    if (factor != 1 && multiply_high(to.update(0, [&](u64 old) { return (old + 1) * factor - 1; }) + 1, factor) != 0)
      flags |= CARRIED;
    if (flags != 0) to.update(1, [&](u64 old) { return (old | flags) ^ (old & flags & NEGATIVE); });
  }
};

// A word that orders as v does. -0.0 stays just below 0.0, so that an extreme is one of the values.
template <class T>
WF_FN u64 rank_word(T v) {
  return T(-1) < T(0) ? u64(v) ^ u64(1) << 63 : u64(v);
}
WF_FN u64 rank_word(f64 v) {
  const u64 bits = v != v ? canonical_bits(v) : bit_cast<u64>(v);
  return float_order(bits, u64(1) << 63);
}
WF_FN u64 rank_word(bool v) { return v; }
WF_FN u64 rank_word(f32 v) { return rank_word(f64(v)); }

template <class T>
WF_FN T ranked_value(u64 word, T) {
  return T(-1) < T(0) ? T(i64(word ^ u64(1) << 63)) : T(word);
}
WF_FN f64 ranked_value(u64 word, f64) { return bit_cast<f64>(word ^ (u64(i64(~word) >> 63) | u64(1) << 63)); }
WF_FN bool ranked_value(u64 word, bool) { return word != 0; }
WF_FN f32 ranked_value(u64 word, f32) { return f32(ranked_value(word, f64())); }

// The greatest or least of values that fit a word.
template <bool GREATEST>
struct ExtremeCell : CellShape<1> {
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> v) {
    w[0] = !v.valid ? 0 : GREATEST ? rank_word(v.value) : ~rank_word(v.value);
  }
  template <class Spot>
  WF_FN static void merge(Spot to, const u64* w) {
    if (w[0] != 0) to.raise(0, w[0]);
  }
  template <class T>
  WF_FN static T value(CellTotal at) {
    return ranked_value(GREATEST ? at[0] : ~at[0], T());
  }
};

// The greatest (ORDER 1), the least (-1) or any (0) of strings or wide numbers. The word points to a record of two
// words that never change: an address and a size, or the number. A fence must come between put and merge.
template <u64 KIND, int ORDER>
struct RecordCell : CellShape<1> {
  WF_FN static u128 contents(fn::Text v) { return u128(v.size) << 64 | u64(v.data); }
  WF_FN static u128 contents(i128 v) { return v; }
  template <class T>
  WF_FN static void put(u64* w, fn::Value<T> v, bool live, u64* record) {
    if (!live || !v.valid) return;
    store_relaxed(record, u64(contents(v.value)));
    store_relaxed(record + 1, u64(contents(v.value) >> 64));
    w[0] = u64(record);
  }

  WF_FN static i128 number(u64 record) {
    const u64* words = global_pointer<const u64>(record);
    return i128(u128(load_relaxed(words + 1)) << 64 | load_relaxed(words));
  }
  WF_FN static Str text(u64 record) {
    const i128 pair = number(record);
    return {global_pointer<const u8>(u64(pair)), u32(pair >> 64)};
  }
  WF_COLD static bool precedes(u64 a, u64 b) {
    return KIND == LENT_TEXT ? compare_strings(text(a), text(b)) < 0 : number(a) < number(b);
  }

  template <class Spot>
  WF_FN static void merge(Spot to, const u64* w) {
    const u64 mine = w[0];
    if (mine == 0) return;
    bool wins = false;
    const u64 old = to.update(0, [&](u64 theirs) {
      wins = theirs == 0 || (ORDER != 0 && precedes(ORDER > 0 ? theirs : mine, ORDER > 0 ? mine : theirs));
      return wins ? mine : theirs;
    });
    if (wins) to.replaced(old, KIND);
  }

  WF_FN static fn::Value<i128> value(CellTotal at, i128) { return {at[0] ? number(at[0]) : 0, at[0] != 0, 0}; }
  WF_FN static fn::Value<fn::Text> value(CellTotal at, fn::Text) {
    const Str s = at[0] ? text(at[0]) : Str{};
    return {{s.data, int(s.size), false}, at[0] != 0, 0};
  }
};

}  // namespace wf
