//! Runs a module's constructors while its kernel is compiled.
//!
//! Metal works out in a constructor whatever depends on a function constant. Running that now lets
//! the kernel be translated for the values that it will see.

use super::Translator;
use crate::limits::MAX_INITIALISED_BYTES;
use crate::model::GlobalId;
use crate::{Result, invalid, over_limit, unsupported};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Entity, Function, InstData, Label, Local, Op, Region, SideTable, Space, Value};
use warpsmith_lower::maths::lower_maths;

const MAX_STEPS: usize = 10_000_000;

/// Gives the bytes of each variable that they wrote.
pub fn run(mut translator: Translator) -> Result<FxHashMap<GlobalId, Vec<u8>>> {
    let constructors = &translator.survey.constructors;
    if constructors.is_empty() {
        return Ok(FxHashMap::default());
    }
    translator.constructing = true;
    for &id in constructors {
        let function = translator
            .module
            .function(id)
            .ok_or_else(|| invalid("a constructor is not a function"))?;
        translator.call_function(id, Vec::new(), function.result)?;
    }
    let (variables, linked) = (translator.symbols.known.clone(), translator.symbols.linked.clone());
    let mut kernel = translator.finish()?;
    lower_maths(&mut kernel);

    let slots = kernel.body.slots.values().map(|slot| u64::from(slot.size + slot.align));
    let sizes = kernel.symbols.values().map(|symbol| u64::from(symbol.size.unwrap_or(0)));
    if sizes.sum::<u64>() > MAX_INITIALISED_BYTES {
        return Err(over_limit(format!(
            "constructors use over {} MiB",
            MAX_INITIALISED_BYTES >> 20
        )));
    }
    let symbols = kernel.symbols.iter().map(|(symbol, data)| {
        // We do not know addresses yet, so those that hold any cannot be used.
        let size =
            if linked[symbol] || data.space == Space::Shared { 0 } else { data.size.unwrap_or(0) };
        let mut bytes = data.init.clone();
        bytes.resize(size as usize, 0);
        bytes
    });
    let memory = [vec![0; slots.sum::<u64>() as usize]].into_iter().chain(symbols).collect();
    let mut machine = Machine {
        function: &kernel.body,
        values: SideTable::default(),
        locals: SideTable::default(),
        memory,
        steps: 0,
    };
    machine.region(kernel.body.body)?;
    let written = variables
        .into_iter()
        .filter(|&(_, symbol)| kernel.symbols[symbol].space == Space::Global && !linked[symbol]);
    Ok(written
        .map(|(id, symbol)| (id, std::mem::take(&mut machine.memory[symbol.index() + 1])))
        .collect())
}

type Bits = SmallVec<[u64; 4]>;

struct Machine<'a> {
    function: &'a Function,
    values: SideTable<Value, u64>,
    locals: SideTable<Local, u64>,
    /// Private memory, and then each symbol. The high half of an address chooses among them.
    memory: Vec<Vec<u8>>,
    steps: usize,
}

enum Jump {
    Break(Label, Bits),
    Continue(Label, Bits),
    End,
}

impl Machine<'_> {
    fn region(&mut self, region: Region) -> Result<Jump> {
        let function = self.function;
        for &inst in &function[region].insts {
            let data = &function[inst];
            let mut args: Bits = data
                .args
                .iter()
                .map(|&arg| function.bits(arg).unwrap_or(self.values[arg]))
                .collect();
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return Err(over_limit(format!(
                    "the module's constructors take over {MAX_STEPS} steps"
                )));
            }
            let results = match (data.op, data.op.regions()) {
                (Op::Break(label), _) => return Ok(Jump::Break(label, args)),
                (Op::Continue(label), _) => return Ok(Jump::Continue(label, args)),
                (Op::Return, _) => return Ok(Jump::End),
                (_, []) => self.compute(data, &args)?,
                (_, regions) => loop {
                    let region = regions[usize::from(regions.len() == 2 && args[0] == 0)];
                    self.define(&function[region].params, &args);
                    match self.region(region)? {
                        Jump::Break(label, results) if label == inst => break results,
                        Jump::Continue(label, params) if label == inst => args = params,
                        jump => return Ok(jump),
                    }
                },
            };
            self.define(&data.results, &results);
        }
        Ok(Jump::End)
    }

    fn define(&mut self, values: &[Value], bits: &[u64]) {
        values.iter().zip(bits).for_each(|(&value, &bits)| self.values[value] = bits);
    }

    fn compute(&mut self, data: &InstData, args: &[u64]) -> Result<Bits> {
        let function = self.function;
        Ok(match data.op {
            Op::Alu(alu) => {
                let args = [0, 1, 2].map(|at| args.get(at).copied().unwrap_or(0));
                smallvec![alu.evaluate(
                    function.ty(data.args[0]),
                    function.ty(data.results[0]),
                    args
                )]
            }
            Op::Get(local) => smallvec![self.locals[local]],
            Op::Set(local) => {
                self.locals[local] = args[0];
                Bits::new()
            }
            Op::SlotAddress(slot) => {
                self.steps += slot.index();
                let before = function
                    .slots
                    .values()
                    .take(slot.index())
                    .map(|slot| slot.size + slot.align)
                    .sum::<u32>();
                smallvec![before.next_multiple_of(function.slots[slot].align).into()]
            }
            Op::SymbolAddress(symbol) => smallvec![(symbol.index() as u64 + 1) << 32],
            Op::ToGeneric(_) | Op::FromGeneric(_) => args.into(),
            Op::Load(_) => {
                let size = function.ty(data.results[0]).bytes() as usize;
                let bytes = self.bytes(args[0], size * data.results.len())?;
                bytes
                    .chunks(size)
                    .map(|one| one.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
                    .collect()
            }
            Op::Store(_) => {
                let size = function.ty(data.args[2]).bytes() as usize;
                let bytes = self.bytes(args[0], size * args[2..].len())?;
                bytes
                    .chunks_mut(size)
                    .zip(&args[2..])
                    .for_each(|(one, bits)| one.copy_from_slice(&bits.to_le_bytes()[..size]));
                Bits::new()
            }
            _ => {
                return Err(unsupported(
                    "a constructor of the module does more than compute constants",
                ));
            }
        })
    }

    fn bytes(&mut self, address: u64, count: usize) -> Result<&mut [u8]> {
        let object = self.memory.get_mut((address >> 32) as usize);
        let bytes =
            object.and_then(|object| object.get_mut(address as u32 as usize..)?.get_mut(..count));
        bytes.ok_or_else(|| {
            unsupported("a constructor of the module uses memory that holds no plain constant")
        })
    }
}
