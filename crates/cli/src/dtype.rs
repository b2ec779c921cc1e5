//! Whether an array is of the type that a kernel takes it for.

use warpsmith::usage::{BufferUsage, Element};
use warpsmith_npy::{Dtype, Kind};

/// What the kernel takes the elements for, in words, if that is not what they are.
pub fn misfit(dtype: &Dtype, usage: &BufferUsage) -> Option<String> {
    let given = element(dtype);
    match (usage.declared, usage.accessed) {
        _ if !usage.is_touched => None,
        (Some(declared), _) if !fits(given, declared) => Some(format!("declares {declared}")),
        (None, Some(accessed)) if !fits_accesses(given, accessed, usage) => {
            Some(format!("accesses it only as {accessed}"))
        }
        _ => None,
    }
}

fn element(dtype: &Dtype) -> Element {
    match dtype.kind() {
        Kind::Bool => Element::Bool,
        Kind::Signed => Element::Signed(dtype.bytes()),
        Kind::Unsigned => Element::Unsigned(dtype.bytes()),
        Kind::Float => Element::Float(dtype.bytes()),
        Kind::Complex => Element::Float(dtype.bytes() / 2),
        Kind::Other => Element::Other,
    }
}

fn fits(given: Element, declared: Element) -> bool {
    use Element::*;
    match (given, declared) {
        // Bytes and structs stand for any data.
        (Other | Signed(1) | Unsigned(1), _) | (_, Other | Signed(1) | Unsigned(1)) => true,
        (Signed(one) | Unsigned(one), Signed(other) | Unsigned(other)) => one == other,
        // NumPy has no `bf16`.
        (Signed(2) | Unsigned(2), Bfloat16) => true,
        // Halves travel as their bits, alone or in pairs.
        (Float(2), Signed(2) | Unsigned(2 | 4)) | (Unsigned(4), Float(2) | Bfloat16) => true,
        _ => given == declared,
    }
}

/// Accesses say less than a declaration does: they may only carry what the kernel has another name for.
fn fits_accesses(given: Element, accessed: Element, usage: &BufferUsage) -> bool {
    use Element::*;
    match (given, accessed) {
        (Float(4 | 8), Float(4 | 8)) => given == accessed,
        _ if usage.is_taken_as_bits => true,
        (Signed(2) | Unsigned(2), Float(2)) | (Signed(4), Float(2) | Bfloat16) => true,
        (Float(2) | Unsigned(2), Float(4 | 8)) => usage.is_only_copied,
        _ => fits(given, accessed),
    }
}
