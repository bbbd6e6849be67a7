// Regular expressions, run from the tables that package automaton makes and describes.
#pragma once
#include "fn_built.cuh"
#include "fn_search.cuh"

namespace wf::fn {

struct Automaton {
  enum Field {
    CLASSES,
    STATES,
    ANCHORED,
    CHOICE,
    RANGES,
    RANGE_STARTS,
    RANGE_CLASSES,
    KINDS,
    ACCEPTS,
    CONTEXTS,
    EDGES,
    STEPS,
    ASCII
  };
  enum Choice { FIRST, LONGEST, SHORTEST };
  static constexpr int END = 0;  // The class, and the kind, of what lies beyond the text.
  const i32* words;

  WF_FN i32 operator[](int i) const { return load(words + i); }
  WF_FN const i32* part(Field f) const { return words + (*this)[f]; }

  // The class of the character at `at`, which moves past it.
  WF_FN int take_class(Text t, int& at) const {
    if (at == t.size) return END;
    const i32 rune = take_rune(t, at);
    if (rune < 0x80) return (*this)[ASCII + rune];
    return part(RANGE_CLASSES)[rank_of(part(RANGE_STARTS), (*this)[RANGES], rune) - 1];
  }

  WF_FN bool accepts(int state, int c) const {
    return u32(part(ACCEPTS)[state * (((*this)[CLASSES] + 31) / 32) + c / 32]) >> c % 32 & 1;
  }

  // Calls f(target, captures) for the edges from a state, best first, between characters of two classes, until it
  // returns false. State STATES is the start as a source, and the match as a target.
  template <class F>
  WF_FN void for_each_edge(int state, int previous, int next, F f) const {
    const i32* firsts = words + part(CONTEXTS)[4 * part(KINDS)[previous] + part(KINDS)[next]] + state;
    for (const i32* edge = part(EDGES) + 2 * firsts[0]; edge < part(EDGES) + 2 * firsts[1]; edge += 2) {
      if (!f(edge[0], u32(edge[1]))) return;
    }
  }
};

template <int N>
struct StateSet {
  u32 bits[N / 32] = {};

  WF_FN bool has(int state) const { return bits[state / 32] >> state % 32 & 1; }
  WF_FN void add(int state) { bits[state / 32] |= 1u << state % 32; }
};

// Whether the text has a match, by the DFA: a step is the offset of the next state's row, or a verdict.
WF_COLD bool matches_by_dfa(Text table, Text t) {
  constexpr i32 MATCHED = -1;
  const Automaton a{words_of(table)};
  const i32* steps = a.part(a.STEPS);
  i32 row = 0;
  for (int at = 0; row >= 0;) row = load(steps + row + a.take_class(t, at));
  return row == MATCHED;
}

// The same by following every state of the NFA at once, of which there are at most N.
template <int N>
WF_COLD bool matches_by_nfa(Text table, Text t) {
  const Automaton a{words_of(table)};
  const int start = a[a.STATES];
  StateSet<N> now;
  bool matched = false;
  for (int at = 0, previous = a.END;;) {
    const int c = a.take_class(t, at);
    StateSet<N> next;
    for (int state = 0; state <= start; ++state) {
      if (state < start && !now.has(state)) continue;
      a.for_each_edge(state, previous, c, [&](int target, u32) {
        matched |= target == start;
        if (!matched && a.accepts(target, c)) next.add(target);
        return !matched;
      });
    }
    if (matched || c == a.END) return matched;
    now = next, previous = c;
  }
}

struct Match {
  Span whole, group;
};

// A Pike machine for at most N states: threads in order of preference, one for each state, advance together.
// It tracks one group, which keeps a thread small.
template <int N>
struct Regexp {
  Text table;

