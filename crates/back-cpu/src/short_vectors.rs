//! Finds short vectors in scalar code, such as the `float4`s of one thread or ISPC's uniform ones.
//!
//! This is Larsen and Amarasinghe's method. A *pack* is some scalars that would share a register.
//! Packs grow from a store of neighbouring numbers, up through operands that have one opcode. The
//! scalars stay, and are dropped later unless something else needs them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Alu, Builder, Def, Function, Inst, InstData, LaneOp, Local, Op, Region, SideTable, Signature,
    Value, Values,
};
use warpsmith_opt::address::{advance, moved};
use warpsmith_opt::analysis::{Incoming, Target};
use warpsmith_opt::{edit, rewrite};

/// How many operations deep packs grow.
const DEPTH: u32 = 64;

type Pack = SmallVec<[Value; 4]>;

/// How a pack's vector is made.
#[derive(Clone, Copy)]
enum Source {
    Alu(Alu),
    /// They are all the results of one load.
    Load,
    /// They are results of one construct, or parameters of one loop.
    Carried,
    Splat,
    /// From the scalars, one at a time.
    Join,
}

/// Afterwards each access moves one value again. Says whether it packed any: then the result uses locals.
pub fn pack_short_vectors(function: &mut Function) -> bool {
    if !function.has(is_merged) {
        return false;
    }
    let (packs, births) = plan(function);
    let has_packs = !packs.is_empty();
    if has_packs {
        let mut packer = Packer::new(function, packs, &births);
        edit(function, |b| packer.region(b, b.body));
    }
    rewrite(function, |b, inst| is_merged(inst).then(|| split(b, inst)));
    has_packs
}

fn is_merged(inst: &InstData) -> bool {
    matches!(inst.op, Op::Load(_) | Op::Store(_)) && moved(inst).len() > 1
}

fn split(b: &mut Builder, access: &InstData) -> Values {
    let mut results = Values::new();
    for (&value, index) in moved(access).iter().zip(0..) {
        let ty = b.ty(value);
        let address = advance(b, access.args[0], index * i64::from(ty.bytes()));
        match access.op {
            Op::Load(_) => results.push(b.value(access.op, &[address, access.args[1]], ty)),
            _ => _ = b.emit(access.op, &[address, access.args[1], value], &[]),
        }
    }
    results
}

/// Where a value is defined. A constant has the default, which is before all else.
#[derive(Clone, Copy, Default)]
struct Birth {
    order: u32,
    region: Option<Region>,
}

fn note_births(
    function: &Function,
    region: Region,
    order: &mut u32,
    births: &mut SideTable<Value, Birth>,
) {
    let note = |values: &[Value], order: &mut u32, births: &mut SideTable<Value, Birth>| {
        *order += 1;
        values.iter().for_each(|&it| births[it] = Birth { order: *order, region: Some(region) });
    };
    note(&function[region].params, order, births);
    for &inst in &function[region].insts {
        for &inner in function[inst].op.regions() {
            note_births(function, inner, order, births);
        }
        note(&function[inst].results, order, births);
    }
}

/// The packs that are worth making, each after its operands unless a loop carries those.
fn plan(function: &Function) -> (Vec<(Pack, Source)>, SideTable<Value, Birth>) {
    let mut births = SideTable::beside(&function.values);
    note_births(function, function.body, &mut 0, &mut births);
    let mut planner = Planner {
        function,
        incoming: Incoming::of(function),
        uses: function.use_counts(),
        births,
        packs: Vec::new(),
        known: FxHashMap::default(),
        budget: 4 * function.insts.len(),
    };
    function.walk(function.body, &mut |_, inst| {
        if is_merged(inst) && inst.results.is_empty() {
            planner.try_store(moved(inst));
        }
    });
    (planner.packs, planner.births)
}

struct Planner<'a> {
    function: &'a Function,
    incoming: Incoming,
    uses: SideTable<Value, u32>,
    births: SideTable<Value, Birth>,
    packs: Vec<(Pack, Source)>,
    known: FxHashMap<Pack, Source>,
    /// How many more packs may be tried. It keeps the time linear when many stores fail alike.
    budget: usize,
}

