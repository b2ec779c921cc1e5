//! Tensor copies, against a reference that moves one element at a time.

use super::bulk::{COMBINES, combine, number};
use super::{Route, check, check_fault, grid, init, input, kernel, kernel_with, wait};
use fastrand::Rng;
use warpsmith::{ErrorKind, RawArg};
use warpsmith_ir::{Combine, Element, float};
use warpsmith_lower::{Swizzle, TensorMap};

const TILE_BYTES: usize = 8192;
/// Where the box starts in shared memory: not at the start of a swizzle's pattern.
const BOX_START: usize = 384;
const AT_BARRIER: &str = "mbarrier::complete_tx::bytes";
const FINISH: &str = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";

#[derive(Debug)]
struct Case {
    element: Element,
    sizes: Vec<u64>,
    strides: Vec<u64>,
    box_sizes: Vec<u32>,
    steps: Vec<u32>,
    swizzle: Swizzle,
    fills_with_nan: bool,
    start: Vec<i32>,
    bytes: usize,
}

impl Case {
    fn new(rank: usize, element: Element, may_start_before: bool, random: &mut Rng) -> Self {
        let per_chunk = 16 / element.ty().bytes();
        let (swizzle, chunks) = random
            .choice([
                (Swizzle::None, 1),
                (Swizzle::None, 3),
                (Swizzle::Bytes32, 2),
                (Swizzle::Bytes64, 4),
                (Swizzle::Bytes128, 8),
            ])
            .unwrap();
        let first = if may_start_before { -1 } else { 0 };
        let size = random.u64(1..(10 * per_chunk).into());
        let mut case = Self {
            element,
            sizes: vec![size],
            strides: Vec::new(),
            box_sizes: vec![chunks * per_chunk],
            steps: vec![1],
            swizzle,
            fills_with_nan: element.ty().is_float() && random.bool(),
            start: vec![random.i32(first..3) * per_chunk as i32],
            bytes: (size * 16 / u64::from(per_chunk)) as usize,
        };
        let longest = [0, 20, 7, 3, 2][rank - 1];
        for _ in 1..rank {
            let stride = case.bytes.next_multiple_of(16) + 16 * random.usize(..2);
            let size = random.u32(2..=longest + 1);
            case.bytes += stride * (size as usize - 1);
            case.sizes.push(size.into());
            case.strides.push(stride as u64);
            case.box_sizes.push(random.u32(1..=longest));
            case.steps.push(random.choice([1, 1, 2, 3]).unwrap());
            case.start.push(random.i32(first..2));
        }
        case
    }

    fn map(&self, address: u64) -> [u8; 128] {
        let Self {
            element,
            swizzle,
            fills_with_nan,
            ref sizes,
            ref strides,
            ref box_sizes,
            ref steps,
            ..
        } = *self;
        TensorMap { address, element, sizes, strides, box_sizes, steps, swizzle, fills_with_nan }
            .encode()
            .unwrap()
    }

    /// Each element of the box: its offset in the tile, and in the tensor if it lies there.
    fn places(&self) -> Vec<(usize, Option<usize>)> {
        let size = self.element.ty().bytes() as usize;
        let counts = Vec::from_iter(
            self.box_sizes.iter().zip(&self.steps).map(|(it, &step)| it.div_ceil(step) as usize),
        );
        let place = |number: usize| {
            let (mut rest, mut offset) = (number, Some(0));
            for (axis, count) in counts.iter().enumerate() {
                let index = i64::from(self.start[axis])
                    + (rest % count) as i64 * i64::from(self.steps[axis]);
                let stride = if axis == 0 { size } else { self.strides[axis - 1] as usize };
                let is_inside = (0..self.sizes[axis] as i64).contains(&index);
                offset = offset.filter(|_| is_inside).map(|it| it + index as usize * stride);
                rest /= count;
            }
            // The ISA's tables: this many lines of 128 bytes each have their own order of chunks.
            let lines = [1, 2, 4, 8][self.swizzle as usize];
            let byte = BOX_START + number * size;
            let (line, chunk) = (byte / 128, byte / 16 % 8);
            (line * 128 + (chunk ^ (line % lines)) * 16 + byte % 16, offset)
        };
        (0..counts.iter().product()).map(place).collect()
    }

    /// Runs a kernel of [`with_tile`], and gives the tensor and the tile afterwards.
    fn run(&self, route: &Route, tensor: &[u8], tile: &[u8]) -> [Vec<u8>; 2] {
        let [mut tensor, mut tile] =
            [tensor, tile].map(|bytes| route.device.upload(bytes).unwrap());
        let map = self.map(tensor.address());
        let mut numbers = [0; 6];
        numbers[0] = self.places().len() as i32 * self.element.ty().bytes() as i32;
        numbers[1..][..self.start.len()].copy_from_slice(&self.start);
        let numbers = numbers.map(i32::to_le_bytes);
        let args = [
            (&mut tensor).into(),
            (&mut tile).into(),
            RawArg::bytes(&map),
            RawArg::bytes(numbers.as_flattened()),
        ];
        let ran = route.launch(grid(1, 1).shared_bytes(TILE_BYTES), &args);
        ran.unwrap_or_else(|error| panic!("{self:?}, {}: {error}", route.name));
        [tensor, tile].map(|buffer| buffer.to_vec().unwrap())
    }
}

