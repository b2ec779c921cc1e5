//! Atomic operations and fences.

use super::*;
use crate::Atomic;

/// How an atomic operation orders other accesses, as in Rust and C++. See [`fence()`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Orders nothing else.
    Relaxed,
    /// Later accesses see what came before the release that this reads.
    Acquire,
    /// Earlier accesses are seen by whoever acquires this.
    Release,
    /// Both.
    AcqRel,
    /// Both, in one order that all threads agree on.
    SeqCst,
}

/// The threads for which an operation is atomic and ordered. See [`fence()`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// The threads of this block.
    Block,
    /// All threads on this device.
    Device,
    /// The host and other devices too.
    System,
}

vocabulary! {
    /// Like [`thread_fence()`], as its block sees them.
    fn thread_fence_block() -> () = host_fence();
    /// Keeps this thread's accesses in order, as the device sees them.
    #[doc = example!(
        "out[global_index()] = 7;",
        "thread_fence();",
        "atomic_add(&mut out[32], 1); // whoever sees this, and then fences, sees the 7",
    )]
    fn thread_fence() -> () = host_fence();
    /// Like [`thread_fence()`], as the host and other devices see them.
    fn thread_fence_system() -> () = host_fence();
    /// A fence with this order and scope, which must be constants.
    #[doc = example!(
        "out[global_index()] = 7;",
        "fence(Order::Release, Scope::Device);",
        "atomic_add(&mut out[32], 1);",
    )]
    fn fence(order: Order, scope: Scope) -> () = host_fence();
}

/// Declares each operation as relaxed across the device, and again with an order and a scope.
macro_rules! atomics {
    ($(
        #[doc = $doc:literal]
        #[example = $example:literal]
        fn $name:ident / $explicit:ident[$($bound:tt)*]($place:ident: $type:ty $(, $arg:ident)*)
            -> $result:ty = $host:expr;
    )*) => {
        vocabulary! {$(
            #[doc = $doc]
            ///
            /// It is atomic across the device, and orders nothing else.
            #[doc = example!("let place = &mut out[global_index()];", "*place = 5;", $example)]
            fn $name[T: $($bound)*]($place: $type $(, $arg: T)*) -> $result = $host;
            #[doc = concat!("Like [`", stringify!($name), "()`], with an order and a scope, which must be constants.")]
            fn $explicit[T: $($bound)*]($place: $type, $($arg: T,)* order: Order, scope: Scope)
                -> $result = $host;
        )*}
    };
}

fn host_fence() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

fn update<T: Copy>(place: &mut T, change: impl FnOnce(T) -> T) -> T {
    std::mem::replace(place, change(*place))
}

atomics! {
    /// Reads a value that other threads may be writing.
    #[example = "assert_eq!(atomic_load(place), 5);"]
    fn atomic_load / atomic_load_explicit[Number](place: &T) -> T = *place;
    /// Writes a value that other threads may be using.
    #[example = "atomic_store(place, 7); assert_eq!(*place, 7);"]
    fn atomic_store / atomic_store_explicit[Number](place: &mut T, value) -> () = *place = value;
    /// Writes `value`, and gives the old value.
    #[example = "assert!((atomic_exchange(place, 7), *place) == (5, 7));"]
    fn atomic_exchange / atomic_exchange_explicit[Atomic](place: &mut T, value) -> T =
        update(place, |_| value);
    /// Writes `new` if the bits there are those of `expected`, and gives the old value.
    #[example = "assert!((atomic_cas(place, 5, 7), *place) == (5, 7));"]
    fn atomic_cas / atomic_cas_explicit[Atomic](place: &mut T, expected, new) -> T =
        update(place, |old| if bytes_of(&old) == bytes_of(&expected) { new } else { old });
    /// Adds, and gives the old value. Integers wrap, and `f32` subnormals may become zero.
    #[example = "assert!((atomic_add(place, 2), *place) == (5, 7));"]
    fn atomic_add / atomic_add_explicit[Atomic](place: &mut T, value) -> T =
        update(place, |old| old.__plus(value));
    /// Subtracts, and gives the old value.
    #[example = "assert!((atomic_sub(place, 2), *place) == (5, 3));"]
    fn atomic_sub / atomic_sub_explicit[Atomic](place: &mut T, value) -> T =
        update(place, |old| old.__minus(value));
    /// Keeps the lesser value, and gives the old one.
    #[example = "assert!((atomic_min(place, 2), *place) == (5, 2));"]
    fn atomic_min / atomic_min_explicit[Atomic](place: &mut T, value) -> T =
        update(place, |old| min(old, value));
    /// Keeps the greater value, and gives the old one.
    #[example = "assert!((atomic_max(place, 2), *place) == (5, 5));"]
    fn atomic_max / atomic_max_explicit[Atomic](place: &mut T, value) -> T =
        update(place, |old| max(old, value));
    /// Clears the bits that `value` lacks, and gives the old value.
    #[example = "assert!((atomic_and(place, 6), *place) == (5, 4));"]
    fn atomic_and / atomic_and_explicit[Atomic + Integer](place: &mut T, value) -> T =
        update(place, |old| old & value);
    /// Sets the bits of `value`, and gives the old value.
    #[example = "assert!((atomic_or(place, 6), *place) == (5, 7));"]
    fn atomic_or / atomic_or_explicit[Atomic + Integer](place: &mut T, value) -> T =
        update(place, |old| old | value);
    /// Flips the bits of `value`, and gives the old value.
    #[example = "assert!((atomic_xor(place, 6), *place) == (5, 3));"]
    fn atomic_xor / atomic_xor_explicit[Atomic + Integer](place: &mut T, value) -> T =
        update(place, |old| old ^ value);
}