impl Planner<'_> {
    fn try_store(&mut self, values: &[Value]) {
        let before = self.packs.len();
        let saved = values.len() as i32 - 1 + self.grow(Pack::from_slice(values), DEPTH);
        if saved <= 0 {
            for (pack, _) in self.packs.drain(before..) {
                self.known.remove(&pack);
            }
        }
    }

    /// Adds a pack and those that it needs, and gives about how many instructions they save.
    fn grow(&mut self, pack: Pack, depth: u32) -> i32 {
        if self.known.contains_key(&pack) {
            return 0;
        }
        self.budget = self.budget.saturating_sub(1);
        let source =
            if depth == 0 || self.budget == 0 { Source::Join } else { self.source_of(&pack) };
        self.known.insert(pack.clone(), source);
        let function = self.function;
        let count = pack.len() as i32;
        let replaced = if pack.iter().all(|&it| self.uses[it] == 1) { count - 1 } else { 0 };
        let (mut saved, operands) = match source {
            Source::Alu(_) => (replaced, operand_packs(function, &pack)),
            Source::Load => (count - 1, Vec::new()),
            Source::Carried => (0, incoming_packs(function, &self.incoming, &pack)),
            Source::Splat => (0, Vec::new()),
            Source::Join if pack.iter().all(|&it| function.bits(it).is_some()) => (0, Vec::new()),
            Source::Join if function.ty(pack[0]).is_float() => (-count, Vec::new()),
            // Integers are in other registers. This outweighs the store, which is their only user.
            Source::Join => (-2 * count, Vec::new()),
        };
        // A loop's parameter exists before what it is given.
        let is_carried = matches!(source, Source::Carried);
        if is_carried {
            self.packs.push((pack.clone(), source));
        }
        for operand in operands {
            saved += self.grow(operand, depth - 1);
        }
        if !is_carried {
            self.packs.push((pack, source));
        }
        saved
    }

    fn source_of(&self, pack: &[Value]) -> Source {
        let (function, first) = (self.function, pack[0]);
        if pack.iter().all(|&it| it == first) {
            return Source::Splat;
        }
        let has_one_def = pack.iter().all(|&it| function.def(it) == function.def(first));
        let is_alike = |&other: &Value| {
            function.source(other).map(|it| it.op) == function.source(first).map(|it| it.op)
                && self.births[other].region == self.births[first].region
        };
        match function.source(first) {
            Some(inst) if is_merged(inst) && *inst.results == *pack => Source::Load,
            _ if !function.ty(first).is_float() => Source::Join,
            None if has_one_def && function.def(first) != Def::Param(function.body) => {
                Source::Carried
            }
            Some(inst) if has_one_def && !inst.op.regions().is_empty() => Source::Carried,
            Some(&InstData { op: Op::Alu(alu), .. })
                if matches!(alu.signature(), Signature::Float(_)) && pack.iter().all(is_alike) =>
            {
                Source::Alu(alu)
            }
            _ => Source::Join,
        }
    }
}

fn operand_packs(function: &Function, pack: &[Value]) -> Vec<Pack> {
    let args = |value| &function.source(value).expect("the pack is of arithmetic").args;
    let operand = |index: usize| pack.iter().map(|&value| args(value)[index]).collect();
    (0..args(pack[0]).len()).map(operand).collect()
}

fn incoming_packs(function: &Function, incoming: &Incoming, pack: &[Value]) -> Vec<Pack> {
    let mut packs = vec![Pack::new(); incoming.values(function, pack[0]).count()];
    for &value in pack {
        packs.iter_mut().zip(incoming.values(function, value)).for_each(|(to, it)| to.push(it));
    }
    packs
}

#[derive(Default)]
struct Packer {
    /// Each pack, under the member that is defined last.
    due: FxHashMap<Value, Vec<(Pack, Source)>>,
    /// The packs of constants, which are made where they are used.
    constants: FxHashMap<Pack, Source>,
    carried: FxHashMap<Def, Vec<(Pack, Local)>>,
    vectors: FxHashMap<Pack, Value>,
}

