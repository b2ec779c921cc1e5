//! Variables of the module, each of which becomes a symbol when it is first used.

use super::Translator;
use super::variables::is_open_to_host;
use crate::limits::{MAX_DATA_BYTES, MAX_INITIALISED_BYTES};
use crate::model::{GlobalId, Operand, Shape, TypeId, Variable};
use crate::{Number, Result, invalid, over_limit, unsupported};
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use warpsmith_ir::{Alu, Op, SideTable, Space, Symbol, SymbolData, Type, Value, float};
use warpsmith_lower::import::{declared_name, string_in};

/// How far back to look for where a pointer comes from.
const MAX_STEPS: usize = 32;

#[derive(Default)]
pub struct Symbols {
    pub known: FxHashMap<GlobalId, Symbol>,
    /// In the function in hand, each variable's address in its own space.
    pub addresses: FxHashMap<GlobalId, Value>,
    /// What the constructors left in the variables that they wrote.
    pub constructed: FxHashMap<GlobalId, Vec<u8>>,
    /// Those that hold addresses.
    pub linked: SideTable<Symbol, bool>,
    /// Those that the host may write, whose first values therefore say nothing.
    pub open_to_host: SideTable<Symbol, bool>,
    /// First values that wait to be written, since a list can be longer than we may recurse.
    unwritten: Vec<(Symbol, Operand)>,
    is_writing: bool,
    scratch: FxHashMap<String, Symbol>,
    bytes: u64,
    initialised_bytes: u64,
}

/// The index of a Metal function constant, and its mangled type, from the name of its variable.
pub fn function_constant_index(name: &str) -> Option<(u32, &str)> {
    let (index, ty) = name.split_once(".MTL_FC_INIT_")?.1.split_once('_')?;
    Some((index.parse().ok()?, ty))
}

