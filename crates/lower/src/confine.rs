//! Adds the checks of bounds that an imported kernel lacks.
//!
//! An access whose address comes from one buffer is held to that buffer. A write to any other global
//! address must lie in some allocation. A read of one is let through, since it may be of a table that
//! is part of the code.

use rustc_hash::FxHashMap;
use std::ops::Range;
use warpsmith_ir::Function;
use warpsmith_ir::{
    Access, Alu, AtomicOp, Builder, BulkOp, Class, Diagnostic, Field, Hidden, InstData, Kernel,
    Local, Message, MessageData, Op, Purpose, Reading, Shares, Space, Span, Special, Symbol, Table,
    Type, Value, Values,
};
use warpsmith_opt::analysis::{Origins, Reach, Root};
use warpsmith_opt::{address, edit, expose_addresses, gather_ends, rewrite};

/// The words that a confined kernel takes the address of: the bytes in each parameter's buffer, the
/// number of allocations, and where each of those starts with its bytes.
pub fn bounds_table(buffer_bytes: &[u64], allocations: &[Range<u64>]) -> Vec<u64> {
    let mut words = buffer_bytes.to_vec();
    words.push(allocations.len() as u64);
    words.extend(allocations.iter().flat_map(|range| [range.start, range.end - range.start]));
    words
}

/// All that a confined kernel is specialised on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Confinement {
    /// Whether each parameter is the start of a buffer.
    pub buffers: Vec<bool>,
    /// Whether a thread skips a stray access, and faults only at its end. On Vulkan, one that may end
    /// before a barrier costs its block some shared memory, and there may be none to spare.
    pub defers_faults: bool,
}

/// Takes unoptimised IR, and appends a parameter for the address of a [`bounds_table`].
pub fn confine(kernel: &mut Kernel, confinement: &Confinement) -> Result<(), Diagnostic> {
    let Confinement { buffers, defers_faults } = confinement;
    expose_addresses(kernel)?;
    let origins = Origins::of(kernel, |index| buffers[index]);
    let deferred = defers_faults.then(|| Deferred::new(kernel));
    let (table, has_workspace) = (kernel.params.len(), kernel.synchronises_grid());

    kernel.add_hidden(Hidden::Bounds);
    kernel.edit_functions(|function, kernel| {
        // Only recursion stays a call. Where a callee's addresses come from is not known.
        let origins = (!function.is_callee()).then_some(&origins);
        let deferred = deferred.as_ref().filter(|_| !function.is_callee());
        confine_function(
            function,
            kernel,
            (table, buffers.len()),
            origins,
            deferred,
            has_workspace,
        );
    });
    Ok(())
}

fn confine_function(
    function: &mut Function,
    kernel: &mut Kernel,
    (table, buffers): (usize, usize),
    origins: Option<&Origins>,
    deferred: Option<&Deferred>,
    has_workspace: bool,
) {
    let read_table = |b: &mut Builder| {
        let table = b.kernel_param(table, Type::I64);
        (table, (0..buffers as u64).map(|index| word(b, table, index)).collect())
    };
    let (table, words) = edit(function, |b| b.prepend(b.body, read_table));
    let mut guard = Guard {
        table,
        words,
        has_workspace,

        shares: &kernel.shares,
        messages: &mut kernel.messages,
        known: Default::default(),
    };
    rewrite(function, |b, inst| {
        let mut sound = None;
        for reach in Reach::of(inst) {
            let limit = match origins.and_then(|origins| origins.root(reach.address)) {
                Some(Root::Param(index)) if reach.may_be_global() => Limit::Buffer(index),
                Some(Root::Symbol(symbol)) if kernel.symbols[symbol].size.is_none() => {
                    Limit::DynamicShared(symbol)
                }
                None if reach.writes
                    && reach.may_be_global()
                    && !matches!(inst.op, Op::Warp(_)) =>
                {
                    Limit::Allocations
                }
                _ => continue,
            };
            let (is_sound, fields) = guard.test(b, inst, reach, limit);
            match deferred {
                None => guard.check(b, is_sound, &fields, limit, reach),
                Some(deferred) => {
                    deferred.note(b, is_sound);
                    sound = Some(sound.map_or(is_sound, |earlier| b.and(earlier, is_sound)));
                }
            }
        }
        sound.map(|is_sound| only_if(b, inst, is_sound))
    });
    if let Some(deferred) = deferred {
        edit(function, |b| deferred.check_at_end(b));
    }
}

/// What an access must stay inside.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Limit {
    Buffer(usize),
    DynamicShared(Symbol),
    Allocations,
}

struct Guard<'a> {
    table: Value,
    /// The bytes of each parameter's buffer.
    words: Vec<Value>,
    has_workspace: bool,

    shares: &'a Shares,
    messages: &'a mut Table<Message, MessageData>,
    known: FxHashMap<(Limit, bool), Message>,
}

