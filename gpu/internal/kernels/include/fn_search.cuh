// Searching text for text, and LIKE. Each function takes Exact or Cases to say how characters compare.
#pragma once
#include "fn_text.cuh"

namespace wf::fn {

// Bytes of a text. A negative begin means none.
struct Span {
  int begin, end;
  WF_FN bool found() const { return begin >= 0; }
};

// Where part ends if t has it at `at`, and else -1.
WF_FN int match_at(Exact, Text t, int at, Text part) {
  if (part.size > t.size - at) return -1;
  if (!t.temporary && !part.temporary) {
    return equal_values(Str{t.data + at, u32(part.size)}, Str{part.data, u32(part.size)}) ? at + part.size : -1;
  }
  for (int i = 0; i < part.size; ++i) {
    if (t.data[at + i] != part.data[i]) return -1;
  }
  return at + part.size;
}

WF_FN int match_at(Cases cases, Text t, int at, Text part) {
  for (int i = 0; i < part.size;) {
    if (at == t.size || cases.fold(take_rune(t, at)) != cases.fold(take_rune(part, i))) return -1;
  }
  return at;
}

template <class Compare>
WF_COLD Span find_by_character(Compare compare, Text t, int at, Text part) {
  for (;; at = after(t, at)) {
    const int end = match_at(compare, t, at, part);
    if (end >= 0) return {at, end};
    if (at >= t.size) return {-1, -1};
  }
}

// The first occurrence of part at or after `from`.
WF_FN Span find(Cases cases, Text t, int from, Text part) { return find_by_character(cases, t, from, part); }

// Tests 16 places at a time for the part's first four bytes, which few places pass.
WF_COLD Span find(Exact exact, Text t, int from, Text part) {
  const int last = t.size - part.size;
  if (from > last) return {-1, -1};
  if (t.temporary || part.size == 0) return find_by_character(exact, t, from, part);
  u32 start = 0;
  WF_UNROLL
  for (int i = 0; i < 4; i++) start |= i < part.size ? u32(part.data[i]) << 8 * i : 0;
  const u32 counted = low_bits(8 * lesser(part.size, 4));
  struct alignas(16) Piece {
    u32 words[4];
  };
  const int skipped = int(u64(t.data + from) & 15);
  const Piece* pieces = reinterpret_cast<const Piece*>(t.data + from - skipped);
  Piece piece = load(pieces);
  WF_NO_UNROLL
  for (int at = from - skipped; at <= last; at += 16) {
    const Piece next = load(++pieces);
    u32 hits = 0;
    WF_UNROLL
    for (int i = 0; i < 16; i++) {
      const u32 here = funnel_right(piece.words[i / 4], i < 12 ? piece.words[i / 4 + 1] : next.words[0], 8 * (i % 4));
      if (((here ^ start) & counted) == 0) hits |= 1u << i;
    }
    for (; hits != 0; hits &= hits - 1) {
      const int place = at + count_trailing_zeros(hits);
      const int end = place < from ? -1 : match_at(exact, t, place, part);
      if (end >= 0) return {place, end};
    }
    piece = next;
  }
  return {-1, -1};
}

template <class Compare>
WF_COLD bool starts_with(Compare compare, Text t, Text part) {
  return match_at(compare, t, 0, part) >= 0;
}

WF_FN bool ends_with(Exact exact, Text t, Text part) {
  return part.size <= t.size && starts_with(exact, slice(t, t.size - part.size, t.size), part);
}
WF_FN bool ends_with(Cases cases, Text t, Text part) {
  return starts_with(cases, slice(t, skip_back(t, char_length(part)), t.size), part);
}

template <class Compare>
WF_FN bool contains_text(Compare compare, Text t, Text part) {
  return find(compare, t, 0, part).found();
}

// The position of a span's first character, from 1, or 0 for none.
WF_FN i64 position_of(Text t, Span span) { return span.found() ? char_length(slice(t, 0, span.begin)) + 1 : 0; }

template <class Compare>
WF_FN i64 strpos(Compare compare, Text t, Text part) {
  return position_of(t, find(compare, t, 0, part));
}

// Calls f(span) for each occurrence that does not overlap the one before. An empty part occurs nowhere.
template <class Compare, class F>
WF_FN void for_each_occurrence(Compare compare, Text t, Text part, F f) {
  for (Span span{0, 0}; part.size > 0 && (span = find(compare, t, span.end, part)).found();) f(span);
}

template <class Compare>
WF_COLD i64 count_substring(Compare compare, Text t, Text part) {
  i64 count = 0;
  for_each_occurrence(compare, t, part, [&](Span) { ++count; });
  return count;
}

// Field n, from 1 or from -1 at the end, or else the empty string.
WF_COLD Text split_part(Text t, Text separator, i64 n) {
  if (n < 0) n += count_substring(Exact{}, t, separator) + 2;
  Span field{0, t.size};
  i64 passed = 0;
  for_each_occurrence(Exact{}, t, separator, [&](Span span) {
    if (++passed == n) field.end = span.begin;
    if (passed < n) field.begin = span.end;
  });
  return n > 0 && n <= passed + 1 ? slice(t, field.begin, field.end) : slice(t, 0, 0);
}

// LIKE for a pattern that the host has cut at each %. The table has the number of segments, then where each
// begins, and where the last ends.
WF_COLD bool like_segments(Text t, Text table) {
  const i32* starts = words_of(table) + 1;
  const int last = load(starts - 1) - 1;
  const auto segment = [&](int i) { return slice(table, load(starts + i), load(starts + i + 1)); };
  const Text head = segment(0), tail = segment(last);
  if (last == 0 ? t.size != head.size : t.size - head.size < tail.size) return false;
  if (head.size > 0 && !starts_with(Exact{}, t, head)) return false;
  if (last > 0 && tail.size > 0 && !ends_with(Exact{}, t, tail)) return false;
  t.size -= tail.size;
  for (int i = 1, at = head.size; i < last; ++i) {
    at = find(Exact{}, t, at, segment(i)).end;
    if (at < 0) return false;
  }
  return true;
}

// LIKE for any pattern. After a mismatch it is enough to let the latest % take one more character.
template <class Compare>
WF_COLD bool like(Compare compare, Text t, Text pattern, i32 escape) {
  int at = 0, next = 0, resume_at = 0, resume_next = -1;
  while (at < t.size || next < pattern.size) {
    if (next < pattern.size) {
      i32 wanted = take_rune(pattern, next);
      const bool escaped = wanted == escape;
      if (escaped && next < pattern.size) wanted = take_rune(pattern, next);
      if (!escaped && wanted == '%') {
        if (next == pattern.size) return true;
        resume_at = at, resume_next = next;
        continue;
      }
      if (at == t.size) return false;
      const i32 rune = take_rune(t, at);
      if ((!escaped && wanted == '_') || compare.fold(rune) == compare.fold(wanted)) continue;
    }
    if (resume_next < 0) return false;
    at = resume_at = after(t, resume_at), next = resume_next;
  }
  return true;
}

}  // namespace wf::fn
