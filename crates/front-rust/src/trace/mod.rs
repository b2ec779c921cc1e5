//! The tracer: Rust's values, places and control flow, as IR.
//!
//! Operators cannot take a context, so the kernel under construction belongs to the thread.

pub(crate) mod captures;
pub(crate) mod control;
pub(crate) mod effects;
pub(crate) mod memory;
pub(crate) mod num;
pub(crate) mod operators;
pub(crate) mod place;
pub(crate) mod signature;
pub(crate) mod term;

use crate::builder::Entry;
use control::Merge;
use num::Num;
use place::{Site, Storage};
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::cell::RefCell;
use warpsmith_ir::{
    Builder, Callee, Class, Diagnostic, Field, Kernel, Message, MessageData, Op, Reading, Symbol,
    limits, verify,
};

/// Control does not get here: the code has jumped, has failed, or has been refused.
pub(crate) struct Diverged;

pub(crate) type Flow<T> = Result<T, Diverged>;

pub(crate) struct State {
    pub b: Builder,
    pub kernel: Kernel,
    /// The first refusal. The trace goes on, but its result is thrown away.
    pub error: Option<Diagnostic>,
    pub merges: Vec<Merge>,
    /// The variables that have turned out to need more than a register.
    pub storage: FxHashMap<Site, Storage>,
    /// Whether `storage` has grown, so that the kernel must be traced again.
    pub stale: bool,
    pub copies: captures::Copies,
    /// The instances of the functions that are being inlined.
    pub active: Vec<TypeId>,
    /// Those that have turned out to call themselves.
    pub callees: FxHashMap<TypeId, Callee>,
    pub tables: FxHashMap<(Vec<u8>, u32), Symbol>,
    pub private_bytes: u64,
    pub calls: usize,
    /// What the builder's handles stand for, each with its serial number.
    pub handles: Vec<(u64, Entry)>,
    /// Those that the builder has declared.
    pub parameters: Vec<signature::Parameter>,
    /// Whether this is inside `unchecked`.
    pub is_unchecked: bool,
    /// What `unroll` asks of the next loop.
    pub unroll: Option<u16>,
    /// Each is there apart for the checks that are trusted.
    messages: FxHashMap<(MessageData, bool), Message>,
}

thread_local!(static STATE: RefCell<Option<State>> = const { RefCell::new(None) });

pub(crate) fn with<R>(action: impl FnOnce(&mut State) -> R) -> R {
    STATE.with_borrow_mut(|state| {
        action(state.as_mut().expect("a `Val` can be used only while a kernel is being built"))
    })
}

/// Puts back the trace that was under way, even after a panic.
struct Restore(Option<State>);

impl Drop for Restore {
    fn drop(&mut self) {
        STATE.set(self.0.take());
    }
}

/// Runs `body` until it has found the storage that each variable needs, and gives the kernel.
pub(crate) fn trace(name: &str, mut body: impl FnMut()) -> Result<Kernel, Diagnostic> {
    let _outer = Restore(STATE.take());
    let mut storage = FxHashMap::default();
    loop {
        STATE.set(Some(State {
            b: Builder::default(),
            kernel: Kernel::new(name),
            error: None,
            merges: Vec::new(),
            storage,
            stale: false,
            copies: captures::Copies::default(),
            active: Vec::new(),
            callees: FxHashMap::default(),
            tables: FxHashMap::default(),
            private_bytes: 0,
            calls: 0,
            handles: Vec::new(),
            parameters: Vec::new(),
            is_unchecked: false,
            unroll: None,
            messages: FxHashMap::default(),
        }));
        body();
        let _ = within_limits();
        let mut state = STATE.take().expect("the state was set above");
        if state.stale {
            storage = state.storage;
            continue;
        }
        state.kernel.body = state.b.finish();
        return state.error.map_or_else(|| verify(&state.kernel).map(|()| state.kernel), Err);
    }
}

/// Sets the function in hand aside, while `body` traces that of a callee.
pub(crate) fn in_callee(
    callee: Callee,
    name: &str,
    instance: TypeId,
    body: impl FnOnce() -> Flow<()>,
) {
    let mut aside = Aside { active: vec![instance], ..Aside::default() };
    aside.b.name = Some(name.into());
    with(|state| aside.swap(state));
    if body().is_err() {
        emit(Op::Unreachable, &[]);
    }
    with(|state| {
        aside.swap(state);
        // They count towards the limit on the kernel's size.
        state.calls += aside.b.insts.len();
        state.kernel.callees[callee] = aside.b.finish();
    });
}