/// A kernel that has `out` in its tile while it runs `copy`. `BOX` there stands for the map and the
/// coordinates, and `%r10` is the bytes of the box.
fn with_tile(rank: usize, copy: &str) -> String {
    let loads = (0..=rank).map(|at| format!("ld.param.u32 %r1{at}, [numbers+{}];", 4 * at));
    let coordinates = Vec::from_iter((1..=rank).map(|at| format!("%r1{at}"))).join(", ");
    let body = format!(
        "{} {} mov.u64 %rd1, map; cvta.param.u64 %rd1, %rd1; prefetch.tensormap [%rd1];
        mbarrier.arrive.expect_tx.shared.b64 _, [bar], {TILE_BYTES};
        cp.async.bulk.shared::cta.global.{AT_BARRIER} [tile], [%out], {TILE_BYTES}, [bar]; {} {}
        cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], {TILE_BYTES}; {FINISH}",
        init(1),
        loads.collect::<String>(),
        wait("bar", "0"),
        copy.replace("BOX", &format!("[%rd1, {{{coordinates}}}]")),
    );
    let params = ", .param .align 64 .b8 map[128], .param .align 4 .b8 numbers[24]";
    kernel_with(".extern .shared .align 16 .b8 tile[];", params, "", &body)
}

fn noise(bytes: usize, random: &mut Rng) -> Vec<u8> {
    (0..bytes).map(|_| random.u8(..)).collect()
}

fn nearest_tf32(bytes: &[u8]) -> Vec<u8> {
    let value = f32::from_le_bytes(bytes.try_into().unwrap());
    let unit = 2f64.powi((value.to_bits() >> 23 & 255).max(1) as i32 - 127 - 10);
    let rounded = ((f64::from(value) / unit).round_ties_even() * unit) as f32;
    (if value.is_finite() { rounded } else { value }).to_le_bytes().into()
}

#[test]
fn loads_swizzle_their_boxes_and_fill_what_lies_outside() {
    let mut random = Rng::with_seed(2);
    for rank in 1..=5 {
        let load = format!(
            "mbarrier.arrive.expect_tx.shared.b64 _, [bar], %r10;
            cp.async.bulk.tensor.{rank}d.shared::cluster.global.tile.{AT_BARRIER} [tile+{BOX_START}], BOX, [bar]; {}",
            wait("bar", "1")
        );
        let routes = Route::all(&with_tile(rank, &load), &["sm_90"]);
        for element in Element::ALL.repeat(2) {
            let case = Case::new(rank, element, true, &mut random);
            let [tensor, tile] = [case.bytes, TILE_BYTES].map(|bytes| noise(bytes, &mut random));
            let (ty, size) = (element.ty(), element.ty().bytes() as usize);
            for route in &routes {
                let [_, loaded] = case.run(route, &tensor, &tile);
                let mut expected = tile.clone();
                for (at, offset) in case.places() {
                    let found = &loaded[at..at + size];
                    let bits = found.iter().rfold(0, |bits, &it| bits << 8 | u64::from(it));
                    let bytes = match offset.map(|offset| &tensor[offset..offset + size]) {
                        Some(bytes) if matches!(element, Element::TF32 | Element::TF32Ftz) => {
                            nearest_tf32(bytes)
                        }
                        Some(bytes) => bytes.into(),
                        None if case.fills_with_nan && float::decode(ty, bits).is_nan() => {
                            found.into()
                        }
                        None => vec![case.fills_with_nan.into(); size],
                    };
                    expected[at..at + size].copy_from_slice(&bytes);
                }
                assert!(loaded == expected, "{case:?}, {}", route.name);
            }
        }
    }
}

/// Stores boxes of each type that suits, or reduces them.
fn check_stores(rank: usize, reduction: Option<(&str, Combine)>, random: &mut Rng) {
    let (verb, how) =
        reduction.map_or(("cp", String::new()), |it| ("cp.reduce", format!(".{}", it.0)));
    let store = format!(
        "{verb}.async.bulk.tensor.{rank}d.global.shared::cta{how}.bulk_group BOX, [tile+{BOX_START}];"
    );
    let routes = Route::all(&with_tile(rank, &store), &["sm_90"]);
    for element in
        Element::ALL.into_iter().filter(|&element| reduction.is_none_or(|it| it.1.takes(element)))
    {
        let case = Case::new(rank, element, false, random);
        let size = element.ty().bytes() as usize;
        let [tensor, tile] = [case.bytes, TILE_BYTES].map(|bytes| match reduction {
            Some(_) => (0..bytes / size).flat_map(|_| number(element, random)).collect(),
            None => noise(bytes, random),
        });
        let mut expected = tensor.clone();
        for (at, offset) in case.places() {
            let Some(offset) = offset else { continue };
            let (to, from) = (&mut expected[offset..offset + size], &tile[at..at + size]);
            match reduction {
                Some((_, how)) => combine(how, element, to, from),
                None => to.copy_from_slice(from),
            }
        }
        for route in &routes {
            assert!(
                case.run(route, &tensor, &tile)[0] == expected,
                "{how} of {case:?}, {}",
                route.name
            );
        }
    }
}

