// Functions that build a string, or a list of strings, in an Output.
#pragma once
#include "fn_built.cuh"
#include "fn_search.cuh"

namespace wf::fn {

// Joins the parts that are not null.
template <class... Parts>
WF_FN Checked<Opaque> join(Output& out, Text separator, Parts... parts) {
  bool first = true;
  const auto add = [&](Value<Text> part) {
    if (!part.valid) return;
    if (!first) out.text(separator);
    out.text(part.value);
    first = false;
  };
  (add(parts), ...);
  return out.done();
}

WF_COLD Checked<Opaque> repeat(Output& out, Text t, i64 times) {
  out.text(t, times);
  return out.done();
}

WF_COLD Checked<Opaque> reverse(Output& out, Text t) {
  for (int end = t.size, begin; end > 0; end = begin) {
    begin = before(t, end);
    out.text(slice(t, begin, end));
  }
  return out.done();
}

template <class Compare>
WF_COLD Checked<Opaque> replace(Output& out, Compare compare, Text t, Text part, Text with) {
  int at = 0;
  for_each_occurrence(compare, t, part, [&](Span span) {
    out.text(slice(t, at, span.begin));
    out.text(with);
    at = span.end;
  });
  out.text(slice(t, at, t.size));
  return out.done();
}

WF_COLD Checked<Opaque> replace_slice(Output& out, Text t, i64 start, i64 length, Text with) {
  const int begin = start > 0 ? skip(t, 0, start - 1) : t.size;
  if (begin == t.size || length < 0) return out.done(NO_RESULT);
  out.text(slice(t, 0, begin));
  out.text(with);
  out.text(slice(t, skip(t, begin, length), t.size));
  return out.done();
}

// Which side of a text gets the padding, or the odd character of it.
enum class Pad { LEFT, RIGHT, CENTER_LEFT, CENTER_RIGHT };

// A longer text is cut on the right, unless it is centred.
WF_COLD Checked<Opaque> pad(Output& out, Pad side, Text t, i64 length, Text filler) {
  const bool centred = side == Pad::CENTER_LEFT || side == Pad::CENTER_RIGHT;
  const i64 period = char_length(filler), missing = greater(greater(length, i64(0)) - char_length(t), i64(0));
  if (centred && period != 1) return out.done(NO_RESULT);
  const auto fill = [&](i64 count) {
    if (period == 0) return;
    out.text(filler, count / period);
    out.text(left(filler, count % period));
  };
  const i64 ahead = side == Pad::LEFT          ? missing
                    : !centred                 ? 0
                    : side == Pad::CENTER_LEFT ? missing - missing / 2
                                               : missing / 2;
  fill(ahead);
  out.text(centred ? t : left(t, greater(length, i64(0))));
  fill(missing - ahead);
  return out.done();
}

enum class Casing { UPPER, LOWER, SWAPCASE, CAPITALIZE, INITCAP, TITLE };

// Whether a character is a letter, a mark or a digit. The table has the bounds of their ranges beyond ASCII.
WF_FN bool in_word(Text table, i32 rune) {
  if (rune < 0x80) return u32((rune | 32) - 'a') < 26 || u32(rune - '0') < 10;
  return rank_of(words_of(table), table.size / 4, rune) & 1;
}

// Whether the word at `at` is a, an or the.
WF_FN bool is_article(Text letters, Text t, int at) {
  u32 word = 0;
  for (int count = 0; at < t.size; ++count) {
    const i32 rune = take_rune(t, at);
    if (!in_word(letters, rune)) break;
    if (count == 3 || rune >= 0x80) return false;
    word = word << 8 | rune | 32;
  }
  return word == 'a' || word == ('a' << 8 | 'n') || word == ('t' << 16 | 'h' << 8 | 'e');
}

template <Casing CASING>
WF_COLD Checked<Opaque> change_case(Output& out, Cases cases, Text letters, Text t) {
  bool inside = false, any_word = false;
  for (int at = 0; at < t.size;) {
    const int begin = at;
    const i32 rune = take_rune(t, at);
    Cases::Case to = CASING == Casing::UPPER ? Cases::UPPER : Cases::LOWER;
    if (CASING == Casing::SWAPCASE && cases.to(Cases::LOWER, rune) == rune) to = Cases::UPPER;
    if (CASING == Casing::CAPITALIZE && begin == 0) to = Cases::TITLE;
    if (CASING == Casing::INITCAP || CASING == Casing::TITLE) {
      const bool letter = in_word(letters, rune);
      if (letter && !inside && !(CASING == Casing::TITLE && any_word && is_article(letters, t, begin)))
        to = Cases::TITLE;
      inside = letter, any_word |= letter;
    }
    out.rune(cases.to(to, rune));
  }
  return out.done();
}

// A null or empty separator leaves the text whole.
WF_COLD Checked<Opaque> split(Output& out, Text t, Value<Text> separator) {
  int at = 0;
  for_each_occurrence(Exact{}, t, separator.valid ? separator.value : Text{}, [&](Span span) {
    out.element(slice(t, at, span.begin));
    at = span.end;
  });
  out.element(slice(t, at, t.size));
  return out.done();
}

}  // namespace wf::fn