/// The parts of the state that belong to one function.
#[derive(Default)]
struct Aside {
    b: Builder,
    merges: Vec<Merge>,
    copies: captures::Copies,
    active: Vec<TypeId>,
    private_bytes: u64,
    is_unchecked: bool,
    unroll: Option<u16>,
}

impl Aside {
    fn swap(&mut self, state: &mut State) {
        use std::mem::swap;
        swap(&mut self.b, &mut state.b);
        swap(&mut self.merges, &mut state.merges);
        swap(&mut self.copies, &mut state.copies);
        swap(&mut self.active, &mut state.active);
        swap(&mut self.private_bytes, &mut state.private_bytes);
        swap(&mut self.is_unchecked, &mut state.is_unchecked);
        swap(&mut self.unroll, &mut state.unroll);
    }
}

/// Gives the instructions that follow this place in the source.
pub(crate) fn locate(file: &str, line: u32, column: u32) {
    with(|state| state.b.span = state.kernel.span(file, line, column));
}

/// Runs `action`, and then goes back to the present place in the source.
pub(crate) fn keeping_span<R>(action: impl FnOnce() -> R) -> R {
    let span = with(|state| state.b.span);
    let result = action();
    with(|state| state.b.span = span);
    result
}

pub(crate) fn emit(op: Op, args: &[Num]) {
    let args: Vec<_> = args.iter().map(|arg| arg.value).collect();
    with(|state| state.b.emit(op, &args, &[]));
}

pub(crate) fn unreachable<T>() -> Flow<T> {
    emit(Op::Unreachable, &[]);
    Err(Diverged)
}

pub(crate) fn reject<T>(error: Diagnostic) -> Flow<T> {
    with(|state| {
        state.error.get_or_insert(error.at(state.kernel.locate(state.b.span)));
    });
    unreachable()
}

/// Refuses what is valid Rust, and says what to write instead.
pub(crate) fn refuse<T>(what: impl Into<String>, instead: &str) -> Flow<T> {
    reject(Diagnostic::error(Class::Unsupported, what).help(instead))
}

/// Refuses what rustc accepted and the tracer has no rule for.
pub(crate) fn unsupported<T>(what: std::fmt::Arguments<'_>) -> Flow<T> {
    refuse(
        format!("kernels do not support {what}"),
        "write it with plain operators, loops and declared types",
    )
}

/// Stops a trace that has grown too large or too deep, or that has been refused.
pub(crate) fn within_limits() -> Flow<()> {
    let (refused, size, depth) = with(|state| {
        (state.error.is_some(), state.b.insts.len().max(state.calls), state.b.depth())
    });
    let over = |what| reject(Diagnostic::error(Class::Limit, what));
    if refused {
        unreachable()
    } else if size > limits::MAX_INSTRUCTIONS {
        over(format!("the kernel has over {} instructions once inlined", limits::MAX_INSTRUCTIONS))
    } else if depth >= limits::MAX_DEPTH {
        over(format!("the kernel nests over {} constructs deep", limits::MAX_DEPTH))
    } else {
        Ok(())
    }
}

pub(crate) fn message(data: MessageData) -> Message {
    intern(data, false)
}

fn intern(data: MessageData, is_trusted: bool) -> Message {
    with(|State { messages, kernel, .. }| {
        *messages.entry((data, is_trusted)).or_insert_with_key(|(data, _)| {
            let message = kernel.messages.push(data.clone());
            if is_trusted {
                kernel.trusted.push(message);
            }
            message
        })
    })
}

/// A plain `{}` for this number.
pub(crate) fn field(num: Num) -> Field {
    let reading = match num.prim {
        crate::types::Prim::Char => Reading::Char,
        prim if prim.is_signed() => Reading::Signed,
        _ => Reading::Unsigned,
    };
    Field::new(num.prim.ir(), reading)
}

/// Faults, as Rust would panic, unless `holds`. `template` has a `{}` for each of `values`.
pub(crate) fn check(holds: Num, class: Class, template: &str, values: &[Num]) {
    if holds.bits() != Some(1) {
        let fields: Vec<_> = values.iter().copied().map(field).collect();
        let is_trusted = class != Class::Assert && with(|state| state.is_unchecked);
        let message = intern(MessageData::with_fields(template, &fields), is_trusted);
        emit(Op::Check(class, message), &[&[holds], values].concat());
    }
}

/// An assertion that would cost too much on a device, and whose failure touches nothing stray.
pub(crate) fn check_on_checker(holds: Num, text: &str) {
    emit(Op::Check(Class::Assert, intern(MessageData::with_fields(text, &[]), true)), &[holds]);
}
