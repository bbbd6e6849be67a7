// The hash table of an aggregation. It outlives the chunks that fill it, so a slot holds its key by value.
#pragma once
#include "fn_stages.cuh"
#include "group_state.cuh"

namespace wf {

// The keys of a row as words that are never zero: two for each string, then the bits of the others, 63 to a word.
//
// A string of up to 15 bytes is held whole. A longer one is its size and hash, and then its address.
template <int STRINGS, int N>
struct GroupKey {
  static constexpr int WORDS = N;
  static constexpr bool ENDS_IN_STRING = N == 2 * STRINGS;
  static constexpr u64 TOP = u64(1) << 63, NULL_SIZE = 16;
  // The word of a lone key that is null. The two values that would be 0 or this get a slot aside from the others.
  static constexpr u64 LONE_NULL = 1;
  u64 w[N];
  u32 aside;  // 0, or the number of that slot.

  WF_FN static GroupKey blank() {
    GroupKey key{};
    WF_UNROLL
    for (int i = 2 * STRINGS; i < N; i++) key.w[i] = TOP;
    return key;
  }

  template <class T>
  WF_FN static i128 bits_of(T v) {
    return v;
  }
  WF_FN static i128 bits_of(f32 v) { return canonical_bits(v); }
  WF_FN static i128 bits_of(f64 v) { return canonical_bits(v); }
  template <class T>
  WF_FN static T from_bits(i128 bits, T) {
    return T(bits);
  }
  WF_FN static f32 from_bits(i128 bits, f32) { return bit_cast<f32>(u32(bits)); }
  WF_FN static f64 from_bits(i128 bits, f64) { return bit_cast<f64>(u64(bits)); }

  // The only key, of at most 64 bits. Adjacent integers get adjacent words.
  template <class T>
  WF_FN void put_lone(fn::Value<T> v) {
    const u64 word = u64(bits_of(v.value)) ^ TOP;
    aside = sizeof(T) >= 8 && v.valid && word <= LONE_NULL ? u32(word) + 1 : 0;
    w[0] = !v.valid ? LONE_NULL : aside ? TOP : word;
  }
  template <class T>
  WF_FN fn::Value<T> lone() const {
    return {from_bits(i64((aside ? aside - 1 : w[0]) ^ TOP), T()), w[0] != LONE_NULL, 0};
  }

  // Keys whose ranges are known are the digits of one number, the code. A digit is 0 for null, and a value less low.
  static constexpr u64 FIRST_CODE = LONE_NULL + 1;
  template <class T>
  WF_FN static u64 digit(fn::Value<T> v, u64 low) {
    return v.valid ? u64(v.value) - low : 0;
  }
  template <class T>
  WF_FN static fn::Value<T> of_digit(u64 digit, u64 low) {
    return {T(i64(digit + low)), digit != 0, 0};
  }
  WF_FN void put_code(u64 code) { w[0] = code + FIRST_CODE; }
  WF_FN u64 code() const { return w[0] - FIRST_CODE; }

  // A value of BITS bits from bit AT, and then whether it is valid.
  template <int AT, int BITS, class T>
  WF_FN void put(fn::Value<T> v) {
    put_bits<AT, BITS>(v.valid ? bits_of(v.value) : 0);
    put_bits<AT + BITS, 1>(v.valid);
  }
  template <int AT, int BITS, class T>
  WF_FN fn::Value<T> get() const {
    return {from_bits(i128(bits<AT, BITS>() << (128 - BITS)) >> (128 - BITS), T()), bits<AT + BITS, 1>() != 0, 0};
  }

  template <int AT, int BITS>
  WF_FN void put_bits(u128 v) {
    constexpr int FIT = BITS < 63 - AT % 63 ? BITS : 63 - AT % 63;
    w[2 * STRINGS + AT / 63] |= (u64(v) & ((u64(1) << FIT) - 1)) << AT % 63;
    if constexpr (FIT < BITS) put_bits<AT + FIT, BITS - FIT>(v >> FIT);
  }
  template <int AT, int BITS>
  WF_FN u128 bits() const {
    constexpr int FIT = BITS < 63 - AT % 63 ? BITS : 63 - AT % 63;
    u128 v = w[2 * STRINGS + AT / 63] >> AT % 63 & ((u64(1) << FIT) - 1);
    if constexpr (FIT < BITS) v |= bits<AT + FIT, BITS - FIT>() << FIT;
    return v;
  }