impl Guard<'_> {
    /// Whether an access stays inside or does not happen, and the fields of its message.
    fn test(
        &self,
        b: &mut Builder,
        inst: &InstData,
        reach: Reach,
        limit: Limit,
    ) -> (Value, Vec<Value>) {
        let (size, happens) = extent(b, inst, reach);
        let place = match limit {
            Limit::Buffer(index) => {
                let start = b.params()[index];
                Some((b.sub(reach.address, start), self.words[index]))
            }
            Limit::DynamicShared(symbol) => Some(place_in_shared(b, reach, self.shares, symbol)),
            Limit::Allocations => None,
        };
        let is_inside = match place {
            Some((offset, bytes)) => fits(b, offset, size, bytes),
            None => self.is_allocated(b, reach, size),
        };
        let is_skipped = b.not(happens);
        (
            b.or(is_skipped, is_inside),
            place.map_or(Vec::new(), |(offset, bytes)| vec![offset, bytes]),
        )
    }

    fn check(
        &mut self,
        b: &mut Builder,
        holds: Value,
        fields: &[Value],
        limit: Limit,
        reach: Reach,
    ) {
        let add = || self.messages.push(message(limit, reach.writes));
        let message = *self.known.entry((limit, reach.writes)).or_insert_with(add);
        b.emit(Op::Check(Class::Bounds, message), &[&[holds], fields].concat(), &[]);
    }

    fn is_allocated(&self, b: &mut Builder, reach: Reach, size: Value) -> Value {
        let mut is_own = if reach.space == Space::Generic {
            let is_global = b.value(Op::IsInSpace(Space::Global), &[reach.address], Type::BOOL);
            b.not(is_global)
        } else {
            b.bool(false)
        };
        if self.has_workspace {
            let is_workspace = is_in_workspace(b, reach.address, size);
            is_own = b.or(is_own, is_workspace);
        }
        is_allocated(b, (self.table, self.words.len()), reach.address, size, is_own)
    }
}

/// A grid's barrier is in two words that the driver provides.
fn is_in_workspace(b: &mut Builder, address: Value, size: Value) -> Value {
    let halves = [false, true].map(|high| b.special(Special::GridWorkspace { high }));
    let start = b.pack(&halves, Type::I64);
    let (offset, bytes) = (b.sub(address, start), b.i64(8));
    fits(b, offset, size, bytes)
}

/// Whether the bytes lie in one allocation, or are excused. `buffers` is how many parameters the table has.
pub(crate) fn is_allocated(
    b: &mut Builder,
    (table, buffers): (Value, usize),
    address: Value,
    size: Value,
    is_excused: Value,
) -> Value {
    let (count, first) = (word(b, table, buffers as u64), buffers as u64 + 1);
    // Every thread takes every turn, so that the loop stays uniform.
    let zero = b.i64(0);
    let (label, params) = b.begin_loop(&[zero, is_excused], &[Type::BOOL]);
    let (index, is_found) = (params[0], params[1]);
    let is_done = b.alu(Alu::LeU, &[count, index]);
    b.when(is_done, |b| b.break_to(label, &[is_found]));
    let row = b.alu_with(Alu::Mul, index, 16);
    let row = b.add(table, row);
    let (start, bytes) = (word(b, row, first), word(b, row, first + 1));
    let offset = b.sub(address, start);
    let is_here = fits(b, offset, size, bytes);
    let next = [b.alu_with(Alu::Add, index, 1), b.or(is_found, is_here)];
    b.continue_to(label, &next);
    b.end()[0]
}

/// The line of a thread's latest stray access, or zero.
struct Deferred {
    line: Local,
    message: Message,
}

impl Deferred {
    fn new(kernel: &mut Kernel) -> Self {
        let line = kernel.body.locals.push(Type::I32);
        let clear = |b: &mut Builder| {
            let zero = b.i32(0);
            b.set(line, zero);
        };
        edit(&mut kernel.body, |b| b.prepend(b.body, clear));
        Self { line, message: kernel.messages.push(deferred_message()) }
    }

    fn note(&self, b: &mut Builder, is_sound: Value) {
        let own = b.span.line.max(1);
        let (earlier, own) = (b.get(self.line), b.i32(own));
        let line = b.select(is_sound, earlier, own);
        b.set(self.line, line);
    }

    /// Every way out leads to the one check, since a check inside a loop is a way to leave it early.
    fn check_at_end(&self, b: &mut Builder) {
        b.span = Span::NONE;
        gather_ends(b);
        let line = b.get(self.line);
        let is_sound = b.alu_with(Alu::Eq, line, 0);
        b.emit(Op::Check(Class::Bounds, self.message), &[is_sound, line], &[]);
    }
}

