//! The functions of the prelude that concern the grid, the block and the warp.

use super::{Handle, Val};
use crate::trace::Flow;
use crate::vocabulary::{Dim3, Order, Scope};
use crate::{Data, Integer, Number, library};

#[track_caller]
fn call<R: Data>(name: &str, args: &[Handle]) -> Val<R> {
    Val::traced(|| {
        let args = args.iter().map(|arg| arg.place()?.read()).collect::<Flow<Vec<_>>>()?;
        library::built_in(name, &args, &R::device_type())
    })
}

macro_rules! functions {
    ($(fn $name:ident $([$($bound:tt)*])? ($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[doc = concat!("As the prelude's `", stringify!($name), "`.")]
        #[track_caller]
        pub fn $name$(<T: $($bound)*>)?($($arg: impl Into<Val<$type>>),*) -> Val<$result> {
            call(stringify!($name), &[$($arg.into().0),*])
        }
    )*};
}

macro_rules! statements {
    ($(fn $name:ident($($arg:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("As the prelude's `", stringify!($name), "`.")]
        #[track_caller]
        pub fn $name($($arg: impl Into<Val<$type>>),*) {
            call::<()>(stringify!($name), &[$($arg.into().0),*]);
        }
    )*};
}

functions! {
    fn thread_idx() -> Dim3;
    fn block_idx() -> Dim3;
    fn block_dim() -> Dim3;
    fn grid_dim() -> Dim3;
    fn global_index() -> usize;
    fn global_size() -> usize;
    fn lane_id() -> u32;
    fn warp_id() -> u32;

    fn active_mask() -> u32;
    fn ballot(predicate: bool) -> u32;
    fn warp_any(predicate: bool) -> bool;
    fn warp_all(predicate: bool) -> bool;
    fn shuffle[Number](value: T, lane: u32) -> T;
    fn shuffle_up[Number](value: T, distance: u32) -> T;
    fn shuffle_down[Number](value: T, distance: u32) -> T;
    fn shuffle_xor[Number](value: T, mask: u32) -> T;
    fn warp_sum[Number](value: T) -> T;
    fn warp_min[Number](value: T) -> T;
    fn warp_max[Number](value: T) -> T;
    fn warp_and[Integer](value: T) -> T;
    fn warp_or[Integer](value: T) -> T;
    fn warp_xor[Integer](value: T) -> T;

    fn mul_hi[Integer](a: T, b: T) -> T;
    fn funnel_shift_left(high: u32, low: u32, count: u32) -> u32;
    fn funnel_shift_right(high: u32, low: u32, count: u32) -> u32;
}

statements! {
    fn sync_threads();
    fn sync_warp();
    fn thread_fence_block();
    fn thread_fence();
    fn thread_fence_system();
    fn fence(order: Order, scope: Scope);
}

macro_rules! axes {
    ($($axis:ident)*) => {
        impl Val<Dim3> {$(
            #[doc = concat!("As the field `", stringify!($axis), "`.")]
            #[track_caller]
            pub fn $axis(self) -> Val<u32> {
                self.field(stringify!($axis))
            }
        )*}
    };
}

axes!(x y z);
