//! What a launch supplies: arguments, built-in variables and specialization constants.

use super::Emitter;
use super::module::Id;
use crate::lower::Workgroup;
use crate::{DYNAMIC_SHARED_BYTES_ID, Dispatch, FAULT_ADDRESS_ID};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op as S, StorageClass, Word};
use std::collections::BTreeMap;
use warpsmith_ir::Hidden;
use warpsmith_ir::{Access, Axis, Class, Diagnostic, ParamKind, Space, Special, Type};

/// As much as one command can copy into a buffer.
const MAX_ARGUMENT_BYTES: u32 = 65_536;

impl Emitter<'_> {
    pub(super) fn load_arguments(&mut self) -> Result<Dispatch, Diagnostic> {
        let (kernel, function, layout) = (self.kernel, self.function, self.kernel.param_layout());
        let mut params: Vec<_> =
            function.params().iter().copied().zip(layout.offsets.clone()).collect();

        // It is a specialization constant, and no part of the argument block.
        if let Some(word) = kernel.hidden(Hidden::Fault) {
            params.retain(|&(value, _)| value != word);
            self.ids[word] = self.specialization(FAULT_ADDRESS_ID, Type::I64, 0);
        }
        let end = params.last().map_or(0, |last| last.1 + kernel.param_extent(params.len() - 1).0);
        let argument_bytes = end.next_multiple_of(4);
        if argument_bytes > MAX_ARGUMENT_BYTES {
            let why = format!(
                "has {argument_bytes} bytes of arguments; the most is {MAX_ARGUMENT_BYTES}"
            );
            return Err(kernel.refusal(Class::Limit, why).help("pass the large ones in buffers"));
        }
        let is_struct = |index: usize| matches!(kernel.params[index].kind, ParamKind::Bytes { .. });
        let pushes_arguments =
            argument_bytes <= self.options.max_push_bytes && !(0..params.len()).any(is_struct);

        // Narrow arguments are cut from words, since few devices can push anything narrower.
        let uses = function.use_counts();
        let carrier = |value| if function.ty(value).bytes() == 8 { Type::I64 } else { Type::I32 };
        let used = || params.iter().enumerate().filter(|(_, (value, _))| uses[*value] > 0);
        let members: BTreeMap<_, _> = match pushes_arguments {
            true => used().map(|(_, &(value, offset))| (offset & !3, carrier(value))).collect(),
            false => [(0, Type::I64)].into(),
        };
        let pushed = self.load_push_constants(&members);
        for (index, &(value, offset)) in used() {
            let word = if pushes_arguments {
                pushed[&(offset & !3)]
            } else {
                let start = if is_struct(index) { offset } else { offset & !3 };
                let start = self.constant(Type::I64, start.into());
                let address = self.compute(S::IAdd, Type::I64, &[pushed[&0], start]);
                if is_struct(index) {
                    self.ids[value] = address;
                    continue;
                }
                let (ty, access) = (carrier(value), Access::new(Space::Constant, 8));
                let place = self.global_place(access, address, ty, 1);
                self.read(&place)
            };
            self.ids[value] = self.cut_argument(word, offset % 4, function.ty(value));
        }
        Ok(Dispatch {
            name: kernel.name.clone(),
            argument_bytes,
            pushes_arguments,
            grid_offset: kernel.hidden_offset(Hidden::FirstBlock),
            tables: kernel
                .hidden_offset(Hidden::Tables)
                .map(|offset| (offset, self.memory.tables.clone())),
            shared_bytes: self.memory.shared_bytes,
            subgroup_threads: match self.workgroup {
                Workgroup::Threads => None,
                Workgroup::Subgroups { granule, .. } => Some(granule),
            },
        })
    }

    /// Takes types by offset, and gives values by offset.
    fn load_push_constants(&mut self, members: &BTreeMap<u32, Type>) -> BTreeMap<u32, Id> {
        if members.is_empty() {
            return BTreeMap::new();
        }
        let typed: Vec<_> = members.iter().map(|(&offset, &ty)| (self.ty(ty), offset)).collect();
        let block = self.module.block(&typed, false);
        let variable = self.global_variable(StorageClass::PushConstant, block, None);
        let loads = (0..).zip(typed).map(|(member, (ty, offset))| {
            let (pointer, member) =
                (self.module.pointer(StorageClass::PushConstant, ty), self.module.word(member));
            let pointer = self.put(S::AccessChain, pointer, &[variable, member]);
            (offset, self.put(S::Load, ty, &[pointer]))
        });
        loads.collect()
    }

    fn cut_argument(&mut self, word: Id, first_byte: u32, ty: Type) -> Id {
        if ty.bytes() >= 4 {
            return self.reinterpret(word, ty.as_int(), ty);
        }
        let [first, count, zero] =
            [8 * first_byte, 8 * ty.bytes(), 0].map(|it| self.module.word(it));
        let bits = self.compute(S::BitFieldUExtract, Type::I32, &[word, first, count]);
        match ty {
            Type::BOOL => self.compute(S::INotEqual, ty, &[bits, zero]),
            _ => self.compute(S::UConvert, ty, &[bits]),
        }
    }

    fn specialization(&mut self, number: Word, ty: Type, default: Word) -> Id {
        let (id, words) = (self.ty(ty), &[default, 0][..ty.bytes() as usize / 4]);
        self.module.once(S::SpecConstant, &[number], |module| {
            let constant = module.new_value(S::SpecConstant, id, words);
            module.decorate(constant, Decoration::SpecId, &[number]);
            constant
        })
    }

    /// Arithmetic that the driver does when it makes the pipeline.
    pub(super) fn specialised(&mut self, op: S, left: Id, right: Id) -> Id {
        let ty = self.module.word_type();
        self.module.constant(S::SpecConstantOp, ty, &[op as Word, left, right])
    }

    /// `(count + more).div_ceil(unit)`, done when the pipeline is made.
    pub(super) fn specialised_units(&mut self, count: Id, more: u32, unit: u32) -> Id {
        let (more, unit) = (self.module.word(more + unit - 1), self.module.word(unit));
        let sum = self.specialised(S::IAdd, count, more);
        self.specialised(S::UDiv, sum, unit)
    }

    pub(super) fn built_in(&mut self, built_in: BuiltIn, axis: Option<Axis>) -> Id {
        let ty = self.vector_type(Type::I32, if axis.is_some() { 3 } else { 1 });
        let variable = self.built_ins.get(&built_in).copied().unwrap_or_else(|| {
            let variable = self.global_variable(StorageClass::Input, ty, None);
            self.module.decorate(variable, Decoration::BuiltIn, &[built_in as Word]);
            *self.built_ins.entry(built_in).or_insert(variable)
        });
        let value = self.put(S::Load, ty, &[variable]);
        axis.map_or(value, |axis| {
            self.compute(S::CompositeExtract, Type::I32, &[value, axis as Word])
        })
    }

    pub(super) fn special(&mut self, special: Special) -> Id {
        match (special, self.workgroup) {
            (Special::ThreadIdx(_), Workgroup::Subgroups { width, .. }) => {
                let (subgroup, width) =
                    (self.built_in(BuiltIn::SubgroupId, None), self.module.word(width));
                let first = self.compute(S::IMul, Type::I32, &[subgroup, width]);
                let lane = self.built_in(BuiltIn::SubgroupLocalInvocationId, None);
                self.compute(S::IAdd, Type::I32, &[first, lane])
            }
            (Special::ThreadIdx(axis), _) => self.built_in(BuiltIn::LocalInvocationId, Some(axis)),
            (Special::BlockIdx(axis), _) => self.built_in(BuiltIn::WorkgroupId, Some(axis)),
            (Special::GridDim(axis), _) => self.built_in(BuiltIn::NumWorkgroups, Some(axis)),
            (Special::LaneId, _) => self.subgroup_lane_bits(self.kernel.warp_width - 1),
            (Special::BlockDim(axis), _) => self.specialization(axis as Word, Type::I32, 1),
            (Special::DynamicSharedBytes, _) => {
                self.specialization(DYNAMIC_SHARED_BYTES_ID, Type::I32, 0)
            }
            (Special::ClusterDim(_) | Special::HasClusters | Special::GridWorkspace { .. }, _) => {
                unreachable!("{special:?} has been folded or refused")
            }
        }
    }

    pub(super) fn declare_workgroup_size(&mut self, entry: Id) {
        if let Workgroup::Subgroups { .. } = self.workgroup {
            self.require(Capability::GroupNonUniform);
        }
        if let Some([x, y, z]) = self.kernel.block {
            let mode = ExecutionMode::LocalSize as Word;
            return self.module.modes.put(S::ExecutionMode, &[entry, mode, x, y, z]);
        }
        let [mut x, mut y, mut z] = Axis::ALL.map(|axis| self.special(Special::BlockDim(axis)));
        if let Workgroup::Subgroups { copies, granule, .. } = self.workgroup {
            let plane = self.specialised(S::IMul, x, y);
            let threads = self.specialised(S::IMul, plane, z);
            let (granules, each) =
                (self.specialised_units(threads, 0, granule), self.module.word(granule / copies));
            (x, y, z) = (
                self.specialised(S::IMul, granules, each),
                self.module.word(1),
                self.module.word(1),
            );
        }
        let mode = ExecutionMode::LocalSizeId as Word;
        self.module.modes.put(S::ExecutionModeId, &[entry, mode, x, y, z]);
    }
}
