// What a kernel may use on every target. The language is C++17 without standard headers.
//
// WF_FN, WF_COLD           mark a device function as inlined, or as never inlined
// WF_UNROLL, WF_NO_UNROLL  precede a loop
// WF_KERNEL(Args, args)    begins the entry point; args is a constant struct
// WF_SHARED(Type, name)    declares an uninitialised variable that the block shares
// WF_MATH(name)            is the C library's function of that name, on f64; targets may differ in the last bits
// WF_HOST                  is defined when the host compiler builds the kernel
//
// Position      WARP BLOCK thread_index lane block_index grid_blocks dynamic_shared
// Ordering      sync_block sync_warp fence (device-wide)
// Collectives   ballot shuffle shuffle_up match_any warp_add: every lane of the warp calls, every lane gets an answer
// Atomics       atomic_{add,min,max,or,and,xor,exchange,cas} load_relaxed store_relaxed: relaxed, on u32 and u64
// Memory        global_pointer; load and load_once (of data that the kernel never writes), on values
//               of 1, 2, 4, 8 or 16 bytes that are aligned to their size
// Bits          popcount count_trailing_zeros count_leading_zeros (of non-zero values) multiply_high funnel_right
//               funnel_left byte_swap bit_cast
namespace wf {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using u128 = unsigned __int128;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using i128 = __int128;
using f32 = float;
using f64 = double;

namespace platform {

// Same<T> is T. It keeps an argument out of deduction, and lets an array type precede a name.
template <class T>
struct Identity {
  using Type = T;
};
template <class T>
using Same = typename Identity<T>::Type;

// Word<T> is T for the two types that atomics take, and an error for any other.
template <class T>
struct Atomic;
template <>
struct Atomic<u32> : Identity<u32> {};
template <>
struct Atomic<u64> : Identity<u64> {};
template <class T>
using Word = typename Atomic<T>::Type;

template <int SIZE>
struct Unsigned;
template <>
struct Unsigned<1> : Identity<u8> {};
template <>
struct Unsigned<2> : Identity<u16> {};
template <>
struct Unsigned<4> : Identity<u32> {};
template <>
struct Unsigned<8> : Identity<u64> {};

// Bits<T> is the type that moves a T in one instruction. Each target adds its own for 16 bytes.
template <class T>
using Bits = typename Unsigned<sizeof(T)>::Type;

}  // namespace platform
}  // namespace wf
