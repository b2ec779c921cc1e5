//! What the kernels of one PTX file share: its header, its variables and its list of sources.

use super::heap;
use super::names::{identifier, quoted};
use crate::Ptx;
use crate::target::Target;
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt::Write;
use std::sync::Arc;
use warpsmith_ir::{Class, Diagnostic, Kernel, Relocation, SideTable, Space, Symbol, SymbolData};
use warpsmith_lower::Ability;

pub struct Module {
    pub target: Target,
    /// Ten times the least PTX version that has everything written so far.
    version: u32,
    declarations: String,
    pub code: String,
    entries: Vec<String>,
    taken: FxHashSet<String>,
    /// The name of each variable, by the name asked for and the rest of its declaration.
    variables: FxHashMap<(String, String), String>,
    externals: Vec<&'static str>,
    files: Vec<Arc<str>>,
}

impl Module {
    /// Entries are named first, so that no variable takes the name of one.
    pub fn new(target: Target, kernels: &[Kernel]) -> Self {
        let (declarations, code, entries, taken, variables, externals, files) = Default::default();
        let version = target.least_version;
        let mut module = Self {
            target,
            version,
            declarations,
            code,
            entries,
            taken,
            variables,
            externals,
            files,
        };
        if kernels.iter().any(|kernel| Ability::Heap.first_use(kernel).is_some()) {
            module.taken.extend(heap::FUNCTIONS.map(String::from));
        }
        module.entries = kernels.iter().map(|it| module.fresh(identifier(&it.name))).collect();
        module
    }

    pub fn entry(&self, index: usize) -> &str {
        &self.entries[index]
    }

    pub fn require_version(&mut self, version: u32) {
        self.version = self.version.max(version);
    }

    /// `wanted`, with a number added if something else has that name.
    pub fn fresh(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        let mut number = self.taken.len();
        while !self.taken.insert(name.clone()) {
            name = format!("{wanted}${number}");
            number += 1;
        }
        name
    }

    /// The number by which `.loc` names a source file.
    pub fn file(&mut self, name: &Arc<str>) -> usize {
        1 + self.files.iter().position(|known| known == name).unwrap_or_else(|| {
            self.files.push(name.clone());
            self.files.len() - 1
        })
    }

    /// Declares a function of the driver's, once.
    pub fn external(&mut self, declaration: &'static str) {
        if !self.externals.contains(&declaration) {
            self.externals.push(declaration);
            self.declarations += declaration;
        }
    }

    /// Kernels that declare the same variable share it, as those of one imported file must.
    fn variable(&mut self, wanted: String, before: &str, after: &str) -> String {
        let key = (wanted, format!("{before}{after}"));
        if let Some(name) = self.variables.get(&key) {
            return name.clone();
        }
        let name = self.fresh(key.0.clone());
        let _ = writeln!(self.declarations, "{before} {name}{after};");
        self.variables.insert(key, name.clone());
        name
    }

    /// The name of a C string in global memory.
    pub fn string(&mut self, text: &str) -> String {
        let bytes = text.bytes().filter(|&byte| byte != 0).chain([0]);
        let bytes: Vec<_> = bytes.map(|byte| byte.to_string()).collect();
        self.variable("$text".into(), ".global .align 1 .b8", &initialised(bytes.len(), &bytes))
    }

    /// Declares a kernel's symbols and gives their names. Shared ones of a fixed size are declared
    /// in `entry`, whose blocks they belong to.
    pub fn symbols(
        &mut self,
        kernel: &Kernel,
        entry: &mut String,
    ) -> Result<SideTable<Symbol, String>, Diagnostic> {
        let mut names = SideTable::<Symbol, String>::default();
        let mut pointers = SideTable::<Symbol, Vec<Relocation>>::default();
        kernel.relocations.iter().for_each(|&it| pointers[it.holder].push(it));
        // An initialiser can name only what is declared above it.
        let mut waiting: Vec<_> = kernel.symbols.iter().collect();
        while let Some(&(_, first)) = waiting.first() {
            let before = waiting.len();
            waiting.retain(|&(symbol, data)| {
                let is_ready = |it: &Relocation| !names[it.target].is_empty();
                let is_ready = pointers[symbol].iter().all(is_ready);
                if is_ready {
                    names[symbol] = self.symbol(data, &pointers[symbol], &names, entry);
                }
                !is_ready
            });
            if waiting.len() == before {
                let message = format!(
                    "`{}` holds addresses that form a cycle, which PTX cannot state",
                    first.name
                );
                return Err(Diagnostic::error(Class::Unsupported, message));
            }
        }
        Ok(names)
    }

    fn symbol(
        &mut self,
        data: &SymbolData,
        pointers: &[Relocation],
        names: &SideTable<Symbol, String>,
        entry: &mut String,
    ) -> String {
        let (wanted, align) = (identifier(&data.name), data.align);
        let Some(size) = data.size.map(|size| size.max(1) as usize) else {
            return self.variable(wanted, &format!(".extern .shared .align {align} .b8"), "[]");
        };
        if data.space == Space::Shared {
            let name = self.fresh(wanted);
            let _ = writeln!(entry, "\t.shared .align {align} .b8 {name}[{size}];");
            return name;
        }
        if pointers.is_empty() {
            let bytes: Vec<_> = data.init.iter().map(u8::to_string).collect();
            let before = format!(".global .align {align} .b8");
            return self.variable(wanted, &before, &initialised(size, &bytes));
        }
        if pointers.iter().any(|pointer| pointer.offset % 8 != 0) {
            // A mask picks one byte of an address, from PTX 7.1 on.
            self.require_version(71);
            let mut bytes: Vec<_> = data.init.iter().map(u8::to_string).collect();
            for pointer in pointers {
                let start = pointer.offset as usize;
                let addend = i64::from_le_bytes(data.init[start..].as_chunks().0[0]);
                let address = format!("generic({})+{addend}", names[pointer.target]);
                for (index, byte) in bytes[start..start + 8].iter_mut().enumerate() {
                    *byte = format!("0xFF{}({address})", "00".repeat(index));
                }
            }
            let before = format!(".global .align {align} .u8");
            return self.variable(wanted, &before, &initialised(size, &bytes));
        }
        let mut bytes = data.init.clone();
        bytes.resize(size.next_multiple_of(8), 0);
        let words = bytes.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word).to_string());
        let mut words: Vec<_> = words.collect();
        for pointer in pointers {
            let word = &mut words[pointer.offset as usize / 8];
            *word = format!("generic({})+{word}", names[pointer.target]);
        }
        let before = format!(".global .align {} .u64", align.max(8));
        self.variable(wanted, &before, &initialised(words.len(), &words))
    }

    pub fn finish(self) -> Ptx {
        let Self { target, declarations, code, entries, .. } = self;
        let arch = target.name();
        let (major, minor) = (self.version / 10, self.version % 10);
        let mut text = format!(
            "// Written by warpsmith.\n\n.version {major}.{minor}\n.target {arch}\n.address_size 64\n\n"
        );
        for (index, name) in self.files.iter().enumerate() {
            let _ = writeln!(text, ".file {} {}", index + 1, quoted(name));
        }
        Ptx { text: text + &declarations + &code, entries }
    }
}

/// What follows an array's name. Elements past those given are zero.
fn initialised(length: usize, elements: &[String]) -> String {
    if elements.is_empty() {
        return format!("[{length}]");
    }
    let lines: Vec<_> = elements.chunks(32).map(|line| line.join(", ")).collect();
    format!("[{length}] = {{{}}}", lines.join(",\n\t"))
}
