// Aggregates over moving frames, from the same cells and results as those over groups.
//
// A tree holds the state of every place, then of every 4, every 16, and so on. A frame merges at most 6 nodes of each
// level. Nothing is ever subtracted, so a large float or a NaN does not outlast the frames that hold it.
#pragma once
#include "group_results.cuh"
#include "window.cuh"

namespace wf {

// A finished state in memory. Word 0 counts its rows, and the measure's cells follow.
struct WindowState {
  u64* w;
  WF_FN u64 count() const { return load(w); }
  // A shorter cell ignores the words after its own, which may be read as any buffer's may.
  WF_FN CellTotal cell(int at) const { return {{load(w + 1 + at), load(w + 2 + at), load(w + 3 + at)}}; }
};

// A measure has WORDS, the types In and Out, put(words, x, y), merge(to, from), and result(state), an fn::Checked.
template <class Cell, class T, class R>
struct WindowOneCell {
  using In = T;
  using Out = R;
  static constexpr int WORDS = Cell::WORDS;
  WF_FN static void put(u64* w, T x, T) { Cell::put(w, fn::valid(x)); }
  WF_FN static void merge(u64* to, const u64* from) { Cell::merge(OwnSpot{to}, from); }
  WF_FN static bool defined(WindowState) { return true; }
};

struct WindowCount {
  using In = u8;
  using Out = i64;
  static constexpr int WORDS = 0;
  u64 unused;
  WF_FN static void put(u64*, u8, u8) {}
  WF_FN static void merge(u64*, const u64*) {}
  WF_FN static bool defined(WindowState) { return true; }
  WF_FN fn::Checked<i64> result(WindowState s) const { return {i64(s.count()), 0}; }
};

// A sum or mean of integers or durations.
template <class T, class R>
struct WindowIntegerSum : WindowOneCell<SumCell<2>, T, R> {
  u64 mean, wraps;
  WF_FN fn::Checked<R> result(WindowState s) const {
    const ExactTotal total = ExactTotal::of<2>(s.cell(0));
    return mean ? total.integer_mean<R>(s.count()) : wraps ? total.integer<R, true>() : total.integer<R, false>();
  }
};

// A mean has SHIFT more places than the values.
template <class T, int N, int SHIFT>
struct WindowDecimalSum : WindowOneCell<SumCell<N>, T, i128> {
  u64 mean;
  WF_FN fn::Checked<i128> result(WindowState s) const {
    const ExactTotal total = ExactTotal::of<N>(s.cell(0));
    return mean ? total.decimal_mean<SHIFT>(s.count()) : total.decimal();
  }
};

template <class T, class R>
struct WindowFloatSum : WindowOneCell<FloatSumCell, T, R> {
  u64 mean;
  WF_FN fn::Checked<R> result(WindowState s) const {
    return {R(bit_cast<f64>(s.cell(0)[0]) / f64(mean ? s.count() : 1)), 0};
  }
};

template <class T>
struct WindowIntegerProduct : WindowOneCell<ProductCell, T, T> {
  u64 wraps;
  WF_FN fn::Checked<T> result(WindowState s) const {
    return wraps ? exact_product<T, true>(s.cell(0)) : exact_product<T, false>(s.cell(0));
  }
};

template <class T>
struct WindowFloatProduct : WindowOneCell<FloatProductCell, T, T> {
  u64 unused;
  WF_FN fn::Checked<T> result(WindowState s) const { return {T(FloatProductCell::value(s.cell(0)[0])), 0}; }
};

// Stored is T, except that a bool is stored as any u8. The two kinds of ExtremeCell merge alike.
template <class Stored, class T>
struct WindowExtreme : WindowOneCell<ExtremeCell<true>, Stored, T> {
  u64 greatest;
  WF_FN void put(u64* w, Stored x, Stored) const {
    greatest ? ExtremeCell<true>::put(w, fn::valid(T(x))) : ExtremeCell<false>::put(w, fn::valid(T(x)));
  }
  WF_FN fn::Checked<T> result(WindowState s) const {
    return {greatest ? ExtremeCell<true>::value<T>(s.cell(0)) : ExtremeCell<false>::value<T>(s.cell(0)), 0};
  }
};

// A variance of x or, with two variates, a covariance or correlation.
template <class T, int VARIATES>
struct WindowMoments {
  using In = T;
  using Out = T;
  // Each variate has its sum, least, greatest and sum of squares. The sum of x * y comes last.
  static constexpr int LEAST = 2, GREATEST = 3, SQUARES = 4, EACH = 6, WORDS = VARIATES == 1 ? EACH : 2 * EACH + 2;
  u64 lost;    // Degrees of freedom.
  u64 rooted;  // A deviation or a correlation.

