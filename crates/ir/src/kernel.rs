//! The unit of compilation: one entry point and all that it uses.

use crate::{
    Alu, Builder, Class, Diagnostic, Function, Hidden, Inlining, Location, Message, MessageData,
    Note, Op, Phase, Purpose, Space, Span, Special, Table, Type, Value, entity,
};
use std::sync::Arc;

entity! {
    /// A function that a kernel calls.
    pub struct Callee = "fn"
}
entity! {
    /// A variable in shared, constant or global memory.
    pub struct Symbol = "symbol"
}

#[derive(Clone, Debug, Hash)]
pub struct Kernel {
    /// As its author wrote it. A back end makes it fit its own rules for names.
    pub name: String,
    /// One for each parameter of `body`.
    pub params: Vec<Param>,
    pub body: Function,
    pub callees: Table<Callee, Function>,
    pub symbols: Table<Symbol, SymbolData>,
    pub relocations: Vec<Relocation>,
    pub shares: Shares,
    pub messages: Table<Message, MessageData>,
    /// The messages of the checks that the author vouches for. Only the checker makes those.
    pub trusted: Vec<Message>,
    /// The names that spans refer to.
    pub files: Vec<Arc<str>>,
    pub inlinings: Vec<Inlining>,
    pub phase: Phase,
    /// The shared memory that a back end has taken for itself.
    pub own_shared: Option<Symbol>,
    pub warp_width: u32,
    /// Allows contraction into fused multiply-adds, and the hardware's approximate functions.
    pub fast_math: bool,
    /// Promises that a signed index which grows evenly across a warp does not wrap on the way.
    pub indexes_never_wrap: bool,
    /// Promises that a float which becomes an integer fits it, so that nothing need saturate.
    pub floats_fit_integers: bool,
    /// It addresses shared memory by bare numbers, in a layout that one more symbol would change.
    pub has_fixed_shared_layout: bool,
    /// As in CUDA from sm_70 on, lanes of one warp may wait for each other anywhere. Otherwise those that
    /// enter a construct together always leave it together.
    pub lanes_may_part: bool,
    /// As in OpenCL, a thread may not skip a barrier and work on.
    pub has_strict_barriers: bool,
    /// The most threads that a block may have, if the author set a bound.
    pub max_threads: Option<u32>,
    /// How many blocks the author wants a multiprocessor to have registers for. It is only a hint.
    pub min_blocks: Option<u32>,
    /// The block size of every launch, once the kernel is specialised for one.
    pub block: Option<[u32; 3]>,
    /// The same for the blocks of a cluster. Its author may have fixed that.
    pub cluster: Option<[u32; 3]>,
}

#[derive(Clone, Debug, Hash)]
pub struct Param {
    pub name: String,
    pub kind: ParamKind,
    pub hidden: Option<Hidden>,
}

impl Param {
    pub fn new(name: impl Into<String>, kind: ParamKind) -> Self {
        Self { name: name.into(), kind, hidden: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParamKind {
    /// A value of the parameter's type, of which nothing more is known.
    Scalar,
    /// An `i64` global address that is a multiple of `align`.
    Buffer { align: u32, writable: bool },
    /// An `i64` count of elements, at most [`MAX_BUFFER_BYTES`](crate::limits::MAX_BUFFER_BYTES).
    Length,
    /// Bytes passed by value. The parameter is their `i64` address in the constant space.
    Bytes { size: u32, align: u32 },
}

/// Where a launch puts each argument: in one block of bytes, laid out as a C struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParamLayout {
    pub offsets: Vec<u32>,
    /// Where the last argument ends.
    pub size: u32,
}

#[derive(Clone, Debug, Hash)]
pub struct SymbolData {
    pub name: String,
    pub space: Space,
    /// `None` for the shared memory that a launch sizes. All such symbols start at one address.
    pub size: Option<u32>,
    pub align: u32,
    /// The first bytes of a constant or global symbol; the rest are zero.
    pub init: Vec<u8>,
}

impl SymbolData {
    pub fn shared(name: impl Into<String>, size: Option<u32>, align: u32) -> Self {
        Self { name: name.into(), space: Space::Shared, size, align, init: Vec::new() }
    }
}

/// Eight bytes of a symbol's `init`, to which the address of a constant or global symbol is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relocation {
    pub holder: Symbol,
    pub offset: u32,
    pub target: Symbol,
}

/// The symbols of no size that divide the launch's shared memory equally. The addresses that come from
/// each must stay in its share.
#[derive(Clone, Debug, Default, Hash)]
pub struct Shares {
    pub symbols: Vec<Symbol>,
    /// A share's bytes are rounded down to a multiple of this.
    pub align: u32,
}

impl Shares {
    /// The bytes of each share, out of so many.
    pub fn bytes(&self, total: u32) -> u32 {
        (total / self.symbols.len() as u32) & !(self.align - 1)
    }