impl Translator<'_> {
    pub(super) fn variable_address(&mut self, id: GlobalId, variable: &Variable) -> Result<Value> {
        if let Some(&address) = self.symbols.addresses.get(&id) {
            return Ok(address);
        }
        let (name, pointer_space) = (&self.module.globals[id].name, self.space(variable.space)?);
        let known = self.symbols.known.get(&id).copied();
        let symbol = match known {
            Some(symbol) => symbol,
            None => {
                let data = self.symbol_for(name, variable, pointer_space)?;
                self.kernel.symbols.push(data)
            }
        };
        let space = self.kernel.symbols[symbol].space;
        self.symbols.open_to_host[symbol] = is_open_to_host(self.dialect, variable);
        let address = self.in_prologue(|t| {
            let address = t.b.value(Op::SymbolAddress(symbol), &[], space.address_type());
            Ok(smallvec![if pointer_space == Space::Generic {
                t.b.to_generic(space, address)
            } else {
                address
            }])
        })?[0];
        self.symbols.addresses.insert(id, address);
        if self.symbols.known.insert(id, symbol).is_some() {
            return Ok(address);
        }
        if let Some(bytes) = self.symbols.constructed.remove(&id) {
            self.write_bytes(symbol, 0, &bytes)?;
        } else if let Some((index, mangled)) = function_constant_index(name) {
            let bytes = self.function_constant(index, mangled, variable.ty)?;
            self.write_bytes(symbol, 0, &bytes)?;
        } else if let Some(init) = variable.init
            && space != Space::Shared
        {
            if init.ty != variable.ty {
                return Err(invalid(format!("the first value of `{name}` has the wrong type")));
            }
            self.symbols.unwritten.push((symbol, init));
        }
        if !std::mem::replace(&mut self.symbols.is_writing, true) {
            while let Some((symbol, init)) = self.symbols.unwritten.pop() {
                self.write_constant(symbol, 0, init)?;
            }
            self.symbols.is_writing = false;
        }
        Ok(address)
    }

    fn symbol_for(
        &mut self,
        name: &str,
        variable: &Variable,
        pointer_space: Space,
    ) -> Result<SymbolData> {
        let layout = self.module.types.sized(variable.ty)?;
        let align = if variable.align == 0 { layout.align } else { variable.align };
        // clang declares `threadIdx` and its like as empty structs that nothing defines.
        let is_empty = layout.size <= 1 && matches!(layout.shape, Shape::Struct { .. });
        let space = match pointer_space {
            Space::Private => {
                return Err(unsupported(format!("`{name}` is a variable in private memory")));
            }
            Space::Shared => Space::Shared,
            _ if variable.init.is_none()
                && !is_empty
                && function_constant_index(name).is_none() =>
            {
                return Err(unsupported(format!(
                    "`{name}` is external, and linking is not supported"
                )));
            }
            _ if variable.is_constant || variable.init.is_none() => Space::Constant,
            Space::Generic => Space::Global,
            space => space,
        };
        self.symbols.bytes =
            self.symbols.bytes.saturating_add(layout.size).saturating_add(align.into());
        if self.symbols.bytes > MAX_DATA_BYTES {
            return Err(over_limit(format!(
                "the kernel's variables are over {} MiB",
                MAX_DATA_BYTES >> 20
            )));
        }
        let is_dynamic = space == Space::Shared && variable.init.is_none() && layout.size == 0;
        // Kernels share the others by name. OpenCL calls a local variable `kernel.name`.
        let name = if space == Space::Shared {
            declared_name(name.split_once('.').map_or(name, |it| it.1))
        } else {
            name.into()
        };
        let size = (!is_dynamic).then_some(layout.size.max(1) as u32);
        Ok(SymbolData { name, space, size, align, init: Vec::new() })
    }

    pub(super) fn write_bytes(&mut self, symbol: Symbol, offset: u64, bytes: &[u8]) -> Result<()> {
        self.spend(bytes.len() / 64)?;
        let init = &mut self.kernel.symbols[symbol].init;
        let end = offset as usize + bytes.len();
        self.symbols.initialised_bytes += end.saturating_sub(init.len()) as u64;
        if self.symbols.initialised_bytes > MAX_INITIALISED_BYTES {
            return Err(over_limit(format!(
                "initialised data is over {} MiB",
                MAX_INITIALISED_BYTES >> 20
            )));
        }
        init.resize(init.len().max(end), 0);
        init[offset as usize..end].copy_from_slice(bytes);
        Ok(())
    }

    fn function_constant(&mut self, index: u32, mangled: &str, ty: TypeId) -> Result<Vec<u8>> {
        let Some(numbers) = self.constants.get(&index) else { return Ok(Vec::new()) };
        let (parts, is_bool) = (self.parts(ty)?, mangled == "b" || mangled.ends_with("_b"));
        let encoded =
            parts.iter().zip(numbers).map(|(part, number)| encode(number, part.ty, is_bool));
        let encoded = encoded.collect::<Option<Vec<_>>>().filter(|_| numbers.len() == parts.len());
        encoded.map(|each| each.concat()).ok_or_else(|| {
            let name = self.module.types.name(ty);
            let name = if is_bool { name.replace("i8", "bool") } else { name };
            invalid(format!(
                "the value of function constant {index} does not fit its type, `{name}`"
            ))
        })
    }

    /// Shared memory that a built-in needs.
    pub fn scratch(&mut self, name: &str, bytes: u32) -> Symbol {
        let (space, size, align) = (Space::Shared, Some(bytes), bytes.min(16));
        let data = || SymbolData { name: name.into(), space, size, align, init: Vec::new() };
        *self.symbols.scratch.entry(name.into()).or_insert_with(|| self.kernel.symbols.push(data()))
    }

    /// The symbol and the offset that an address is known to have.
    pub fn symbol_at(&self, mut address: Value) -> Option<(Symbol, u64)> {
        let mut offset = 0u64;
        for _ in 0..MAX_STEPS {
            let source = self.b.source(self.original(address))?;
            match source.op {
                Op::SymbolAddress(symbol) => return Some((symbol, offset)),
                Op::ToGeneric(_) | Op::FromGeneric(_) => {}
                Op::Alu(Alu::Add) => offset = offset.wrapping_add(self.b.bits(source.args[1])?),
                _ => return None,
            }
            address = source.args[0];
        }
        None
    }

    /// The text that a pointer is known to point at.
    pub fn string_at(&self, address: Value) -> Option<String> {
        let (symbol, offset) = self.symbol_at(address)?;
        let data = &self.kernel.symbols[symbol];
        (data.space == Space::Constant)
            .then(|| string_in(data, offset as usize).unwrap_or_default())
    }
}

fn encode(number: &Number, ty: Type, is_bool: bool) -> Option<Vec<u8>> {
    let count = 1i128 << ty.bits();
    let bits = match *number {
        Number::Bytes(ref bytes) => {
            return (bytes.len() == ty.bytes() as usize).then(|| bytes.clone());
        }
        Number::Integer(value) if ty.is_float() => float::encode(ty, value as f64),
        Number::Integer(value)
            if (if is_bool { 0..2 } else { -count / 2..count }).contains(&value) =>
        {
            value as u64
        }
        Number::Float(value) if ty.is_float() => float::encode(ty, value),
        _ => return None,
    };
    Some(bits.to_le_bytes()[..ty.bytes() as usize].into())
}