/// A copy of an access that touches no global memory unless `condition` holds.
fn only_if(b: &mut Builder, inst: &InstData, condition: Value) -> Values {
    let mut args = inst.args.clone();
    match inst.op {
        Op::AsyncCopy { .. } => {
            let none = b.i32(0);
            args[2] = b.select(condition, args[2], none);
        }
        // The one device that defers faults has neither bulk copies nor mbarriers.
        Op::Warp(_) | Op::Bulk(_) | Op::Mbarrier(_) => {}
        _ => args[1] = b.and(args[1], condition),
    }
    let types = b.types(&inst.results);
    b.results_of(inst.op, &args, &types)
}

fn word(b: &mut Builder, table: Value, index: u64) -> Value {
    let address = b.alu_with(Alu::Add, table, 8 * index);
    b.load(Type::I64, Access::new(Space::Constant, 8), address)
}

/// How many bytes an access moves, and whether it happens.
fn extent(b: &mut Builder, inst: &InstData, reach: Reach) -> (Value, Value) {
    match inst.op {
        Op::AsyncCopy { bytes } if reach.writes => (b.i64(bytes.into()), b.bool(true)),
        Op::AsyncCopy { bytes } => {
            let read = b.alu_with(Alu::MinU, inst.args[2], bytes.into());
            (b.resize(read, Type::I64, false), b.alu_with(Alu::Ne, read, 0))
        }
        Op::Bulk(BulkOp::Copy(copy)) if !copy.is_tensor() => {
            let bytes = copy.operands(&inst.args).extent[0];
            (b.resize(bytes, Type::I64, false), b.alu_with(Alu::Ne, bytes, 0))
        }
        // Only its map tells how large a tensor's box is, so the emulation checks the rest of that.
        Op::Bulk(BulkOp::Copy(_)) if reach.space == Space::Shared => (b.i64(1), b.bool(true)),
        Op::Bulk(_) => (b.i64(BulkOp::MAP_BYTES.into()), b.bool(true)),
        Op::Mbarrier(_) => (b.i64(8), b.bool(true)),
        // A row of a matrix. Lanes that give no row may give any address.
        Op::Warp(_) => {
            let lane = b.special(Special::LaneId);
            (b.i64(16), b.alu_with(Alu::LtU, lane, 8 * inst.results.len() as u64))
        }
        // A narrow atomic swaps the word around it, which may end past the buffer.
        Op::Atomic(AtomicOp::CompareExchange, _) if b.ty(inst.results[0]) == Type::I32 => {
            (b.i64(1), inst.args[1])
        }
        _ => {
            let size = address::size(b, inst);
            (b.i64(size.into()), inst.args[1])
        }
    }
}

/// The offset of an access in a symbol's share of the launch's shared memory, and the bytes of that.
fn place_in_shared(
    b: &mut Builder,
    reach: Reach,
    shares: &Shares,
    symbol: Symbol,
) -> (Value, Value) {
    let (skipped, bytes) = shares.extent(b, symbol);
    let first = b.value(Op::SymbolAddress(symbol), &[], Type::I32);
    let mut start = b.add(first, skipped);
    if reach.space != Space::Shared {
        start = b.to_generic(Space::Shared, start);
    }
    let offset = b.sub(reach.address, start);
    (b.resize(offset, Type::I64, true), b.resize(bytes, Type::I64, false))
}

/// One comparison with the offset, since the rest is the same for each thread and each turn.
pub(crate) fn fits(b: &mut Builder, offset: Value, size: Value, bytes: Value) -> Value {
    let tail = b.alu_with(Alu::Sub, size, 1);
    let room = b.alu(Alu::MaxU, &[bytes, tail]);
    let starts = b.sub(room, tail);
    b.alu(Alu::LtU, &[offset, starts])
}

fn message(limit: Limit, writes: bool) -> MessageData {
    let access = if writes { "write" } else { "read" };
    let memory = match limit {
        Limit::Buffer(index) => format!("argument {index}"),
        Limit::DynamicShared(_) => "its part of the launch's shared memory".into(),
        Limit::Allocations => return MessageData::text("a write is outside every buffer"),
    };
    let fields = [Reading::Signed, Reading::Unsigned].map(|it| Field::new(Type::I64, it));
    let template = format!("a {access} at byte {{}} leaves {memory}, which has {{}} bytes");
    MessageData::with_fields(&template, &fields)
}

fn deferred_message() -> MessageData {
    let line = Field::new(Type::I32, Reading::Unsigned);
    MessageData::with_fields("an access on line {} leaves its memory", &[line])
        .with_purpose(Purpose::Deferred)
}