#[test]
fn stores_and_reductions_stop_at_the_tensors_edges() {
    let mut random = Rng::with_seed(3);
    for rank in 1..=5 {
        check_stores(rank, None, &mut random);
    }
    for (turn, reduction) in COMBINES.into_iter().enumerate() {
        check_stores(1 + (turn + 1) % 3, Some(reduction), &mut random);
    }
}

/// A warp makes a map of `in`, as 32 rows of 30 words, at the end of `out`. `edit` may change it first.
/// It then loads a box of 8 rows by 8 words, from row 3 and word `column`, and stores that plainly.
fn with_own_map(edit: &str, column: i32) -> String {
    let set = |field: &str, value: &str| {
        format!("@%first tensormap.replace.tile.{field}.shared::cta.b1024.{value};")
    };
    let fields = [
        set("global_address", "b64 [map], %in"),
        set("rank", "b32 [map], 1"),
        set("global_dim", "b32 [map], 0, 30"),
        set("global_dim", "b32 [map], 1, 32"),
        set("global_stride", "b64 [map], 0, 128"),
        set("box_dim", "b32 [map], 0, 8"),
        set("box_dim", "b32 [map], 1, 8"),
        set("element_stride", "b32 [map], 0, 1"),
        set("element_stride", "b32 [map], 1, 1"),
        set("elemtype", "b32 [map], 2"),
        set("interleave_layout", "b32 [map], 0"),
        set("swizzle_mode", "b32 [map], 0"),
        set("fill_mode", "b32 [map], 0"),
    ];
    let edit = edit.split_once(' ').map_or(String::new(), |(field, value)| set(field, value));
    let body = format!(
        ".shared .align 128 .b32 map[32], tile[64]; {} setp.lt.u32 %p1, %t, 32; add.u64 %rd1, %out, 3968;
        mov.u32 %r1, map; mad.lo.u32 %r1, %t, 4, %r1; @%p1 st.shared.u32 [%r1], 0; bar.warp.sync -1;
        {} {edit}
        @%p1 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%rd1], [map], 128;
        @%p1 fence.proxy.tensormap::generic.acquire.gpu [%rd1], 128; bar.sync 0;
        setp.eq.u32 %p2, %t, 40; @%p2 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 256;
        @%p2 cp.async.bulk.tensor.2d.shared::cta.global.{AT_BARRIER} [tile], [%rd1, {{{column}, 3}}], [bar]; {}
        mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; ld.shared.u32 %r2, [%r1]; st.global.u32 [%at], %r2;",
        init(1),
        fields.concat(),
        wait("bar", "0")
    );
    kernel("", &body)
}

#[test]
fn a_kernel_makes_its_own_map() {
    let expected = |t| if t % 8 < 6 { input((3 + t / 8) * 32 + 24 + t % 8) } else { 0 };
    check(&with_own_map("", 24), &["sm_80", "sm_90a"], grid(1, 64), 64, expected);
    let unfenced = with_own_map("", 24)
        .replace("@%p1 fence.proxy.tensormap::generic.acquire.gpu [%rd1], 128;", "");
    check_fault(&unfenced, &["check"], grid(1, 64), ErrorKind::Race, "");
}

#[test]
fn a_bad_map_or_box_is_a_fault() {
    use ErrorKind::{Align, Assert, Bounds, Unsupported};
    let both = ["check", "cpu"];
    for (edit, kind, words) in [
        ("rank b32 [map], 2", Assert, "tensor map of 3"),
        ("box_dim b32 [map], 1, 257", Assert, "dimension 1 is 257"),
        ("element_stride b32 [map], 1, 0", Assert, "step along dimension 1"),
        ("box_dim b32 [map], 0, 7", Align, "width"),
        ("global_stride b64 [map], 0, 120", Align, "stride of 120"),
        ("interleave_layout b32 [map], 1", Unsupported, "interleaved"),
        ("swizzle_mode b32 [map], 3", Unsupported, "swizzle of 128"),
        ("box_dim b32 [map], 1, 200", Bounds, ""),
        ("global_stride b64 [map], 0, 0x1000000000", Bounds, ""),
        ("global_address b64 [map], 0", Bounds, ""),
    ] {
        check_fault(&with_own_map(edit, 0), &both, grid(1, 64), kind, words);
    }
    check_fault(&with_own_map("", 2), &both, grid(1, 64), Align, "start of a tensor copy's box");
    for (map, kind, words) in [
        ("%out", Assert, "never made"),
        ("%in", Assert, "never made"),
        ("%out+16", Align, "map's address"),
    ] {
        let stray = with_own_map("", 0).replace("[%rd1, {", &format!("[{map}, {{"));
        check_fault(&stray, &both, grid(1, 64), kind, words);
    }
}