  WF_FN static void put(u64* w, T x, T y) {
    WF_UNROLL
    for (int at = 0; at < VARIATES * EACH; at += EACH) {
      const fn::Value<T> v = fn::valid(at == 0 ? x : y);
      TwinSumCell::put(w + at, v);
      ExtremeCell<false>::put(w + at + LEAST, v);
      ExtremeCell<true>::put(w + at + GREATEST, v);
      TwinSumCell::put(w + at + SQUARES, v, v);
    }
    if constexpr (VARIATES == 2) TwinSumCell::put(w + 2 * EACH, fn::valid(x), fn::valid(y));
  }

  WF_FN static void merge(u64* to, const u64* from) {
    WF_UNROLL
    for (int at = 0; at < WORDS; at += 2) {
      if (at % EACH != LEAST) {
        TwinSumCell::merge(OwnSpot{to + at}, from + at);
      } else {
        ExtremeCell<false>::merge(OwnSpot{to + at}, from + at);
        ExtremeCell<true>::merge(OwnSpot{to + at + 1}, from + at + 1);
      }
    }
  }

  WF_FN static fn::Checked<f64> of(WindowState s, int a, int b) {
    const auto variate = [&](int i) {
      return Variate{s.cell(i * EACH), s.cell(i * EACH + LEAST), s.cell(i * EACH + GREATEST)};
    };
    return comoment(s.count(), variate(a), variate(b), s.cell(a == b ? a * EACH + SQUARES : 2 * EACH));
  }

  WF_FN bool defined(WindowState s) const {
    return s.count() > lost && !(VARIATES == 2 && rooted && (of(s, 0, 0).value <= 0 || of(s, 1, 1).value <= 0));
  }

  WF_FN fn::Checked<T> result(WindowState s) const {
    const fn::Checked<f64> xy = of(s, 0, VARIATES - 1);
    if constexpr (VARIATES == 2)
      return rooted ? correlation<T>(xy, of(s, 0, 0), of(s, 1, 1)) : covariance<T>(xy, s.count() - lost);
    return rooted ? variance<T, true>(xy, s.count() - lost) : variance<T, false>(xy, s.count() - lost);
  }
};

// The steps share one kernel, so that a measure is compiled once. They agree with package window.
enum WindowStep { FILL_LEAVES, FILL_LEVEL, FILL_FRAMES, FILL_RESULTS };

template <class Measure>
struct WindowTree {
  static constexpr int WORDS = 1 + Measure::WORDS, FANOUT = 4;
  Measure measure;
  WindowFrame frame;
  const Row* order;
  WindowInput x, y, filter;
  u64 null_if_empty, raises;
  WindowOutput out;
  u64 step, count;
  // The states that the step reads and writes. Frames that read none count their rows.
  u64 *from, *to;

  WF_FN static void add(u64 (&state)[WORDS], const u64* nodes, u32 i) {
    u64 node[WORDS];
    WF_UNROLL
    for (int k = 0; k < WORDS; k++) node[k] = load(nodes + u64(i) * WORDS + k);
    state[0] += node[0];
    Measure::merge(state + 1, node + 1);
  }

  WF_FN void leaf(u64 (&state)[WORDS], Row row) const {
    using In = typename Measure::In;
    if (!x.valid(row) || !y.valid(row) || !filter.valid(row) || !filter.value<u8>(row)) return;
    state[0] = 1;
    measure.put(state + 1, x.value<In>(row), y.value<In>(row));
  }

  WF_FN void gather(u64 (&state)[WORDS], WindowSpan span) const {
    if (!from) {
      state[0] = span.size();
      return;
    }
    const u64* level = from;
    for (u32 size = u32(count); span.begin < span.end; size /= FANOUT) {
      while (span.begin < span.end && span.begin % FANOUT != 0) add(state, level, span.begin++);
      while (span.begin < span.end && span.end % FANOUT != 0) add(state, level, --span.end);
      span = {span.begin / FANOUT, span.end / FANOUT};
      level += u64(size) * WORDS;
    }
  }

  WF_FN void run() const {
    using Out = typename Measure::Out;
    if (step == FILL_RESULTS) {
      return out.fill<Out>([&](Row, Row place) {
        const WindowState state{from + u64(place) * WORDS};
        const fn::Checked<Out> result = measure.result(state);
        const bool valid = (state.count() != 0 || !null_if_empty) && measure.defined(state);
        return fn::Value<Out>{result.value, valid, valid && raises && (result.fault & fn::TOO_LARGE)};
      });
    }
    for_each_item(u32(count), [&](u32 i) {
      u64 state[WORDS] = {};
      if (step == FILL_LEAVES) {
        leaf(state, load(order + i));
      } else if (step == FILL_LEVEL) {
        for (int k = 0; k < FANOUT; k++) add(state, from, i * FANOUT + k);
      } else {
        gather(state, frame(i));
      }
      WF_UNROLL
      for (int k = 0; k < WORDS; k++) to[u64(i) * WORDS + k] = state[k];
    });
  }
};

}  // namespace wf
