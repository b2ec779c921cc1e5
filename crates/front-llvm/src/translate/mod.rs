//! Turns one kernel, and all that it calls, into the IR.
//!
//! Calls are inlined on the way unless they are recursive, so the whole kernel is one flow graph for the structurizer,
//! and a built-in sees the constants that its wrappers were given. A value of LLVM's becomes a list
//! of the IR's scalars.

mod aggregates;
mod arithmetic;
mod atomics;
mod calls;
mod casts;
mod constants;
mod constructors;
mod copies;
mod dominators;
mod facts;
mod flow;
pub mod integers;
mod memory;
mod params;
mod recursion;
mod spans;
mod survey;
mod symbols;
mod unused;
mod values;
mod variables;

pub use memory::Place;
pub use survey::Survey;
pub use symbols::function_constant_index;
pub use values::{Typed, repack};
pub use variables::{host_variables, variable};

use crate::builtins::Fragments;
use crate::entry::Interface;
use crate::model::{GlobalId, Module, TypeId};
use crate::{Constants, Dialect, Result, invalid, over_limit};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use warpsmith_ir::limits::{MAX_DEPTH, MAX_INSTRUCTIONS};
use warpsmith_ir::{Builder, Class, Kernel, MessageData, Op, Value, verify};
use warpsmith_ir::{Callee, Function, Local};
use warpsmith_lower::import::{Guesses, Messages};
use warpsmith_lower::structurize::{Graph, Node, TooDeep, structurize};

/// How many scalars may be handled for each instruction that a kernel may have.
const WORK_PER_INSTRUCTION: usize = 16;

pub fn kernel(
    file: &crate::Module,
    interface: &Interface,
    constants: &Constants,
) -> Result<Kernel> {
    let name = &interface.entry.name;
    let constructed = constructors::run(Translator::new(file, constants, name))?;
    let mut translator = Translator::new(file, constants, name);
    translator.symbols.constructed = constructed;
    translator.enter_kernel(interface)?;
    translator.finish()
}

pub struct Translator<'m> {
    pub module: &'m Module,
    pub dialect: Dialect,
    pub survey: &'m Survey,
    pub constants: &'m Constants,
    pub kernel: Kernel,
    pub messages: Messages,
    pub b: Builder,
    pub fragments: Fragments,
    /// Counts the work-group's copies, once the function has one.
    pub group_copies: Option<Local>,
    /// Whether some arithmetic on floats does not allow fast maths.
    pub needs_exact_floats: bool,
    uses_floats: bool,
    /// It is translating the constructors, which may write constant memory.
    constructing: bool,
    graph: Graph,
    entry: Node,
    /// Where instructions go.
    node: Node,
    notes: values::Notes,
    parts: FxHashMap<TypeId, Rc<[values::Part]>>,
    facts: FxHashMap<GlobalId, Rc<facts::Facts>>,
    symbols: symbols::Symbols,
    spans: spans::Spans,
    /// The functions that are being inlined.
    callers: Vec<GlobalId>,
    /// Those that call themselves, and the ones among them that have yet to be translated.
    callees: FxHashMap<GlobalId, Callee>,
    untranslated: Vec<(GlobalId, Callee)>,
    /// How many instructions the finished functions have.
    finished: usize,
    /// What each compare-and-swap expects.
    guesses: Vec<Value>,
    private_bytes: u64,
    /// How deep we are in constants.
    depth: usize,
    work: usize,
}

impl<'m> Translator<'m> {
    fn new(file: &'m crate::Module, constants: &'m Constants, name: &str) -> Self {
        let crate::Module { model: ref module, dialect, ref survey, .. } = *file;
        let (b, graph, entry) = begin_function();
        Self {
            module,
            dialect,
            constants,
            kernel: Kernel {
                files: vec![module.file.clone()],
                lanes_may_part: dialect == Dialect::Nvvm,
                ..Kernel::new(name)
            },
            messages: Messages::default(),
            b,
            fragments: Fragments::default(),
            group_copies: None,
            needs_exact_floats: false,
            uses_floats: false,
            constructing: false,
            graph,
            entry,
            node: entry,
            notes: Default::default(),
            parts: FxHashMap::default(),
            facts: FxHashMap::default(),
            symbols: Default::default(),
            spans: Default::default(),
            callers: Vec::new(),
            callees: FxHashMap::default(),
            untranslated: Vec::new(),
            finished: 0,
            survey,
            guesses: Vec::new(),
            private_bytes: 0,
            depth: 0,
            work: 0,
        }
    }