  // The table's choice among the leftmost matches at or after `from`. Threads that began earlier come first.
  static WF_COLD Match search(Text table, Text t, int from, int group) {
    struct Thread {
      int state, begin;
      Span group;
    };
    const Automaton a{words_of(table)};
    const int start = a[a.STATES], choice = a[a.CHOICE];
    Thread lists[2][N + 1];
    Match best{{-1, -1}, {-1, -1}};
    int count = 0, at = from > 0 ? before(t, from) : 0, previous = from > 0 ? a.take_class(t, at) : a.END;
    at = from;
    for (int turn = 0;; turn ^= 1) {
      const int here = at, c = a.take_class(t, at);
      if (!best.whole.found() && (here == 0 || !a[a.ANCHORED])) lists[turn][count++] = {start, here, {-1, -1}};
      if (count == 0) break;
      StateSet<N> taken;
      int kept = 0;
      bool matched = false;
      for (int i = 0; i < count; ++i) {
        const Thread thread = lists[turn][i];
        if (matched && (choice != a.LONGEST || thread.begin != best.whole.begin)) break;
        a.for_each_edge(thread.state, previous, c, [&](int target, u32 captures) {
          const Span span{captures >> 2 * group & 1 ? here : thread.group.begin,
                          captures >> 2 * group & 2 ? here : thread.group.end};
          if (target == start) {
            if (!matched) best = {{thread.begin, here}, span}, matched = true;
          } else if (!taken.has(target) && a.accepts(target, c)) {
            taken.add(target);
            lists[turn ^ 1][kept++] = {target, thread.begin, span};
          }
          return !matched || choice == a.LONGEST;
        });
      }
      while (matched && choice == a.SHORTEST && kept > 0 && lists[turn ^ 1][kept - 1].begin == best.whole.begin) --kept;
      if (c == a.END) break;
      count = kept, previous = c;
    }
    if (group == 0) best.group = best.whole;
    return best;
  }

  // Calls f(match) for each match from a position, counted from 1, until it returns false. An empty match that
  // touches the match before counts only if `touching`.
  template <class F>
  WF_FN void for_each(bool touching, Text t, i64 position, int group, F f) const {
    if (position < 1 || position - 1 > (position > 1 ? char_length(t) : 0)) return;
    for (int at = skip(t, 0, position - 1), last_end = -1;;) {
      const Match m = search(table, t, at, group);
      if (!m.whole.found()) return;
      if ((touching || m.whole.end != last_end) && !f(m)) return;
      at = last_end = m.whole.end;
      if (m.whole.begin < at) continue;
      if (at == t.size) return;
      at = after(t, at);
    }
  }

  WF_FN Match nth(Text t, i64 position, i64 occurrence, int group) const {
    Match found{{-1, -1}, {-1, -1}};
    for_each(true, t, position, group, [&](Match m) {
      if (occurrence == 1) found = m;
      return occurrence > 1 && --occurrence > 0;
    });
    return found;
  }

  WF_FN static Text text_of(Text t, Span span) {
    return span.found() ? slice(t, span.begin, span.end) : slice(t, 0, 0);
  }

  WF_FN Checked<Text> substring(Text t, i64 position, i64 occurrence, int group) const {
    const Span span = nth(t, position, occurrence, group).group;
    return {text_of(t, span), span.found() ? 0 : NO_RESULT};
  }

  WF_FN i64 strpos(Text t, i64 position, i64 occurrence) const {
    return position_of(t, nth(t, position, occurrence, 0).whole);
  }

  WF_FN i64 count(Text t, i64 position) const {
    i64 total = 0;
    for_each(true, t, position, 0, [&](Match) { return ++total > 0; });
    return total;
  }

  WF_FN Checked<Opaque> all(Output& out, Text t, i64 position, int group) const {
    for_each(true, t, position, group, [&](Match m) { return out.element(text_of(t, m.group)), true; });
    return out.done();
  }

  // An empty match at either end of the text separates nothing.
  WF_FN Checked<Opaque> split(Output& out, Text t) const {
    int at = 0;
    for_each(false, t, 1, 0, [&](Match m) {
      if (m.whole.end > 0 && m.whole.begin < t.size) out.element(slice(t, at, m.whole.begin)), at = m.whole.end;
      return true;
    });
    out.element(slice(t, at, t.size));
    return out.done();
  }

  // In the replacement, which the host has checked, a backslash precedes a group's digit or another backslash.
  // Occurrence 0 stands for all.
  WF_FN Checked<Opaque> replace(Output& out, Text t, Text with, i64 position, i64 occurrence) const {
    int at = 0;
    i64 seen = 0;
    const Automaton a{words_of(table)};
    for_each(a[a.CHOICE] != a.FIRST, t, position, 0, [&](Match m) {
      if (++seen < occurrence) return true;
      out.text(slice(t, at, m.whole.begin));
      at = m.whole.end;
      for (int i = 0; i < with.size; ++i) {
        if (with.data[i] != '\\' || with.data[++i] == '\\') {
          out.byte(with.data[i]);
        } else {
          out.text(text_of(t, search(table, t, m.whole.begin, with.data[i] - '0').group));
        }
      }
      return occurrence == 0;
    });
    out.text(slice(t, at, t.size));
    return out.done();
  }
};

}  // namespace wf::fn
