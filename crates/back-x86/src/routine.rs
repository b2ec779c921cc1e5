//! One warp as a C function, and the linking of such functions in memory.

use crate::machine::Pool;
use crate::{Level, encode, select};
use rustc_hash::FxHashMap;
use warpsmith_back_cpu::{Needs, Remark, prepare_gang, remarks_on_gang};
use warpsmith_ir::{Class, Diagnostic, Kernel, Space};

const MAX_FRAME_BYTES: u64 = 1 << 29;
/// The opcodes that load a word, and its address.
const MOV: u8 = 0x8b;
const LEA: u8 = 0x8d;

/// Position-independent code with its entry at 0, to be placed at a multiple of 64 bytes.
pub struct Routine {
    pub name: String,
    pub code: Vec<u8>,
    /// The fields of the instructions `mov register, [rip + field]` that load a symbol's address.
    pub links: Vec<(usize, String)>,
}

impl Routine {
    /// Takes optimised IR whose control flow is uniform, as are its parameters and its result.
    ///
    /// Its accesses are all in the global space, and a shared symbol's address is made generic at
    /// once. The other symbols are left for the linker to find by name.
    pub fn compile(mut kernel: Kernel, level: Level) -> Result<Self, Diagnostic> {
        let shared = kernel.symbols.values().filter(|symbol| symbol.space == Space::Shared);
        let bytes: u64 =
            shared.map(|it| u64::from(it.size.unwrap_or(0)) + u64::from(it.align)).sum();
        if bytes > MAX_FRAME_BYTES {
            let message =
                format!("the variables of `{}` take over {MAX_FRAME_BYTES} bytes", kernel.name);
            return Err(Diagnostic::error(Class::Limit, message));
        }
        let linked = kernel.symbols.len();
        let level = level.for_gang(kernel.warp_width);
        prepare_gang(&mut kernel, level.unit());
        let program = encode(select::select_routine(&kernel, level, linked), Needs::default())?;
        let links = program
            .links
            .iter()
            .map(|&(field, symbol)| (field, kernel.symbols[symbol].name.clone()));
        Ok(Self { name: kernel.name.clone(), links: links.collect(), code: program.code })
    }

    /// What is slow in the code that [`compile`](Self::compile) would make.
    pub fn remarks(kernel: Kernel, level: Level) -> Vec<Remark> {
        let unit = level.for_gang(kernel.warp_width).unit();
        remarks_on_gang(kernel, unit)
    }
}

/// One image, which may be loaded anywhere, and the offset of each routine in it. `address_of` gives
/// the symbols that are not among the routines; the error is one that it lacks.
pub fn link(
    routines: &[Routine],
    address_of: impl Fn(&str) -> Option<u64>,
) -> Result<(Vec<u8>, FxHashMap<String, usize>), String> {
    let (mut image, mut starts) = (Vec::new(), FxHashMap::default());
    for routine in routines {
        starts.insert(routine.name.clone(), image.len());
        image.extend_from_slice(&routine.code);
        image.resize(image.len().next_multiple_of(Pool::ALIGN), 0);
    }
    for routine in routines {
        for (field, symbol) in &routine.links {
            let field = starts[&routine.name] + field;
            let target = starts.get(symbol).copied();
            debug_assert_eq!(image[field - 2], MOV);
            image[field - 2] = if target.is_some() { LEA } else { MOV };
            let distance = target.unwrap_or(image.len()) as i32 - (field as i32 + 4);
            image[field..field + 4].copy_from_slice(&distance.to_le_bytes());
            if target.is_none() {
                image.extend(address_of(symbol).ok_or_else(|| symbol.clone())?.to_le_bytes());
            }
        }
    }
    Ok((image, starts))
}