    /// Counts work that may make no instruction, and refuses a kernel that has grown too large.
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.work = self.work.saturating_add(work);
        if (self.finished + self.b.insts.len()).max(self.work / WORK_PER_INSTRUCTION)
            > MAX_INSTRUCTIONS
        {
            let name = &self.kernel.name;
            return Err(over_limit(format!(
                "`{name}` has over {MAX_INSTRUCTIONS} operations once its calls are inlined"
            )));
        }
        Ok(())
    }

    /// Reports a fault, and goes on in a block that nothing leads to.
    pub fn fault(&mut self, class: Class, text: &str) {
        let message = self.messages.intern(&mut self.kernel, MessageData::text(text));
        let never = self.b.bool(false);
        self.b.emit(Op::Check(class, message), &[never], &[]);
        self.b.mark_cold();
        self.end_thread(Op::Unreachable);
    }

    pub fn end_thread(&mut self, terminator: Op) {
        self.b.emit(terminator, &[], &[]);
        self.enter_dead_code();
    }

    /// Gives the function in hand, and starts on another.
    fn finish_function(&mut self, results: &[Value]) -> Result<Function> {
        self.b.emit(Op::Return, results, &[]);
        let variable =
            |address| self.notes.of[address].pointee.as_ref().map(|_| self.original(address));
        Guesses::find(&self.b, &self.guesses, variable).make_atomic(&mut self.b);
        let (next, next_graph, next_entry) = begin_function();
        let mut b = std::mem::replace(&mut self.b, next);
        let graph = std::mem::replace(&mut self.graph, next_graph);
        b.switch_to(b.body);
        structurize(&mut b, graph, self.entry).map_err(|TooDeep(span)| {
            over_limit(format!("branches and loops nest over {MAX_DEPTH} deep"))
                .at(self.kernel.locate(span))
        })?;
        (self.entry, self.node) = (next_entry, next_entry);
        self.finished += b.insts.len();
        self.notes = Default::default();
        self.guesses.clear();
        self.symbols.addresses.clear();
        self.fragments.carry = None;
        self.group_copies = None;
        self.private_bytes = 0;
        let mut function = b.finish();
        unused::drop_unused_copies(&mut function);
        Ok(function)
    }

    fn finish(mut self) -> Result<Kernel> {
        self.kernel.body = self.finish_function(&[])?;
        while let Some((id, callee)) = self.untranslated.pop() {
            self.translate_callee(id, callee)?;
        }
        let fast_math = self.uses_floats && !self.needs_exact_floats;
        let has_strict_barriers = self.is_opencl();
        let kernel = Kernel { fast_math, has_strict_barriers, ..self.kernel };
        // Instructions check the shapes of their operands, and leave the rest to the verifier.
        verify(&kernel).map_err(|broken| warpsmith_ir::Diagnostic {
            notes: broken.notes,
            ..invalid(format!("in `{}`, an operation has operands of the wrong type", kernel.name))
                .help(broken.message)
        })?;
        Ok(kernel)
    }
}

/// A builder that is at the entry node of an empty flow graph.
fn begin_function() -> (Builder, Graph, Node) {
    let (mut b, mut graph) = (Builder::default(), Graph::default());
    let entry = graph.add(&mut b);
    b.switch_to(graph.region(entry));
    (b, graph, entry)
}

fn mistyped() -> warpsmith_ir::Diagnostic {
    invalid("the types of an instruction's operands do not fit")
}
