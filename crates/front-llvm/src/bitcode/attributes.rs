//! The few attributes of functions and parameters that bear on a kernel.

use super::stream::{Block, Fields, text};
use super::{Reader, block};
use crate::model::{Function, GRID_CONSTANT, checked_align};
use crate::{Result, invalid, unsupported};
use rustc_hash::FxHashMap;

const ALIGN: u64 = 1;
const BY_VALUE: u64 = 3;
const NO_ALIAS: u64 = 9;
const BY_REFERENCE: u64 = 69;

#[derive(Default)]
pub struct Attributes {
    groups: FxHashMap<u64, Group>,
    /// The numbers of the groups in each list.
    lists: Vec<Vec<u64>>,
}

#[derive(Clone, Default)]
struct Group {
    /// 0 is the result, and the parameters follow.
    place: u64,
    align: u32,
    by_value: Option<u64>,
    is_restricted: bool,
    is_grid_constant: bool,
    pairs: Vec<(String, String)>,
}

impl Attributes {
    pub fn read(module: &Block) -> Result<Self> {
        let mut groups = FxHashMap::default();
        for record in module.records_of(block::ATTRIBUTE_GROUPS) {
            let fields = &mut record.fields();
            groups.insert(fields.next()?, Group::read(fields)?);
        }
        let lists = module.records_of(block::ATTRIBUTE_LISTS).map(|list| list.operands.clone());
        Ok(Self { groups, lists: lists.collect() })
    }

    /// The `align` of a call's first two arguments, or 0. Groups come in the order of their places.
    pub fn alignments(&self, list: u64) -> [u32; 2] {
        let list = self.lists.get((list as usize).wrapping_sub(1)).into_iter().flatten();
        let groups = list.take(4).filter_map(|number| self.groups.get(number));
        [1, 2].map(|place| {
            groups.clone().find(|group| group.place == place).map_or(0, |group| group.align)
        })
    }
}

impl Group {
    fn read(fields: &mut Fields) -> Result<Self> {
        let mut group = Self { place: fields.next()?, ..Self::default() };
        while let Some(form) = fields.optional() {
            match form {
                0 | 5 => match fields.next()? {
                    BY_VALUE => {
                        return Err(unsupported("`byval` with no type is older than LLVM 9"));
                    }
                    kind => group.is_restricted |= kind == NO_ALIAS,
                },
                1 | 6 => match (fields.next()?, fields.next()?) {
                    (ALIGN, align) => group.align = checked_align(align)?,
                    (BY_VALUE | BY_REFERENCE, ty) => group.by_value = Some(ty),
                    _ => {}
                },
                3 => group.is_grid_constant |= terminated(fields)? == GRID_CONSTANT,
                4 => group.pairs.push((terminated(fields)?, terminated(fields)?)),
                7 => {
                    let bits = fields.take(2)?[1];
                    skip_range(fields, bits)?;
                }
                8 => {
                    let (count, bits) = (fields.take(2)?[1], fields.next()?);
                    (0..count).try_for_each(|_| skip_range(fields, bits))?;
                }
                _ => return Err(invalid("an attribute has an unknown form")),
            }
        }
        Ok(group)
    }
}

fn terminated(fields: &mut Fields) -> Result<String> {
    let length = fields.0.iter().take_while(|&&letter| letter != 0).count();
    Ok(text(&fields.take(length as u64 + 1)?[..length]))
}

/// Skips a range of integers of this width.
pub fn skip_range(fields: &mut Fields, bits: u64) -> Result<()> {
    let words = if bits > 64 {
        fields.next().map(|counts| (counts >> 32) + (counts & 0xffff_ffff))?
    } else {
        2
    };
    fields.take(words).map(drop)
}

impl Reader {
    /// Lists count from 1.
    pub(super) fn apply_attributes(&mut self, list: u64, function: &mut Function) -> Result<()> {
        let list = self.attributes.lists.get((list as usize).wrapping_sub(1)).cloned();
        for number in list.unwrap_or_default() {
            let group = self.attributes.groups.get(&number).cloned().unwrap_or_default();
            self.spend(
                1 + group
                    .pairs
                    .iter()
                    .map(|(key, value)| 2 + key.len() + value.len())
                    .sum::<usize>(),
            )?;
            match function.params.get_mut((group.place as usize).wrapping_sub(1)) {
                Some(param) => {
                    (param.align, param.is_restricted) = (group.align, group.is_restricted);
                    param.is_grid_constant = group.is_grid_constant;
                    param.by_value = group.by_value.map(|ty| self.ty(ty)).transpose()?;
                }
                None => function.attributes.extend(group.pairs),
            }
        }
        Ok(())
    }
}
