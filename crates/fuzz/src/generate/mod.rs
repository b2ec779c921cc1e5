//! Writes random programs that avoid all that the IR leaves unspecified.
//!
//! Each statement draws from a generator of its own, and picks operands by a hash of their names.
//! So removing one statement leaves the others much as they were, which is what makes shrinking work.

mod control;
mod edges;
mod expression;
mod idioms;
mod memory;
mod races;
mod warp;

pub(crate) use races::TRESPASS;

use crate::Sample;
use crate::case::{Case, Edit, Id, SHAPE};
use control::Construct;
use fastrand::Rng;
use memory::{Area, Buffers};
use std::hash::{BuildHasher, Hash};
use warpsmith_check::Arg;
use warpsmith_ir::{Alu, Axis, Builder, Kernel, Local, Param, ParamKind, Special, Type, Value};

const BLOCKS: [[u32; 3]; 14] = [
    [1, 1, 1],
    [7, 1, 1],
    [8, 1, 1],
    [32, 1, 1],
    [32, 1, 1],
    [33, 1, 1],
    [64, 1, 1],
    [100, 1, 1],
    [256, 1, 1],
    [16, 4, 1],
    [32, 2, 1],
    [5, 9, 1],
    [4, 4, 3],
    [1, 20, 2],
];
const GRIDS: [[u32; 3]; 5] = [[1, 1, 1], [1, 1, 1], [3, 1, 1], [2, 2, 1], [1, 1, 2]];

const MAX_DEPTH: u32 = 4;

type Statement = fn(&mut Generator, Place);

/// How far a statement may order threads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Thread,
    Block,
    /// It may end its thread, or pass order through an atomic, even one on the place of the race.
    Any,
}

/// Each kind of statement, with how often it comes in the programs that have it at all.
const STATEMENTS: [(u32, Reach, Statement); 21] = [
    (24, Reach::Thread, Generator::compute),
    (6, Reach::Thread, Generator::assign),
    (8, Reach::Thread, Generator::load),
    (6, Reach::Thread, Generator::store),
    (2, Reach::Any, Generator::own_atomic),
    (1, Reach::Any, Generator::shared_atomic),
    (2, Reach::Block, Generator::publish),
    (1, Reach::Block, Generator::exchange_in_warp),
    (4, Reach::Block, Generator::collective),
    (6, Reach::Any, Generator::branch),
    (4, Reach::Thread, Generator::repeat),
    (2, Reach::Thread, Generator::block),
    (6, Reach::Any, Generator::jump),
    (1, Reach::Any, Generator::leave),
    (2, Reach::Thread, Generator::call),
    (1, Reach::Any, Generator::check),
    (8, Reach::Thread, Generator::read_record),
    (4, Reach::Thread, Generator::update_record),
    (2, Reach::Thread, Generator::walk_row),
    (2, Reach::Thread, Generator::short_vector),
    (4, Reach::Thread, Generator::narrow_lanes),
];

/// Where a statement stands.
#[derive(Clone, Copy)]
struct Place {
    id: Id,
    depth: u32,
    is_simplified: bool,
}

/// A value that later statements may use.
#[derive(Clone, Copy)]
struct Known {
    value: Value,
    name: u64,
    /// Whether every thread of a block that computes it gets the same.
    is_uniform: bool,
}

/// The function being written.
#[derive(Default)]
struct Scope {
    known: Vec<Known>,
    locals: Vec<Local>,
    areas: Vec<Area>,
    /// The function itself, and then the constructs that are open in it.
    open: Vec<Construct>,
}

struct Generator {
    case: Case,
    sample: Sample,
    b: Builder,
    scope: Scope,
    buffers: Buffers,
    random: Rng,
    weights: [u32; STATEMENTS.len()],
    /// The types that this program computes with.
    types: Vec<Type>,
}