  // The first word of a short string is 7 bytes, the size plus 1, and the bit that the second word gave up.
  template <int I>
  WF_FN void put_text(fn::Value<fn::Text> v, bool live) {
    const u32 size = live && v.valid ? v.value.size : 0;
    const Bytes16 head = load_bytes(v.value.data, size < 16 ? size : 0);
    const u64 rest = head.lo >> 56 | head.hi << 8;
    w[2 * I] = (head.lo & low_bytes(7)) | ((v.valid ? size : NULL_SIZE) + 1) << 56 | (rest & 1) << 62;
    w[2 * I + 1] = rest | 1;
    if (size < 16) return;
    w[2 * I] = TOP | (hash_text({v.value.data, size}) >> 32 << 31) | size;
    w[2 * I + 1] = u64(v.value.data);
  }
  // room has 16 bytes.
  template <int I>
  WF_FN fn::Value<fn::Text> text(u8* room) const {
    const u64 first = w[2 * I], rest = (w[2 * I + 1] & ~u64(1)) | (first >> 62 & 1), tag = first >> 56 & 31;
    if (first & TOP) return fn::valid(fn::Text{global_pointer<const u8>(w[2 * I + 1]), int(long_size(first)), false});
    WF_UNROLL
    for (int i = 0; i < 15; i++) room[i] = u8(i < 7 ? first >> 8 * i : rest >> 8 * (i - 7));
    const bool valid = tag - 1 < NULL_SIZE;
    return {{room, valid ? int(tag) - 1 : 0, true}, valid, 0};
  }

  WF_FN static u32 long_size(u64 first) { return u32(first) & 0x7FFFFFFF; }
  WF_COLD static u64 hash_text(Str text) { return hash_value(0, text); }
  WF_COLD static bool same_text(u64 a, u64 b, u32 size) {
    return equal_values(Str{global_pointer<const u8>(a), size}, Str{global_pointer<const u8>(b), size});
  }

  WF_FN bool is_address(int i) const { return i < 2 * STRINGS && i % 2 == 1 && (w[i & ~1] & TOP) != 0; }

  // Whether word i agrees with that of a slot, given that the words before it do.
  WF_FN bool agrees(int i, u64 word) const {
    return word == w[i] || (is_address(i) && word != 0 && same_text(word, w[i], long_size(w[i & ~1])));
  }

  // Whether this is the key whose words lie so far apart.
  WF_FN bool is_at(const u64* words, u32 stride) const {
    bool same = true;
    WF_UNROLL
    for (int i = 0; i < N; i++) same = same && agrees(i, words[i * stride]);
    return same;
  }

  WF_FN u64 hash(u64 seed) const {
    WF_UNROLL
    for (int i = 0; i < N; i++) seed = hash_more(seed, is_address(i) ? 0 : w[i]);
    return seed;
  }
  WF_FN u32 hash() const { return u32(hash(0x243F6A8885A308D3ull) >> 32); }
};

// A slot is hot_words, which begin with the key, and cold_words, which few rows touch. All start as zero. Two slots
// follow the capacity, for the keys that are set aside. In a dense table, a slot's number is its code, and its first
// word a count of its rows.
struct GroupTable {
  static constexpr u32 NONE = NO_ROW;
  u64 *hot, *cold;
  u64 hot_words, cold_words, capacity;
  // A key of one word from base to base + span - 1 has a slot of its own. The others are hashed into the slots from
  // first_hashed on. Any slots in between have keys that a GroupFront finds.
  u64 base, span, first_hashed;

  WF_FN u64* words(u32 slot) const { return hot + u64(slot) * u32(hot_words); }
  WF_FN bool occupied(u32 slot) const { return load(words(slot)) != 0; }
  WF_FN u32 next(u32 slot) const { return slot + 1 == u32(capacity) ? u32(first_hashed) : slot + 1; }

  // first is a hot word or the complement of a cold one, and rest is a cold one.
  WF_FN TableSpot spot(u32 slot, int first, int rest, const GroupLoans* loans = nullptr) const {
    u64* own = cold + u64(slot) * u32(cold_words);
    return {first >= 0 ? words(slot) + first : own + ~first, own + rest, loans};
  }

  template <class K>
  WF_FN bool is_direct(const K& key) const {
    return K::WORDS == 1 && !key.aside && key.w[0] - base < span;
  }

  template <class K>
  WF_FN u32 home(const K& key) const {
    if (is_direct(key)) return u32(key.w[0] - base);
    if (key.aside) return u32(capacity) + key.aside - 1;
    return hashed(key);
  }
  template <class K>
  WF_FN u32 hashed(const K& key) const {
    return u32(first_hashed) + multiply_high(key.hash(), u32(capacity - first_hashed));
  }

  // Copies a slot's words, but for the first few, to a slot of another table.
  WF_FN void copy(u32 slot, const GroupTable& to, u32 place, u32 skipped) const {
    for (u32 i = skipped; i < u32(hot_words); i++) to.words(place)[i] = words(slot)[i];
    for (u32 i = 0; i < u32(cold_words); i++) to.cold[place * cold_words + i] = cold[slot * cold_words + i];
  }

  // These two are for a table that the kernel does not write.
  template <int N>
  WF_FN CellTotal total(u32 slot, int first, int rest) const {
    CellTotal cell{};
    WF_UNROLL
    for (int k = 0; k < N; k++) cell.w[k] = load(spot(slot, first, rest).word(k));
    return cell;
  }
  template <class K>
  WF_FN K key(u32 slot) const {
    K key;
    WF_UNROLL
    for (int i = 0; i < K::WORDS; i++) key.w[i] = load(words(slot) + i);
    key.aside = slot >= u32(capacity) ? slot - u32(capacity) + 1 : 0;
    return key;
  }

