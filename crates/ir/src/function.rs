//! Functions: flat tables of values, instructions and regions.

use crate::{Alu, Op, SideTable, Span, Table, Type, entity};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};

entity!(pub struct Value = "v");
entity!(pub struct Inst = "@");
entity!(pub struct Region = "r");
entity! {
    /// A variable with no address. `promote_locals` turns these into SSA values.
    pub struct Local = "local"
}
entity! {
    /// A piece of one thread's private memory, which lasts as long as its function runs.
    pub struct Slot = "slot"
}

/// The `Block`, `If` or `Loop` that a jump names.
pub type Label = Inst;
pub type Values = SmallVec<[Value; 4]>;

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    /// These bits in every lane. Constants are visible everywhere, and each exists once.
    Const(u64),
    /// Whatever is cheapest, and perhaps not the same at each use.
    Undef,
    Result(Inst),
    /// A parameter of a function's or a loop's body.
    Param(Region),
}

#[derive(Debug, Hash)]
pub struct InstData {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    pub span: Span,
}

// `SmallVec` clones an element at a time, and each pass clones every instruction.
impl Clone for InstData {
    #[inline]
    fn clone(&self) -> Self {
        let (args, results) = (Values::from_slice(&self.args), Values::from_slice(&self.results));
        Self { args, results, ..*self }
    }
}

/// Instructions that run in order. The last one, and no other, is a terminator.
#[derive(Clone, Debug, Default, Hash)]
pub struct RegionData {
    pub params: Values,
    pub insts: Vec<Inst>,
    /// It seldom runs, so it is kept out of the way and nothing is hoisted from it.
    pub cold: bool,
    /// How many copies of a loop's body its author wants in one turn.
    pub unroll: Option<u16>,
}

#[derive(Clone, Debug, Hash)]
pub struct SlotData {
    pub name: String,
    pub size: u32,
    pub align: u32,
}

/// Passes leave dead entries in the tables; only what `body` reaches counts.
#[derive(Clone, Debug)]
pub struct Function {
    /// What the source calls a callee. A kernel's body has none.
    pub name: Option<String>,
    pub body: Region,
    pub results: Vec<Type>,
    pub values: Table<Value, (Type, Def)>,
    pub insts: Table<Inst, InstData>,
    pub regions: Table<Region, RegionData>,
    pub locals: Table<Local, Type>,
    pub slots: Table<Slot, SlotData>,
    interned: FxHashMap<(Type, Def), Value>,
}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // What is interned follows from the values.
        let Self { name, body, results, values, insts, regions, locals, slots, interned: _ } = self;
        (name, body, results, values, insts, regions, locals, slots).hash(state);
    }
}

impl Default for Function {
    fn default() -> Self {
        let mut regions = Table::default();
        Self {
            name: None,
            body: regions.push(RegionData::default()),
            results: Vec::new(),
            values: Table::default(),
            insts: Table::default(),
            regions,
            locals: Table::default(),
            slots: Table::default(),
            interned: FxHashMap::default(),
        }
    }
}

impl Function {
    pub fn is_callee(&self) -> bool {
        self.name.is_some()
    }

