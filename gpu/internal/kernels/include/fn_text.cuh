// Characters of UTF-8 text, and the functions that return a part of their argument.
//
// The bytes under a null need not be UTF-8, so nothing here trusts a lead byte to stay inside the text.
#pragma once
#include "fn_number.cuh"
#include "values.cuh"

namespace wf::fn {

WF_FN Text slice(Text t, int begin, int end) { return {t.data + begin, end - begin, t.temporary}; }

WF_FN bool continues(u8 byte) { return (byte & 0xc0) == 0x80; }

// Where the character at `at` ends, and where the one before `at` begins.
WF_FN int after(Text t, int at) {
  for (++at; at < t.size && continues(t.data[at]);) ++at;
  return at;
}
WF_FN int before(Text t, int at) {
  for (--at; at > 0 && continues(t.data[at]);) --at;
  return at;
}

// The code point at `at`, which moves past it.
WF_FN i32 take_rune(Text t, int& at) {
  u32 rune = t.data[at++];
  if (rune < 0x80) return rune;
  rune &= rune >= 0xf0 ? 0x07 : rune >= 0xe0 ? 0x0f : 0x1f;
  while (at < t.size && continues(t.data[at])) rune = rune << 6 | (t.data[at++] & 0x3f);
  return rune & 0x1fffff;
}

// The place so many characters after `at`, or before the end. Both stop at the text's ends.
WF_FN int skip(Text t, int at, i64 characters) {
  WF_NO_UNROLL
  for (; characters > 0 && at < t.size; --characters) at = after(t, at);
  return at;
}
WF_FN int skip_back(Text t, u64 characters) {
  int at = t.size;
  WF_NO_UNROLL
  for (; characters > 0 && at > 0; --characters) at = before(t, at);
  return at;
}

constexpr u64 EACH_BYTE = 0x0101010101010101, HIGH_BITS = 0x80 * EACH_BYTE;

WF_COLD i64 char_length(Text t) {
  int count = t.size;
  if (t.temporary) {
    for (int i = 0; i < t.size; ++i) count -= continues(t.data[i]);
    return count;
  }
  for (u32 at = 0; at < u32(t.size); at += 16) {
    const Bytes16 b = load_bytes(t.data + at, t.size - at);
    count -= popcount(b.lo & ~(b.lo << 1) & HIGH_BITS) + popcount(b.hi & ~(b.hi << 1) & HIGH_BITS);
  }
  return count;
}

// A position counts from 1. One below that lies to the left of the text, or if WRAP counts from its end.
template <bool WRAP>
WF_FN Text substring(Text t, i64 start, i64 length) {
  if (length <= 0) return slice(t, 0, 0);
  const bool wraps = WRAP && start < 0;
  const int begin = wraps ? skip_back(t, magnitude(start)) : start > 1 ? skip(t, 0, start - 1) : 0;
  if (length == HIGHEST<i64>) return slice(t, begin, t.size);
  return slice(t, begin, skip(t, begin, wraps || start > 0 ? length : length - 1 + start));
}

// A negative count is how many characters to leave out.
WF_FN Text left(Text t, i64 count) {
  return slice(t, 0, count < 0 ? skip_back(t, magnitude(count)) : skip(t, 0, count));
}
WF_FN Text right(Text t, i64 count) {
  return slice(t, count < 0 ? skip(t, 0, i64(lesser(magnitude(count), u64(t.size)))) : skip_back(t, count), t.size);
}

WF_FN bool has_rune(Text set, Text t, int at) {
  const i32 rune = take_rune(t, at);
  for (int i = 0; i < set.size;) {
    if (take_rune(set, i) == rune) return true;
  }
  return false;
}

WF_COLD Text trim(Text t, Text set, bool front, bool back) {
  while (front && t.size > 0 && has_rune(set, t, 0)) t = slice(t, after(t, 0), t.size);
  while (back && t.size > 0 && has_rune(set, t, before(t, t.size))) t.size = before(t, t.size);
  return t;
}

WF_FN i32 first_rune(Text t) {
  int at = 0;
  return t.size > 0 ? take_rune(t, at) : 0;
}

// A table that the host made, as words.
template <class T = i32>
WF_FN const T* words_of(Text table) {
  return reinterpret_cast<const T*>(table.data);
}

// How many of `count` sorted words, STRIDE apart, are at most v.
template <int STRIDE = 1>
WF_FN int rank_of(const i32* sorted, int count, i32 v) {
  int low = 0;
  while (low < count) {
    const int middle = (low + count) / 2;
    if (load(sorted + STRIDE * middle) <= v) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

// Case mapping, one character to one. The table has Go's unicode.CaseRanges; an empty one maps only ASCII.
struct Cases {
  enum Case { UPPER, LOWER, TITLE };
  Text table;

  WF_FN i32 to(Case c, i32 rune) const {
    if (rune >= 0x80) return look_up(table, c, rune);
    if (c == LOWER) return u32(rune - 'A') < 26 ? rune + 32 : rune;
    return u32(rune - 'a') < 26 ? rune - 32 : rune;
  }

  WF_FN i32 fold(i32 rune) const { return to(LOWER, to(UPPER, rune)); }

  static WF_COLD i32 look_up(Text table, Case c, i32 rune) {
    constexpr int WORDS = 5;               // The first and last character, and a difference for each Case.
    constexpr i32 ALTERNATING = 0x110000;  // Upper and lower case take turns.
    const int rank = rank_of<WORDS>(words_of(table), table.size / (4 * WORDS), rune);
    if (rank == 0) return rune;
    const i32* range = words_of(table) + WORDS * (rank - 1);
    if (rune > range[1]) return rune;
    return range[2 + c] == ALTERNATING ? range[0] + (((rune - range[0]) & ~1) | (c == LOWER)) : rune + range[2 + c];
  }
};

// Stands for Cases where case counts.
struct Exact {
  WF_FN i32 fold(i32 rune) const { return rune; }
};

}  // namespace wf::fn
