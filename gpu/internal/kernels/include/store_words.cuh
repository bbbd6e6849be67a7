// Small uploads.
#pragma once
#include "collective.cuh"

namespace wf {

// Writes the first count of its own words.
template <int N>
struct StoreWords {
  u64* to;
  u64 count;
  u64 words[N];

  WF_FN void run() const {
    for_each_item(count, [&](u32 i) { to[i] = words[i]; });
  }
};

}  // namespace wf
