//! The standard traits that `#[device]` can go on an `impl` of.

use crate::names::is_listed;

pub struct Trait {
    pub name: &'static str,
    /// Its module in `core`.
    pub module: &'static str,
    /// Those that kernels can call by name.
    pub methods: &'static str,
    /// Whether it has a type parameter.
    pub is_generic: bool,
    /// Whether generic code reaches an `impl` by a bound. A derive could not meet that bound.
    pub mirrors_bounds: bool,
}

const fn operator(name: &'static str, methods: &'static str) -> Trait {
    Trait { name, module: "ops", methods, is_generic: true, mirrors_bounds: true }
}

const fn derivable(name: &'static str, module: &'static str, methods: &'static str) -> Trait {
    Trait { name, module, methods, is_generic: false, mirrors_bounds: false }
}

const TRAITS: &[Trait] = &[
    operator("Add", "add"),
    operator("Sub", "sub"),
    operator("Mul", "mul"),
    operator("Div", "div"),
    operator("Rem", "rem"),
    operator("BitAnd", "bitand"),
    operator("BitOr", "bitor"),
    operator("BitXor", "bitxor"),
    operator("Shl", "shl"),
    operator("Shr", "shr"),
    operator("AddAssign", ""),
    operator("SubAssign", ""),
    operator("MulAssign", ""),
    operator("DivAssign", ""),
    operator("RemAssign", ""),
    operator("BitAndAssign", ""),
    operator("BitOrAssign", ""),
    operator("BitXorAssign", ""),
    operator("ShlAssign", ""),
    operator("ShrAssign", ""),
    operator("Index", ""),
    operator("IndexMut", ""),
    Trait { is_generic: false, ..operator("Neg", "neg") },
    Trait { is_generic: false, ..operator("Not", "not") },
    Trait { module: "convert", ..operator("From", "from") },
    Trait { module: "convert", ..operator("Into", "into") },
    Trait { is_generic: true, ..derivable("PartialEq", "cmp", "eq ne") },
    Trait { is_generic: true, ..derivable("PartialOrd", "cmp", "partial_cmp lt le gt ge") },
    derivable("Ord", "cmp", "cmp"),
    derivable("Clone", "clone", "clone"),
    derivable("Default", "default", ""),
];

pub fn find(name: &str) -> Option<&'static Trait> {
    TRAITS.iter().find(|known| known.name == name)
}

pub fn with_method(name: &str) -> Option<&'static Trait> {
    TRAITS.iter().find(|known| is_listed(known.methods, name))
}

impl Trait {
    /// How many arguments its methods take, `self` included.
    pub fn arity(&self) -> usize {
        if is_listed("Neg Not From Into Clone", self.name) { 1 } else { 2 }
    }
}

/// Those that kernels never call an `impl` of.
pub fn is_unsupported(name: &str) -> bool {
    let list = "Deref DerefMut Drop Iterator IntoIterator TryFrom TryInto AsRef AsMut
        Display Debug";
    is_listed(list, name)
}