    /// Code for how far past its symbol's address a share starts, and for its [`bytes`](Self::bytes).
    /// Any other symbol has them all.
    pub fn extent(&self, b: &mut Builder, symbol: Symbol) -> (Value, Value) {
        let total = b.special(Special::DynamicSharedBytes);
        let Some(index) = self.symbols.iter().position(|&other| other == symbol) else {
            return (b.i32(0), total);
        };
        let bytes = b.alu_with(Alu::DivU, total, self.symbols.len() as u64);
        let bytes = b.alu_with(Alu::And, bytes, !u64::from(self.align - 1));
        (b.alu_with(Alu::Mul, bytes, index as u64), bytes)
    }
}

impl Kernel {
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            params: Vec::new(),
            body: Function::default(),
            callees: Table::default(),
            symbols: Table::default(),
            relocations: Vec::new(),
            shares: Shares::default(),
            messages: Table::default(),
            trusted: Vec::new(),
            files: Vec::new(),
            inlinings: Vec::new(),
            phase: Phase::SOURCE,
            own_shared: None,
            warp_width: 32,
            fast_math: false,
            indexes_never_wrap: false,
            floats_fit_integers: false,
            has_fixed_shared_layout: false,
            lanes_may_part: false,
            has_strict_barriers: false,
            max_threads: None,
            min_blocks: None,
            block: None,
            cluster: None,
        }
    }

    pub fn add_param(&mut self, name: &str, kind: ParamKind, ty: Type) -> Value {
        self.params.push(Param::new(name, kind));
        self.body.add_param(self.body.body, ty)
    }

    /// Appends a parameter of the compiler's own.
    pub fn add_hidden(&mut self, hidden: Hidden) -> Value {
        let (kind, ty) = hidden.declaration();
        self.params.push(Param { name: format!("<{hidden:?}>"), kind, hidden: Some(hidden) });
        self.body.add_param(self.body.body, ty)
    }

    /// The place of such a parameter among the others.
    pub fn hidden_index(&self, hidden: Hidden) -> Option<usize> {
        self.params.iter().position(|param| param.hidden == Some(hidden))
    }

    pub fn hidden(&self, hidden: Hidden) -> Option<Value> {
        self.hidden_index(hidden).map(|index| self.body.params()[index])
    }

    /// Where such a parameter is in the argument block.
    pub fn hidden_offset(&self, hidden: Hidden) -> Option<u32> {
        self.hidden_index(hidden).map(|index| self.param_layout().offsets[index])
    }

    pub fn message_for(&self, purpose: Purpose) -> Option<Message> {
        self.messages.keys().find(|&message| self.messages[message].purpose == Some(purpose))
    }

    /// An error that says what is wrong with the kernel, in words that follow its name.
    pub fn refusal(&self, class: Class, why: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(class, format!("kernel `{}` {why}", self.name))
    }

    /// The size and the alignment of a parameter in the argument block.
    pub fn param_extent(&self, index: usize) -> (u32, u32) {
        let bytes = self.body.ty(self.body.params()[index]).bytes();
        match self.params[index].kind {
            ParamKind::Bytes { size, align } => (size, align),
            _ => (bytes, bytes),
        }
    }

    /// Whether it needs all its blocks to be resident together.
    pub fn synchronises_grid(&self) -> bool {
        self.functions().any(|function| {
            function.has(|inst| matches!(inst.op, Op::Special(Special::GridWorkspace { .. })))
        })
    }

    /// How much shared memory it declares, beside what a launch adds.
    pub fn fixed_shared_bytes(&self) -> u64 {
        let shared = self.symbols.values().filter(|symbol| symbol.space == Space::Shared);
        shared.fold(0, |end: u64, symbol| {
            end.next_multiple_of(symbol.align.into()) + u64::from(symbol.size.unwrap_or(0))
        })
    }

    pub fn param_layout(&self) -> ParamLayout {
        let mut end = 0u32;
        let offsets = (0..self.params.len()).map(|index| {
            let (size, align) = self.param_extent(index);
            end = end.next_multiple_of(align) + size;
            end - size
        });
        ParamLayout { offsets: offsets.collect(), size: end }
    }

    /// The span of a place in a file. Lines and columns count from 1.
    pub fn span(&mut self, file: &str, line: u32, column: u32) -> Span {
        let known = self.files.iter().position(|name| **name == *file);
        let index = known.unwrap_or_else(|| {
            self.files.push(file.into());
            self.files.len() - 1
        });
        match u16::try_from(index) {
            Ok(file) => Span::new(file, line, u16::try_from(column).unwrap_or(0)),
            Err(_) => Span::NONE,
        }
    }

    pub fn inlining(&self, span: Span) -> Option<&Inlining> {
        self.inlinings.get(span.inlined.0.checked_sub(1)? as usize)
    }

    pub fn locate(&self, span: Span) -> Option<Location> {
        let alone = |span: Span| {
            let file = self.files.get(usize::from(span.file)).filter(|_| span.line != 0)?;
            Some(Location::new(file.clone(), span.line, span.column.into()))
        };
        let mut own = alone(span)?;
        if let Some(&Inlining { innermost, home }) = self.inlining(span) {
            for (other, relation) in [(innermost, "inlined at"), (home, "leads to")] {
                if let Some(location) = alone(other).filter(|_| other != span) {
                    let text = format!("{relation} {}", own.brief());
                    own.related.push(Note { location, text });
                }
            }
        }
        Some(own)
    }

    pub fn add_callee(&mut self, name: &str, mut function: Function) -> Callee {
        function.name = Some(name.into());
        self.callees.push(function)
    }

    /// What is known of a function's parameters: nothing, unless it is the body.
    pub fn params_of(&self, function: &Function) -> &[Param] {
        if function.is_callee() { &[] } else { &self.params }
    }

    /// Lends each function in turn, beside the rest of the kernel.
    pub fn edit_functions(&mut self, mut edit: impl FnMut(&mut Function, &mut Self)) {
        let mut body = std::mem::take(&mut self.body);
        edit(&mut body, self);
        self.body = body;
        for callee in self.callees.keys() {
            let mut function = std::mem::take(&mut self.callees[callee]);
            edit(&mut function, self);
            self.callees[callee] = function;
        }
    }

    /// The body, then the callees.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        std::iter::once(&self.body).chain(self.callees.values())
    }

    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        std::iter::once(&mut self.body).chain(self.callees.values_mut())
    }
}
