//! Variables that nothing writes, as constant tables. An object or a SPIR-V module can hold only those.

use rustc_hash::FxHashSet;
use warpsmith_ir::{Kernel, Space};
use warpsmith_opt::Usage;

fn has_variables(kernel: &Kernel) -> bool {
    kernel.symbols.values().any(|data| data.space == Space::Global)
}

/// Makes a constant of each variable of `kernels` that no kernel of their module may write. `others`
/// gives the rest of the module, and is left alone if there is no need to ask.
pub(super) fn freeze_unwritten(kernels: &mut [Kernel], others: impl Iterator<Item = Kernel>) {
    if !kernels.iter().any(has_variables) {
        return;
    }
    let all = kernels.iter().cloned().chain(others);
    let written: FxHashSet<_> = all.filter(has_variables).flat_map(written_by).collect();
    for data in kernels.iter_mut().flat_map(|kernel| kernel.symbols.values_mut()) {
        if data.space == Space::Global && !written.contains(&data.name) {
            data.space = Space::Constant;
        }
    }
}

fn written_by(kernel: Kernel) -> Vec<String> {
    let names: Vec<_> = kernel.symbols.iter().map(|(it, data)| (it, data.name.clone())).collect();
    let usage = Usage::of(kernel, |_| false);
    let written = names.into_iter().filter(|&(symbol, _)| usage.may_change(symbol));
    written.map(|(_, name)| name).collect()
}