fn hash(key: impl Hash) -> u64 {
    Rng::with_seed(rustc_hash::FxBuildHasher.hash_one(key)).u64(..)
}

pub fn generate(case: &Case) -> Sample {
    generate_for_warps(case, 32)
}

/// Much the same program, for warps of this width.
pub(crate) fn generate_for_warps(case: &Case, warp_width: u32) -> Sample {
    write_program(case, warp_width, false)
}

/// The same program with one race planted in it, unless it has only one thread.
pub fn generate_with_race(case: &Case) -> Option<Sample> {
    let sample = write_program(case, 32, true);
    (sample.grid != [1; 3] || sample.block != [1; 3]).then_some(sample)
}

fn write_program(case: &Case, warp_width: u32, has_race: bool) -> Sample {
    let mut random = Rng::with_seed(hash(case.seed));
    let shape = (GRIDS[random.usize(..GRIDS.len())], BLOCKS[random.usize(..BLOCKS.len())]);
    let (grid, block) = match case.edits.get(&SHAPE) {
        None => shape,
        Some(Edit::Simplify) => ([1; 3], shape.1),
        Some(Edit::Remove) => ([1; 3], [1; 3]),
    };
    let mut kernel = Kernel { warp_width, ..Kernel::new("random") };
    kernel.block = random.bool().then_some(block);

    // Programs that leave out much test what is left more deeply.
    let mut weights = STATEMENTS.map(|(weight, ..)| weight * [0, 0, 1, 1, 3][random.usize(..5)]);
    weights[0] += 6;
    let mut types = vec![Type::I32, Type::I32, Type::BOOL];
    types.extend(edges::NUMBERS.into_iter().filter(|_| random.u8(..5) < 2));

    let sample = Sample {
        kernel,
        grid,
        block,
        shared_bytes: 0,
        args: Vec::new(),
        case: Some(case.clone()),
        arch: [70, 80, 90][random.usize(..3)],
        has_report_buffer: random.bool(),
        statements: vec![SHAPE],
    };
    let (b, scope, buffers) = Default::default();
    let mut generator =
        Generator { case: case.clone(), sample, b, scope, buffers, random, weights, types };
    generator.kernel_body(has_race);
    generator.sample.kernel.body = generator.b.finish();
    generator.sample
}

impl Generator {
    fn kernel_body(&mut self, has_race: bool) {
        self.declare_memory();
        for (index, ty) in self.types.clone().into_iter().enumerate() {
            let bytes =
                edges::bits(&mut self.random, ty).to_le_bytes()[..ty.bytes() as usize].to_vec();
            let value =
                self.param(&format!("scalar{index}"), ParamKind::Scalar, ty, Arg::Value(bytes));
            self.remember(("scalar", index), value, true);
        }
        self.scope.open.push(Construct::function(true));
        let root = Place { id: SHAPE, depth: 0, is_simplified: false };
        self.prologue(root);
        self.fill_shared();
        if has_race && self.threads()[1] > 1 {
            self.plant_race(root);
        }
        self.statements(root, 0);
        self.epilogue();
    }

    fn param(&mut self, name: &str, kind: ParamKind, ty: Type, arg: Arg) -> Value {
        self.sample.kernel.params.push(Param::new(name, kind));
        self.sample.args.push(arg);
        self.b.param(ty)
    }

    /// Gives a function its built-in values, its locals and its memory.
    fn prologue(&mut self, place: Place) {
        let axis = self.pick(&Axis::ALL);
        for special in [Special::ThreadIdx(Axis::X), Special::ThreadIdx(axis), Special::LaneId] {
            let value = self.b.special(special);
            self.remember(special, value, false);
        }
        let uniform = [
            Special::BlockIdx(axis),
            Special::BlockDim(axis),
            Special::GridDim(axis),
            Special::DynamicSharedBytes,
        ];
        for special in [Special::BlockIdx(Axis::X), self.pick(&uniform)] {
            let value = self.b.special(special);
            self.remember(special, value, true);
        }
        self.open_areas(place);
        for _ in 0..self.random.u8(..4) {
            let ty = self.any_type();
            let (local, value) = (self.b.local(ty), self.leaf(ty, false).value);
            self.b.set(local, value);
            self.scope.locals.push(local);
        }
    }

