//! The sections of a module, and the types and constants that its entry points share.

use crate::features::extension_for;
use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op, StorageClass, Word};
use std::collections::BTreeSet;

pub type Id = Word;

/// The instructions of `GLSL.std.450` are imported under the first id.
pub const GLSL: Id = 1;
/// One of the universal limits of SPIR-V.
const MAX_ID_BOUND: Id = (1 << 22) - 1;
const VERSION_1_6: Word = 0x0001_0600;

#[derive(Default)]
pub struct Section(pub Vec<Word>);

impl Section {
    pub fn put(&mut self, op: Op, operands: &[Word]) {
        let length = u16::try_from(operands.len() + 1).expect("limits keep instructions short");
        self.0.push(Word::from(length) << 16 | op as Word);
        self.0.extend(operands);
    }
}

/// A literal string, which ends in a zero byte.
pub fn text(text: &str) -> Vec<Word> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() / 4 + 1) * 4, 0);
    bytes.as_chunks().0.iter().map(|&word| Word::from_le_bytes(word)).collect()
}

pub struct Module {
    last_id: Id,
    capabilities: BTreeSet<Capability>,
    pub extensions: BTreeSet<&'static str>,
    pub entry_points: Section,
    pub modes: Section,
    decorations: Section,
    globals: Section,
    pub functions: Section,
    known: FxHashMap<(Op, Vec<Word>), Id>,
}

impl Default for Module {
    fn default() -> Self {
        use Capability::*;
        Self {
            last_id: GLSL,
            capabilities: [Shader, Int64, VulkanMemoryModel, PhysicalStorageBufferAddresses].into(),
            extensions: BTreeSet::new(),
            entry_points: Section::default(),
            modes: Section::default(),
            decorations: Section::default(),
            globals: Section::default(),
            functions: Section::default(),
            known: FxHashMap::default(),
        }
    }
}

impl Module {
    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    /// Whether it has more ids than a driver need accept.
    pub fn is_too_large(&self) -> bool {
        self.last_id >= MAX_ID_BOUND
    }

    pub fn declare(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
        self.extensions.extend(extension_for(capability));
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[Word]) {
        self.decorations.put(Op::Decorate, &[&[id, decoration as Word], operands].concat());
    }

    /// A type of its own, which may be decorated.
    pub fn new_type(&mut self, op: Op, operands: &[Word]) -> Id {
        let id = self.id();
        self.globals.put(op, &[&[id], operands].concat());
        id
    }

    /// A constant or a variable of its own.
    pub fn new_value(&mut self, op: Op, ty: Id, operands: &[Word]) -> Id {
        let id = self.id();
        self.globals.put(op, &[&[ty, id], operands].concat());
        id
    }

    /// What `make` gave the first time that it was asked for with this key.
    pub fn once(&mut self, op: Op, key: &[Word], make: impl FnOnce(&mut Self) -> Id) -> Id {
        let key = (op, key.to_vec());
        self.known.get(&key).copied().unwrap_or_else(|| {
            let id = make(self);
            *self.known.entry(key).or_insert(id)
        })
    }

    pub fn ty(&mut self, op: Op, operands: &[Word]) -> Id {
        self.once(op, operands, |module| module.new_type(op, operands))
    }

    pub fn constant(&mut self, op: Op, ty: Id, operands: &[Word]) -> Id {
        self.once(op, &[&[ty], operands].concat(), |module| module.new_value(op, ty, operands))
    }

    pub fn word_type(&mut self) -> Id {
        self.ty(Op::TypeInt, &[32, 0])
    }

    pub fn word(&mut self, value: Word) -> Id {
        let ty = self.word_type();
        self.constant(Op::Constant, ty, &[value])
    }

    pub fn pointer(&mut self, class: StorageClass, to: Id) -> Id {
        self.ty(Op::TypePointer, &[class as Word, to])
    }

    pub fn variable(&mut self, class: StorageClass, ty: Id, initial: Option<Id>) -> Id {
        let pointer = self.pointer(class, ty);
        self.new_value(Op::Variable, pointer, &[&[class as Word], initial.as_slice()].concat())
    }

    /// A struct with a layout in memory. Each member has a type and an offset.
    pub fn block(&mut self, members: &[(Id, u32)], is_read_only: bool) -> Id {
        let types: Vec<_> = members.iter().map(|&(ty, _)| ty).collect();
        let block = self.new_type(Op::TypeStruct, &types);
        self.decorate(block, Decoration::Block, &[]);
        for (member, &(_, offset)) in (0..).zip(members) {
            let decorations = &mut self.decorations;
            decorations
                .put(Op::MemberDecorate, &[block, member, Decoration::Offset as Word, offset]);
            if is_read_only {
                decorations
                    .put(Op::MemberDecorate, &[block, member, Decoration::NonWritable as Word]);
            }
        }
        block
    }

    pub fn finish(self) -> Vec<Word> {
        let mut start = Section(vec![spirv::MAGIC_NUMBER, VERSION_1_6, 0, self.last_id + 1, 0]);
        self.capabilities.iter().for_each(|&it| start.put(Op::Capability, &[it as Word]));
        self.extensions.iter().for_each(|name| start.put(Op::Extension, &text(name)));
        start.put(Op::ExtInstImport, &[vec![GLSL], text("GLSL.std.450")].concat());
        let model = [AddressingModel::PhysicalStorageBuffer64 as Word, MemoryModel::Vulkan as Word];
        start.put(Op::MemoryModel, &model);
        let sections =
            [start, self.entry_points, self.modes, self.decorations, self.globals, self.functions];
        sections.map(|section| section.0).concat()
    }
}
