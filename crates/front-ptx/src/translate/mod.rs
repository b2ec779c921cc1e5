//! Turns one entry, and all that it reaches, into a kernel.
//!
//! Each PTX basic block becomes a node for the structurizer. Within a block a register is just
//! its latest value; only those that are read in another block become locals.

mod arithmetic;
mod atomics;
mod barriers;
mod bulk;
mod calls;
mod clusters;
mod fences;
mod flow;
mod matrices;
mod mbarriers;
mod memory;
mod mma;
mod modifiers;
mod opcodes;
mod params;
mod printf;
mod quads;
mod reach;
mod registers;
mod special;
mod unit;
mod variables;
mod warp;
mod wgmma;
mod wmma;

pub use variables::{host_variables, variable};

use crate::syntax::{self, FunctionId, Instruction, LabelId, Operand, Statement, Tree, VariableId};
use crate::validity::{Outline, Signature};
use crate::{Result, invalid, over_limit, unsupported};
use modifiers::Modifiers;
use params::Home;
use registers::Registers;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use unit::Unit;
use warpsmith_ir::limits::{MAX_DEPTH, MAX_INSTRUCTIONS};
use warpsmith_ir::{Builder, Diagnostic, Function, Kernel, SideTable, Value};
use warpsmith_lower::import::{Guesses, declared_name};
use warpsmith_lower::structurize::{Graph, Node, TooDeep, structurize};

pub fn kernel(tree: &Tree, entry: FunctionId) -> Result<Kernel> {
    let mut unit = Unit::new(tree, entry)?;
    unit.kernel.body = Translator::function(&mut unit, entry)?;
    for id in unit.functions.clone() {
        let callee = Translator::function(&mut unit, id)?;
        unit.kernel.add_callee(&declared_name(&tree.functions[id].name), callee);
    }
    Ok(unit.kernel)
}

/// The state of translating one function.
struct Translator<'u, 'a> {
    unit: &'u mut Unit<'a>,
    tree: &'a Tree,
    function: &'a syntax::Function,
    b: Builder,
    graph: Graph,
    /// The block that instructions go to.
    node: Node,
    labels: SideTable<LabelId, Option<Node>>,
    registers: Registers,
    homes: FxHashMap<VariableId, Home>,
    private_bytes: u32,
    /// Floats that cannot be subnormal, so that `.ftz` need not flush them again.
    flushed: FxHashSet<Value>,
    /// The values that emulated compare-and-swaps expect.
    guesses: Vec<Value>,
    /// The block holds an atomic write.
    signalled: bool,
    signatures: FxHashMap<Outline<'a>, Signature<'a>>,

    // The instruction in hand.
    opcode: &'a str,
    modifiers: Modifiers<'a>,
    operands: &'a [Operand],
    /// Its predicate, unless a branch has dealt with that.
    guard: Option<Value>,
}

impl<'u, 'a> Translator<'u, 'a> {
    fn function(unit: &'u mut Unit<'a>, id: FunctionId) -> Result<Function> {
        let tree = unit.tree;
        let function = &tree.functions[id];
        if let Some((directive, at)) = &function.refused {
            return Err(unsupported(format!("`{directive}` is not supported")).at(tree.locate(*at)));
        }
        let (mut b, mut graph) = (Builder::default(), Graph::default());
        b.span = unit.span(None, function.at);
        let entry = graph.add(&mut b);
        b.switch_to(graph.region(entry));
        let mut translator = Self {
            unit,
            tree,
            function,
            b,
            graph,
            node: entry,
            labels: SideTable::default(),
            registers: Registers::new(function),
            homes: FxHashMap::default(),
            private_bytes: 0,
            flushed: FxHashSet::default(),
            guesses: Vec::new(),
            signalled: false,
            signatures: FxHashMap::default(),
            opcode: "",
            modifiers: Modifiers::default(),
            operands: &[],
            guard: None,
        };
        let at_head = |error: Diagnostic| error.at(tree.locate(function.at));
        translator.receive_params().map_err(at_head)?;
        translator.check_clusters();
        function.statements.iter().try_for_each(|statement| translator.statement(statement))?;
        translator.leave().map_err(at_head)?;
        translator.finish(entry)
    }

    fn statement(&mut self, statement: &'a Statement) -> Result<()> {
        let (done, at, source) = match *statement {
            Statement::Label(label) => {
                self.place_label(label);
                return Ok(());
            }
            Statement::Declare(id) => (self.declare(id), self.tree.variables[id].at, None),
            Statement::Instruction(ref inst) => (self.instruction(inst), inst.at, inst.source),
        };
        done.and_then(|()| self.spend(1)).map_err(|error| {
            let span = self.unit.span(source, Default::default());
            let source = self.unit.kernel.locate(span);
            error.at(self.tree.locate(at)).note(source, "compiled from this")
        })
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Result<()> {
        self.b.span = self.unit.span(instruction.source, instruction.at);
        self.opcode = &instruction.opcode;
        self.modifiers = Modifiers::of(&instruction.opcode);
        self.operands = &instruction.operands;
        let outline = Outline::of(instruction);
        if let Entry::Vacant(entry) = self.signatures.entry(outline) {
            entry.insert(Signature::of(self.tree, outline)?);
        }
        self.guarded(instruction.mnemonic(), instruction.guard.as_deref())?;
        if let Some(modifier) = self.modifiers.leftover() {
            return Err(self.refuse_modifier(modifier));
        }
        // This comes last, since translating says more exactly what is wrong with an operand.
        self.signatures[&outline].check(self.function, instruction)
    }

    /// Counts work that makes no instruction yet, and refuses a kernel that has grown too large.
    fn spend(&mut self, work: usize) -> Result<()> {
        self.unit.work += work;
        if self.unit.work.max(self.unit.instructions + self.b.insts.len()) > MAX_INSTRUCTIONS {
            let name = &self.unit.kernel.name;
            return Err(over_limit(format!("`{name}` has over {MAX_INSTRUCTIONS} operations")));
        }
        Ok(())
    }

    fn finish(mut self, entry: Node) -> Result<Function> {
        self.registers.store_shared_values(&mut self.b, &self.graph);
        Guesses::find(&self.b, &self.guesses, |_| None).make_atomic(&mut self.b);
        let body = self.b.body;
        self.b.switch_to(body);
        structurize(&mut self.b, self.graph, entry).map_err(|TooDeep(span)| {
            over_limit(format!("branches and loops nest over {MAX_DEPTH} deep"))
                .at(self.unit.kernel.locate(span))
        })?;
        self.unit.instructions += self.b.insts.len();
        Ok(self.b.finish())
    }

    /// The error for an instruction whose form the ISA does not have, or we do not know.
    fn malformed(&self, why: &str) -> Diagnostic {
        match self.modifiers.exotic() {
            Some(modifier) => self.refuse_modifier(modifier),
            None => invalid(format!("`{}` {why}", self.opcode)),
        }
    }

    fn refuse_modifier(&self, modifier: &str) -> Diagnostic {
        unsupported(format!("`.{modifier}` is not supported in `{}`", self.opcode))
    }
}