  // Finds slots for the pending keys, all at once so that their accesses overlap. Those that find none in so many
  // probes stay pending. A thread sets each empty word in turn and moves on at the first that disagrees, so a slot ends
  // up with the whole key of the thread that set its last word. That thread has made the group. Calls set(j, i, word)
  // for each word i of key j that this thread sets.
  template <class K, int N, class Set>
  WF_FN void insert(const K (&keys)[N], bool (&pending)[N], u32 (&slots)[N], u32 probes, Set set) const {
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (pending[j]) slots[j] = home(keys[j]);
    }
    WF_NO_UNROLL
    for (; probes > 0 && fn::lane_has(pending); probes--) {
      u64 seen[N][K::WORDS];
      bool agrees[N];
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        agrees[j] = pending[j];
        WF_UNROLL
        for (int i = 0; i < K::WORDS; i++) seen[j][i] = pending[j] ? load_relaxed(words(slots[j]) + i) : 0;
      }
      WF_UNROLL
      for (int i = 0; i < K::WORDS; i++) {
        WF_UNROLL
        for (int j = 0; j < N; j++) {
          if (agrees[j] && seen[j][i] == 0) seen[j][i] = atomic_cas(words(slots[j]) + i, u64(0), keys[j].w[i]);
        }
        WF_UNROLL
        for (int j = 0; j < N; j++) {
          if (agrees[j] && seen[j][i] == 0) {
            set(j, i, words(slots[j]) + i);
          } else {
            agrees[j] = agrees[j] && keys[j].agrees(i, seen[j][i]);
          }
        }
      }
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        pending[j] &= !agrees[j];
        if (pending[j]) slots[j] = next(slots[j]);
      }
    }
  }
};

struct OccupiedSlot {
  GroupTable table;
  WF_FN bool operator()(Row slot) const { return table.occupied(slot); }
};

// Moves the groups in the first so many slots to another table, which has room for them.
template <class K>
struct MoveGroups {
  GroupTable from, to;
  u64 slots;
  WF_FN void run() const {
    for_each_item(u32(slots), [&](u32 old) {
      if (!from.occupied(old)) return;
      const K keys[] = {from.key<K>(old)};
      bool pending[] = {true};
      u32 places[1];
      to.insert(keys, pending, places, ~0u, [](int, int, u64*) {});
      from.copy(old, to, places[0], K::WORDS);
    });
  }
};

// Gives each word of a GroupLoans list its own copy of what it points to. Without a store it only finds each copy a
// place, and replies with their total size.
struct RepayLoans {
  const u64* list;
  u64 count;
  u64* places;
  u8* store;
  u64* counters;
  u64* reply;

  struct Loan {
    u64* word;
    u64 kind;
    WF_FN const u64* record() const { return global_pointer<const u64>(*word); }
    WF_FN u32 text_size() const {
      return kind == LENT_KEY ? GroupKey<1, 2>::long_size(word[-1]) : kind == LENT_TEXT ? u32(record()[1]) : 0;
    }
    WF_FN u64 room() const { return (kind == LENT_KEY ? 0 : 16) + (u64(text_size()) + 15) / 16 * 16; }
  };
  WF_FN Loan loan(u32 i) const { return {global_pointer<u64>(list[i] & ~u64(7)), list[i] & 7}; }

  WF_FN void run() const {
    if (!store) return find_places();
    for_each_item(u32(count), [&](u32 i) {
      const Loan lent = loan(i);
      const u32 size = lent.text_size();
      const u8* const text = global_pointer<const u8>(lent.kind == LENT_TEXT ? lent.record()[0] : *lent.word);
      Bytes16* to = reinterpret_cast<Bytes16*>(store + places[i]);
      if (lent.kind != LENT_KEY) {
        *to = {lent.kind == LENT_TEXT ? u64(to + 1) : lent.record()[0], lent.record()[1]};
        to++;
      }
      for (u32 at = 0; at < size; at += 16) *to++ = load_bytes(text + at, size - at);
      *lent.word = u64(store + places[i]);
    });
  }

  WF_FN void find_places() const {
    WF_SHARED(u64, start);
    u64 mine = 0, total;
    for_each_item(u32(count), [&](u32 i) {
      places[i] = mine;
      mine += loan(i).room();
    });
    const u64 before = block_scan(mine, total);
    if (thread_index() == 0) start = atomic_add(counters + 1, total);
    sync_block();
    for_each_item(u32(count), [&](u32 i) { places[i] += start + before; });
    if (is_last_block(counters) && thread_index() == 0) *reply = atomic_exchange(counters + 1, u64(0));
  }
};

}  // namespace wf