    fn epilogue(&mut self) {
        for local in self.scope.locals.clone() {
            let value = self.b.get(local);
            self.observe(value);
        }
    }

    /// Writes the statements of one of a construct's regions.
    fn statements(&mut self, parent: Place, region: u32) {
        let mut random = Rng::with_seed(hash((self.case.seed, parent.id, region)));
        let most = [32, 7, 4, 3, 2][parent.depth as usize];
        let outer = self.random.clone();
        for index in 0..random.u32(most / 5..=most) {
            let id = hash((parent.id, region, index)) as Id;
            let edit = self.case.edits.get(&id).copied();
            if edit == Some(Edit::Remove) {
                continue;
            }
            self.sample.statements.push(id);
            self.random = Rng::with_seed(hash((self.case.seed, id)));
            let mut ticket = self.random.u32(..self.weights.iter().sum::<u32>());
            let is_drawn =
                |weight: &u32| ticket.checked_sub(*weight).map(|rest| ticket = rest).is_none();
            let kind = self.weights.iter().position(is_drawn).unwrap_or(0);
            self.b.span = self.sample.kernel.span("random", self.sample.statements.len() as u32, 0);
            let place = Place { id, depth: parent.depth + 1, is_simplified: edit.is_some() };
            STATEMENTS[kind].2(self, place);
        }
        self.random = outer;
    }

    fn compute(&mut self, place: Place) {
        let (ty, is_uniform, depth) = (self.any_type(), self.one_in(4), self.random.u32(1..4));
        let result = self.expression(ty, is_uniform, if place.is_simplified { 1 } else { depth });
        self.produce(place, 0, result.value, result.is_uniform);
    }

    fn assign(&mut self, place: Place) {
        let locals = self.scope.locals.clone();
        if !locals.is_empty() {
            let local = self.pick(&locals);
            let old = self.b.get(local);
            self.remember(place.id, old, false);
            let is_uniform = self.one_in(3);
            let value = self.operand(place, self.b.ty(old), is_uniform);
            self.b.set(local, value);
        }
    }

    /// Offers a statement's result to later ones, and often to the comparison too.
    fn produce(&mut self, place: Place, index: usize, value: Value, is_uniform: bool) {
        self.remember((place.id, index), value, is_uniform);
        if !self.one_in(3) {
            self.observe(value);
        }
    }

    fn remember(&mut self, name: impl Hash, value: Value, is_uniform: bool) {
        self.scope.known.push(Known { value, name: hash(name), is_uniform });
    }

    /// The thread's number in its block, or the block's in its grid.
    fn linear(&mut self, index: fn(Axis) -> Special, extent: [u32; 3]) -> Value {
        let mut number = self.b.special(index(Axis::X));
        for (axis, stride) in [(Axis::Y, extent[0]), (Axis::Z, extent[0] * extent[1])] {
            if extent[axis as usize] > 1 {
                let along = self.b.special(index(axis));
                let offset = self.b.alu_with(Alu::Mul, along, stride.into());
                number = self.b.add(number, offset);
            }
        }
        number
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn any_type(&mut self) -> Type {
        self.type_where(|_| true).unwrap_or(Type::I32)
    }

    /// One of the program's types that passes the test, if any does.
    fn type_where(&mut self, test: impl Fn(Type) -> bool) -> Option<Type> {
        let types: Vec<Type> = self.types.iter().copied().filter(|&ty| test(ty)).collect();
        self.random.choice(types)
    }

    fn int_type(&mut self) -> Type {
        self.type_where(Type::is_int).unwrap_or(Type::I32)
    }
}
