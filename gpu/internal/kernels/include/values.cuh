// Equality, hashing and order of single values. Both zeros are one value, as are all NaNs, which come last.
#pragma once
#include "collective.cuh"

namespace wf {

// Bytes in device memory. Up to 24 bytes past them may be read.
struct Str {
  const u8* data;
  u32 size;
};

struct alignas(16) Bytes16 {
  u64 lo, hi;
};

// A word with its lowest n bytes set, for any n.
WF_FN u64 low_bytes(i32 n) { return n >= 8 ? ~u64(0) : n <= 0 ? 0 : (u64(1) << (8 * n)) - 1; }

// The first 16 of size bytes at any address, with zeros after the last. It reads whole aligned words.
WF_FN Bytes16 load_bytes(const u8* data, u32 size) {
  const u32 skip = u32(u64(data)) & 7;
  const u64* words = reinterpret_cast<const u64*>(data - skip);
  const u64 a = size > 0 ? load(words) : 0;
  const u64 b = skip + size > 8 ? load(words + 1) : 0;
  const u64 c = skip + size > 16 ? load(words + 2) : 0;
  const bool odd = skip >= 4;
  const u32 w0 = odd ? u32(a >> 32) : u32(a), w1 = odd ? u32(b) : u32(a >> 32), w2 = odd ? u32(b >> 32) : u32(b);
  const u32 w3 = odd ? u32(c) : u32(b >> 32), w4 = odd ? u32(c >> 32) : u32(c);
  const u32 shift = skip * 8;
  const u64 lo = funnel_right(w0, w1, shift) | u64(funnel_right(w1, w2, shift)) << 32;
  const u64 hi = funnel_right(w2, w3, shift) | u64(funnel_right(w3, w4, shift)) << 32;
  return {lo & low_bytes(i32(size)), hi & low_bytes(i32(size) - 8)};
}

template <class T>
WF_FN bool is_nan_value(T) {
  return false;
}
WF_FN bool is_nan_value(f32 v) { return v != v; }
WF_FN bool is_nan_value(f64 v) { return v != v; }

// One bit pattern for each set of equal values, zero-extended.
template <class T>
WF_FN u64 canonical_bits(T v) {
  return u64(v) & low_bytes(sizeof(T));
}
WF_FN u64 canonical_bits(f32 v) { return v != v ? 0x7FC00000u : v == 0 ? 0u : bit_cast<u32>(v); }
WF_FN u64 canonical_bits(f64 v) { return v != v ? u64(0x7FF8) << 48 : v == 0 ? u64(0) : bit_cast<u64>(v); }

// The bits of a float whose sign is that bit, as a number that orders like it. -0.0 comes just before 0.0.
WF_FN u64 float_order(u64 bits, u64 sign) { return bits & sign ? ~bits & (sign - 1) : bits | sign; }

template <class T>
WF_FN bool equal_values(T a, T b) {
  return a == b || (is_nan_value(a) && is_nan_value(b));
}

// Negative, zero or positive as a comes before, with or after b, by unsigned bytes.
WF_FN int compare_strings(Str a, Str b) {
  const u32 common = lesser(a.size, b.size);
  for (u32 at = 0; at < common; at += 16) {
    const Bytes16 x = load_bytes(a.data + at, common - at), y = load_bytes(b.data + at, common - at);
    if (x.lo != y.lo) return byte_swap(x.lo) < byte_swap(y.lo) ? -1 : 1;
    if (x.hi != y.hi) return byte_swap(x.hi) < byte_swap(y.hi) ? -1 : 1;
  }
  return a.size < b.size ? -1 : a.size > b.size;
}

WF_FN bool equal_values(Str a, Str b) { return a.size == b.size && compare_strings(a, b) == 0; }

// Folds a word into a hash. The high bits of the result are the best.
WF_FN u64 hash_word(u64 hash, u64 word) {
  u64 x = (hash ^ word) * 0x9E3779B97F4A7C15ull;
  x ^= x >> 32;
  return x * 0xD6E8FEB86659FD93ull;
}

// Brings the good high bits down, so that the next word cannot cancel them.
WF_FN u64 hash_more(u64 hash, u64 word) { return hash_word(hash >> 32 | hash << 32, word); }

template <class T>
WF_FN u64 hash_value(u64 hash, T v) {
  return hash_more(hash, canonical_bits(v));
}
WF_FN u64 hash_value(u64 hash, i128 v) { return hash_more(hash_more(hash, u64(v)), u64(v >> 64)); }
WF_FN u64 hash_value(u64 hash, Str v) {
  hash = hash_more(hash, v.size);
  for (u32 at = 0; at < v.size; at += 16) {
    const Bytes16 piece = load_bytes(v.data + at, v.size - at);
    hash = hash_more(hash_more(hash, piece.lo), piece.hi);
  }
  return hash;
}

}  // namespace wf
