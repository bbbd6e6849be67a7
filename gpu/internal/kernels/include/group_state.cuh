// The cells of a group together, and how lanes pool those of the same group.
#pragma once
#include "group_cells.cuh"

namespace wf {

template <class T>
WF_FN fn::Value<T> never_null(u32 site, fn::Value<T> v) {
  return fn::require(site, v.valid, fn::known(v.value, v));
}

// A cell whose words start at AT of a kernel's state. FIRST and REST are its places in the table (GroupTable::spot).
template <class C, int At, int First, int Rest>
struct PlacedCell : C {
  static constexpr int AT = At, FIRST = First, REST = Rest;
};

// The words of the cells that one kernel updates.
template <class... Cell>
struct GroupState {
  static constexpr int WORDS = (0 + ... + Cell::WORDS);
  u64 w[WORDS > 0 ? WORDS : 1];

  WF_FN void add(const GroupState& other) { (Cell::merge(OwnSpot{w + Cell::AT}, other.w + Cell::AT), ...); }

  WF_FN void add_to(SharedSpot to) const { (Cell::merge(from_word(to, Cell::AT), w + Cell::AT), ...); }

  template <class Table>
  WF_FN void add_to(const Table& table, u32 slot, const GroupLoans& loans) const {
    (Cell::merge(table.spot(slot, Cell::FIRST, Cell::REST, &loans), w + Cell::AT), ...);
  }

  // If the first cell is a sum or a count, add_to has two steps, so that the atomics of several rows can overlap.
  static constexpr bool BEGINS = (false || ... || (Cell::AT == 0 && Cell::HALVES && Cell::FIRST >= 0));

  // Returns what the first word was, or 0 if there is no such cell.
  template <class Table>
  WF_FN u64 begin_adding(const Table& table, u32 slot) const {
    if constexpr (BEGINS) return atomic_add(table.words(slot) + (0 + ... + (Cell::AT == 0 ? Cell::FIRST : 0)), w[0]);
    return 0;
  }
  template <class Table>
  WF_FN void end_adding(const Table& table, u32 slot, const GroupLoans& loans, u64 old) const {
    (end_cell<Cell>(table.spot(slot, Cell::FIRST, Cell::REST, &loans), old), ...);
  }

  WF_FN static GroupState read(SharedSpot from) {
    GroupState state{};
    (state.read_cell<Cell>(from), ...);
    return state;
  }
  // The total of some adjacent places.
  WF_FN static GroupState read(SharedSpot from, u32 places) {
    GroupState total{};
    WF_NO_UNROLL
    for (; places > 0; places--, from.place++) total.add(read(from));
    return total;
  }

  // Sets the cells of a slot that no other thread uses, and whose cold words are zero.
  template <class Table>
  WF_FN void write_to(const Table& table, u32 slot) const {
    (write_cell<Cell>(table.spot(slot, Cell::FIRST, Cell::REST)), ...);
  }
  template <class Table>
  WF_FN static GroupState read(const Table& table, u32 slot) {
    GroupState state{};
    (state.read_cell<Cell>(table.template total<Cell::WORDS>(slot, Cell::FIRST, Cell::REST)), ...);
    return state;
  }

  template <int AT, int N>
  WF_FN CellTotal total() const {
    CellTotal cell{};
    WF_UNROLL
    for (int k = 0; k < N; k++) cell.w[k] = w[AT + k];
    return cell;
  }

  // The whole warp calls it, and gets the words of a lane.
  WF_FN GroupState of_lane(int from) const {
    GroupState theirs{};
    WF_UNROLL
    for (int i = 0; i < WORDS; i++) theirs.w[i] = shuffle(w[i], from);
    return theirs;
  }

  // The whole warp calls it. peers are the lanes of this lane's group, and the first of them gets their total.
  WF_FN void add_peers(u32 peers) {
    u32 rank = popcount(peers & low_bits(lane()));
    peers &= ~low_bits(lane() + 1);
    WF_NO_UNROLL
    while (ballot(peers != 0) != 0) {
      const GroupState theirs = of_lane(peers != 0 ? count_trailing_zeros(peers) : lane());
      if (peers != 0) add(theirs);
      // A lane of odd rank has just been taken by the one before.
      peers &= ballot(rank % 2 == 0);
      rank /= 2;
    }
  }

  // The whole block calls it, and its first thread gets the total.
  WF_FN void add_block() {
    WF_SHARED(GroupState[WARPS], of_warp);
    WF_NO_UNROLL
    for (int round = 0; round < 2; round++) {
      if (round == 0 || warp_index() == 0) add_peers(low_bits(WARP));
      if (round == 0 && lane() == 0) of_warp[warp_index()] = *this;
      sync_block();
      if (round == 0) *this = thread_index() < WARPS ? of_warp[thread_index()] : GroupState{};
    }
  }

 private:
  WF_FN static SharedSpot from_word(SharedSpot spot, int k) {
    return {spot.planes + k * spot.places, spot.places, spot.place, spot.own_bank};
  }

  template <class C>
  WF_FN void end_cell(TableSpot to, u64 old) const {
    if constexpr (BEGINS && C::AT == 0) {
      C::merge(BegunSpot{to, old}, w);
    } else {
      C::merge(to, w + C::AT);
    }
  }

  template <class C>
  WF_FN void write_cell(TableSpot to) const {
    WF_UNROLL
    for (int k = 0; k < C::WORDS; k++) {
      if ((k == 0 && C::FIRST >= 0) || w[C::AT + k] != 0) *to.word(k) = w[C::AT + k];
    }
  }

  template <class C>
  WF_FN void read_cell(CellTotal from) {
    WF_UNROLL
    for (int k = 0; k < C::WORDS; k++) w[C::AT + k] = from[k];
  }
  template <class C>
  WF_FN void read_cell(SharedSpot from) {
    WF_UNROLL
    for (int k = C::AT; k < C::AT + C::WORDS; k++) w[k] = from.read(k, C::HALVES);
  }
};

// The whole warp calls it with a slot for each row, or NO_ROW. Of the rows j that share a slot, the first gets their
// total and the others lose the slot.
template <class State, int N>
WF_FN void pool_rows(u32 (&slots)[N], State (&states)[N]) {
  WF_UNROLL
  for (int j = 0; j < N; j++) {
    const u32 alike = match_any(slots[j]), peers = slots[j] != NO_ROW ? alike : 1u << lane();
    states[j].add_peers(peers);
    if (count_trailing_zeros(peers) != lane()) slots[j] = NO_ROW;
  }
}

// Neighbours in one group are the sign of clustered or common keys, whose rows would queue on one address. These say
// whether pool_rows pays before a table, and before shared memory, which bears a few. The whole warp calls them.
WF_FN bool repeats_neighbour(u32 slot) { return (shuffle_up(slot, 1) == slot) & (lane() > 0) & (slot != NO_ROW); }
template <int N>
WF_FN bool crowds_table(const u32 (&slots)[N]) {
  bool any = false;
  WF_UNROLL
  for (int j = 0; j < N; j++) any |= repeats_neighbour(slots[j]);
  return ballot(any) != 0;
}
template <int N>
WF_FN bool crowds_shared(const u32 (&slots)[N]) {
  return popcount(ballot(repeats_neighbour(slots[0]))) >= 4;
}

}  // namespace wf