impl Packer {
    fn new(
        function: &mut Function,
        packs: Vec<(Pack, Source)>,
        births: &SideTable<Value, Birth>,
    ) -> Self {
        let mut packer = Self::default();
        for (pack, source) in packs {
            if let Source::Carried = source {
                let local = function.locals.push(function.ty(pack[0]).with_lanes(pack.len() as u8));
                packer
                    .carried
                    .entry(function.def(pack[0]))
                    .or_default()
                    .push((pack.clone(), local));
            }
            let last = pack.iter().copied().max_by_key(|&it| births[it].order).unwrap_or(pack[0]);
            match births[last].region {
                Some(_) => packer
                    .due
                    .entry(first_sibling(function, last))
                    .or_default()
                    .push((pack, source)),
                None => _ = packer.constants.insert(pack, source),
            }
        }
        packer
    }

    fn region(&mut self, b: &mut Builder, region: Region) {
        let insts = std::mem::take(&mut b[region].insts);
        let outer = b.switch_to(region);
        self.make_due(b, b[region].params.first().copied());
        for inst in insts {
            let data = b[inst].clone();
            b.span = data.span;
            self.supply(b, inst, &data);
            match data.op {
                Op::Store(access) if self.is_packed(moved(&data)) => {
                    let vector = self.vector(b, moved(&data));
                    b.store(access, data.args[0], vector);
                }
                _ => b.append(inst),
            }
            data.op.regions().iter().for_each(|&inner| self.region(b, inner));
            self.make_due(b, data.results.first().copied());
        }
        b.switch_to(outer);
    }

    fn is_packed(&self, pack: &[Value]) -> bool {
        self.vectors.contains_key(pack) || self.constants.contains_key(pack)
    }

    /// Before a jump or a loop, sets the vectors that its target carries.
    fn supply(&mut self, b: &mut Builder, inst: Inst, data: &InstData) {
        let Some(target) = Target::supplied_by(inst, data.op) else { return };
        let receivers = Values::from_slice(target.values(b));
        let Some(&first) = receivers.first() else { return };
        for (pack, local) in self.carried.get(&b.def(first)).cloned().unwrap_or_default() {
            let position =
                |value| receivers.iter().position(|&it| it == value).expect("it is one of them");
            let given: Pack = pack.iter().map(|&value| data.args[position(value)]).collect();
            let vector = self.vector(b, &given);
            b.set(local, vector);
        }
    }

    fn make_due(&mut self, b: &mut Builder, defined: Option<Value>) {
        for (pack, source) in defined.and_then(|it| self.due.remove(&it)).unwrap_or_default() {
            let vector = self.make(b, &pack, source);
            self.vectors.insert(pack, vector);
        }
    }

    fn vector(&mut self, b: &mut Builder, pack: &[Value]) -> Value {
        match self.constants.get(pack) {
            Some(&source) => self.make(b, pack, source),
            None => self.vectors[pack],
        }
    }

    fn make(&mut self, b: &mut Builder, pack: &[Value], source: Source) -> Value {
        let ty = b.ty(pack[0]).with_lanes(pack.len() as u8);
        match source {
            Source::Alu(alu) => {
                let operands = operand_packs(b, pack);
                let args: Values = operands.iter().map(|it| self.vector(b, it)).collect();
                b.alu(alu, &args)
            }
            Source::Load => {
                let load = b.source(pack[0]).expect("the pack is of a load");
                let (access, address) = (load.op.access().expect("so it is"), load.args[0]);
                b.load(ty, access, address)
            }
            Source::Carried => {
                let found = self.carried[&b.def(pack[0])].iter().find(|it| *it.0 == *pack);
                b.get(found.expect("each has its local").1)
            }
            Source::Splat => b.value(Op::Lanes(LaneOp::Splat), &pack[..1], ty),
            Source::Join => b.value(Op::Lanes(LaneOp::Join), pack, ty),
        }
    }
}

/// The first of the results or the parameters that `value` is among.
fn first_sibling(function: &Function, value: Value) -> Value {
    match function.def(value) {
        Def::Result(inst) => function[inst].results[0],
        Def::Param(region) => function[region].params[0],
        _ => value,
    }
}