    pub fn params(&self) -> &[Value] {
        &self[self.body].params
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].0
    }

    pub fn types(&self, values: &[Value]) -> SmallVec<[Type; 8]> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    #[inline]
    pub fn def(&self, value: Value) -> Def {
        self.values[value].1
    }

    /// The bits of a constant.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.def(value) {
            Def::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The instruction that gives `value`.
    #[inline]
    pub fn source(&self, value: Value) -> Option<&InstData> {
        match self.def(value) {
            Def::Result(inst) => Some(&self[inst]),
            _ => None,
        }
    }

    /// The opcode and operands that give `value`, if it is arithmetic.
    #[inline]
    pub fn as_alu(&self, value: Value) -> Option<(Alu, &[Value])> {
        match self.source(value)? {
            InstData { op: Op::Alu(alu), args, .. } => Some((*alu, args)),
            _ => None,
        }
    }

    /// The operands of `value`, if `alu` gives it.
    #[inline]
    pub fn operands_of<const N: usize>(&self, alu: Alu, value: Value) -> Option<[Value; N]> {
        let (found, args) = self.as_alu(value)?;
        if found == alu { args.try_into().ok() } else { None }
    }

    /// `x` and `c`, if `value` is `alu(x, c)` for a constant `c`.
    #[inline]
    pub fn with_constant(&self, alu: Alu, value: Value) -> Option<(Value, u64)> {
        let [left, right] = self.operands_of(alu, value)?;
        Some((left, self.bits(right)?))
    }

    /// The constant with these bits, cut to the type's width.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(ty, Def::Const(bits & ty.mask()))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern(ty, Def::Undef)
    }

    fn intern(&mut self, ty: Type, def: Def) -> Value {
        *self.interned.entry((ty, def)).or_insert_with(|| self.values.push((ty, def)))
    }

    pub fn new_region(&mut self) -> Region {
        self.regions.push(RegionData::default())
    }

    pub fn add_param(&mut self, region: Region, ty: Type) -> Value {
        let value = self.values.push((ty, Def::Param(region)));
        self[region].params.push(value);
        value
    }

    pub fn add_result(&mut self, inst: Inst, ty: Type) -> Value {
        let value = self.values.push((ty, Def::Result(inst)));
        self[inst].results.push(value);
        value
    }

    /// Makes an instruction that is in no region yet.
    pub fn new_inst(&mut self, op: Op, args: &[Value], results: &[Type], span: Span) -> Inst {
        let inst = self.insts.next_key();
        let results = results.iter().map(|&ty| self.values.push((ty, Def::Result(inst)))).collect();
        self.insts.push(InstData { op, args: Values::from_slice(args), results, span })
    }

    pub fn terminator(&self, region: Region) -> &InstData {
        &self[*self[region].insts.last().expect("a finished region ends in a terminator")]
    }

    /// Visits every instruction under `region` in program order, each construct before its contents.
    pub fn walk<'a>(&'a self, region: Region, visit: &mut impl FnMut(Inst, &'a InstData)) {
        for &inst in &self[region].insts {
            let data = &self[inst];
            visit(inst, data);
            for &inner in data.op.regions() {
                self.walk(inner, visit);
            }
        }
    }

    /// Whether any instruction under `region` passes the test.
    pub fn any(&self, region: Region, test: &mut impl FnMut(&InstData) -> bool) -> bool {
        self[region].insts.iter().any(|&inst| {
            test(&self[inst]) || self[inst].op.regions().iter().any(|&inner| self.any(inner, test))
        })
    }

    /// Whether any of its instructions passes the test.
    pub fn has(&self, mut test: impl FnMut(&InstData) -> bool) -> bool {
        self.any(self.body, &mut test)
    }

    /// How often each value is an operand.
    pub fn use_counts(&self) -> SideTable<Value, u32> {
        let mut counts = SideTable::beside(&self.values);
        self.walk(self.body, &mut |_, inst| inst.args.iter().for_each(|&arg| counts[arg] += 1));
        counts
    }

    /// How many instructions there are under `region`.
    pub fn size(&self, region: Region) -> usize {
        let mut count = 0;
        self.walk(region, &mut |_, _| count += 1);
        count
    }
}

macro_rules! index_by {
    ($key:ty, $table:ident, $data:ty) => {
        impl Index<$key> for Function {
            type Output = $data;

            #[inline]
            fn index(&self, key: $key) -> &$data {
                &self.$table[key]
            }
        }

        impl IndexMut<$key> for Function {
            #[inline]
            fn index_mut(&mut self, key: $key) -> &mut $data {
                &mut self.$table[key]
            }
        }
    };
}

index_by!(Inst, insts, InstData);
index_by!(Region, regions, RegionData);
