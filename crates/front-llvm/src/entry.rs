//! Which functions are kernels, and what a launch gives each of their parameters.

use crate::builtins::{Position, refused_feature};
use crate::limits::MAX_PARAMETER_BYTES;
use crate::model::{self, Function, GlobalId, MetaId, Module, Shape, TypeId};
use crate::{Dialect, Result, invalid, over_limit, unsupported};
use rustc_hash::FxHashMap;
use warpsmith_ir::limits::MAX_BLOCK_THREADS;
use warpsmith_ir::{Entry, Parameter, ParameterType, Space, Type};

/// The metadata that lists each of Metal's other kinds of entry point.
const STAGES: [(&str, &str); 6] = [
    ("air.vertex", "vertex"),
    ("air.fragment", "fragment"),
    ("air.mesh", "mesh"),
    ("air.object", "object"),
    ("air.intersection", "intersection"),
    ("air.visible", "visible"),
];
/// Of shared memory whose elements are not known. No access needs more.
const WIDEST_ALIGN: u32 = 16;
/// NVVM's number for the shared memory of a whole cluster. We hold a pointer to it as a generic address.
pub const CLUSTER_SPACE: u32 = 7;

pub fn dialect(module: &Module) -> Result<Dialect> {
    let (file, triple) = (&module.file, &module.triple);
    let architecture = triple.split('-').next().unwrap_or_default();
    let dialect = match architecture {
        _ if module.named_metadata.keys().any(|name| name.starts_with("air.")) => Dialect::Air,
        _ if architecture.starts_with("air64") => Dialect::Air,
        _ if architecture.starts_with("spirv64") => Dialect::OpenCl,
        "spir64" => Dialect::OpenCl,
        "nvptx64" | "" => Dialect::Nvvm,
        _ => {
            return Err(unsupported(format!(
                "{file} was compiled for `{triple:.100}`, which is not supported"
            ))
            .help("give clang `--cuda-device-only` for CUDA, or `-target spir64` for OpenCL"));
        }
    };
    if module.types.layout.pointer_bits(0) != 64 || module.types.layout.pointer_bits(1) != 64 {
        return Err(unsupported(format!("{file} has 32-bit pointers, which are not supported")));
    }
    Ok(dialect)
}

impl Dialect {
    pub(crate) fn space(self, number: u32) -> Result<Space> {
        Ok(match (self, number) {
            (_, 1) => Space::Global,
            (_, 3) => Space::Shared,
            (Self::Nvvm, 0 | CLUSTER_SPACE) | (Self::OpenCl, 4) => Space::Generic,
            (Self::Nvvm, 4 | 101) | (Self::OpenCl | Self::Air, 2) => Space::Constant,
            (Self::Nvvm, 5) | (Self::OpenCl | Self::Air, 0) => Space::Private,
            _ => return Err(unsupported(format!("address space {number} is not supported"))),
        })
    }
}

/// A kernel, with the lists of metadata that start by naming it.
#[derive(Debug)]
pub struct Declared {
    pub function: GlobalId,
    notes: Vec<MetaId>,
}

fn subject(module: &Module, note: MetaId) -> Option<GlobalId> {
    module.global(module.meta_value(*module.meta_list(Some(note)).first()?)?)
}

pub fn kernels(module: &Module) -> Vec<Declared> {
    let mut notes = FxHashMap::<GlobalId, (bool, Vec<MetaId>)>::default();
    for list in ["air.kernel", "nvvm.annotations"] {
        for &note in module.named(list) {
            let Some(function) = subject(module, note) else { continue };
            let (is_kernel, notes) = notes.entry(function).or_default();
            if notes.last() != Some(&note) {
                let flag = || {
                    module.meta_number(module.meta_after(module.meta_list(Some(note)), "kernel"))
                };
                *is_kernel = *is_kernel || list == "air.kernel" || flag() == Some(1);
                notes.push(note);
            }
        }
    }
    let declared = |&function: &GlobalId| {
        let (is_noted, notes) = notes.remove(&function).unwrap_or_default();
        (is_noted || module.function(function)?.is_kernel).then_some(Declared { function, notes })
    };
    module.defined.iter().filter_map(declared).collect()
}

pub fn other_stages(module: &Module) -> Vec<(String, &'static str)> {
    let stages = STAGES
        .iter()
        .flat_map(|&(list, stage)| module.named(list).iter().map(move |&note| (note, stage)));
    let stages: FxHashMap<_, _> =
        stages.filter_map(|(note, stage)| Some((subject(module, note)?, stage))).collect();
    module
        .defined
        .iter()
        .filter_map(|id| stages.get(id).map(|&stage| (module.globals[*id].name.clone(), stage)))
        .collect()
}

/// Where a parameter of the function gets its value.
#[derive(Clone, Copy, Debug)]
pub enum Binding {
    /// The launch's next argument.
    Argument,
    /// A share of the launch's shared memory.
    Shared {
        align: u32,
    },
    Position(Position),
}

pub struct Interface {
    pub function: GlobalId,
    pub entry: Entry,
    pub bindings: Vec<Binding>,
    pub max_threads: Option<u32>,
    pub cluster: Option<[u32; 3]>,
    /// The parameters that are `__grid_constant__`: nothing writes them, wherever their addresses go.
    pub grid_constants: Vec<usize>,
}

impl Interface {
    pub fn of(module: &Module, dialect: Dialect, kernel: &Declared) -> Result<Self> {
        let global = &module.globals[kernel.function];
        let function = module.function(kernel.function).expect("a kernel is a function");
        let notes = Notes { module, function, lists: &kernel.notes };
        let location = module.locate(global.line);
        let (mut params, mut bindings) = (Vec::new(), Vec::new());
        for (index, param) in function.params.iter().enumerate() {
            let name = notes
                .param_name(index)
                .map_or_else(|| format!("argument{}", params.len()), String::from);
            let bind = || {
                let binding = notes.binding(dialect, index, param)?;
                let ty = matches!(binding, Binding::Argument)
                    .then(|| parameter_type(module, dialect, param));
                Ok((binding, ty.transpose()?))
            };
            let (binding, ty) = bind().map_err(|error: warpsmith_ir::Diagnostic| {
                error
                    .at(location.clone())
                    .help(format!("it is `{name}`, a parameter of `{}`", global.name))
            })?;
            let pointee = notes.pointee(index).or(param.pointee).map(String::from);
            params.extend(ty.map(|ty| Parameter { name, ty, pointee }));
            bindings.push(binding);
        }
        let entry = Entry {
            name: global.name.clone(),
            params,
            required_block: notes.required_block(),
            location,
        };
        Ok(Self {
            function: kernel.function,
            entry,
            bindings,
            max_threads: notes.max_threads(),
            cluster: notes.cluster(),
            grid_constants: notes.grid_constants(),
        })
    }
}

fn parameter_type(
    module: &Module,
    dialect: Dialect,
    param: &model::Parameter,
) -> Result<ParameterType> {
    let bytes = |ty: TypeId, least_align: u32| match module.types.sized(ty)? {
        data if data.size > MAX_PARAMETER_BYTES => {
            Err(over_limit(format!("a parameter is over {MAX_PARAMETER_BYTES} bytes")))
        }
        data => {
            Ok(ParameterType::Bytes { size: data.size as u32, align: data.align.max(least_align) })
        }
    };
    match (param.by_value, &module.types[param.ty].shape) {
        (Some(ty), _) => bytes(ty, param.align),
        (_, &Shape::Pointer(space)) if dialect.space(space)? == Space::Private => {
            Err(unsupported("a kernel cannot take a pointer to private memory"))
        }
        (_, Shape::Pointer(_)) => Ok(ParameterType::Pointer),
        (_, &Shape::Float(ty)) => Ok(ParameterType::Float(ty)),
        (_, Shape::Int(1)) => Ok(ParameterType::Integer(Type::I8)),
        (_, &Shape::Int(bits)) if let Some(ty) = Type::int(bits) => Ok(ParameterType::Integer(ty)),
        (_, Shape::Other(name)) if name.starts_with("spirv.") => {
            Err(unsupported(format!("images and samplers (`{name}`) are not supported")))
        }
        _ => bytes(param.ty, 1),
    }
}

/// All that metadata and attributes say of a kernel, in any dialect.
struct Notes<'a> {
    module: &'a Module,
    function: &'a Function,
    lists: &'a [MetaId],
}

impl<'a> Notes<'a> {
    fn lists(&self) -> impl Iterator<Item = &'a [Option<MetaId>]> {
        self.lists.iter().map(|&list| self.module.meta_list(Some(list)))
    }

    fn attached(&self, kind: &str) -> &'a [Option<MetaId>] {
        self.module.meta_list(
            self.function.attachments.iter().find(|(name, _)| name == kind).map(|it| it.1),
        )
    }

    /// AIR describes a parameter by its number, its kind, and then keys and values.
    fn air_param(&self, index: usize) -> &'a [Option<MetaId>] {
        let params = self.module.meta_list(self.lists().next().and_then(|list| *list.get(2)?));
        let described = self.module.meta_list(params.get(index).copied().flatten());
        let number = described.first().and_then(|&first| self.module.meta_number(first));
        if number == Some(index as u32) { described } else { &[] }
    }

    fn param_name(&self, index: usize) -> Option<&'a str> {
        let in_air = self.module.meta_after(self.air_param(index), "air.arg_name");
        self.module.meta_text(in_air.or_else(|| *self.attached("kernel_arg_name").get(index)?))
    }

    /// What the source calls the type that a parameter points to.
    fn pointee(&self, index: usize) -> Option<&'a str> {
        let in_air = self.module.meta_after(self.air_param(index), "air.arg_type_name");
        let in_opencl = || {
            let ty = *self.attached("kernel_arg_base_type").get(index)?;
            self.module.meta_text(ty)?.strip_suffix('*')
        };
        self.module.meta_text(in_air).or_else(in_opencl)
    }

    fn binding(&self, dialect: Dialect, index: usize, param: &model::Parameter) -> Result<Binding> {
        let (module, described) = (self.module, self.air_param(index));
        if dialect == Dialect::Air {
            let mut words = described.iter().filter_map(|&item| module.meta_text(item));
            let kind = words.find(|&word| word != "air.function_constant");
            let kind = kind.ok_or_else(|| invalid("`air.kernel` does not describe a parameter"))?;
            if let Some(position) = kind.strip_prefix("air.").and_then(Position::of_metal) {
                return Ok(Binding::Position(position));
            }
            if !matches!(kind, "air.buffer" | "air.indirect_buffer") {
                let feature = refused_feature(kind).unwrap_or("such parameters are");
                return Err(unsupported(format!(
                    "a parameter is an `{kind}`, and {feature} not supported"
                )));
            }
        }
        if module.types[param.ty].shape != Shape::Pointer(3) {
            return Ok(Binding::Argument);
        }
        let in_air = module.meta_number(module.meta_after(described, "air.arg_type_align_size"));
        let align = in_air.unwrap_or(param.align);
        Ok(Binding::Shared {
            align: if align.is_power_of_two() { align.min(WIDEST_ALIGN) } else { WIDEST_ALIGN },
        })
    }

    /// NVVM's `maxntid` or `reqntid`: an attribute since LLVM 21, and annotations before.
    fn nvvm_extents(&self, key: &str) -> Option<[u32; 3]> {
        let attribute = self
            .function
            .attributes
            .iter()
            .find(|(name, _)| name.strip_prefix("nvvm.") == Some(key));
        let extent = |(axis, letter): (usize, &str)| match attribute {
            Some((_, numbers)) => numbers.split(',').nth(axis)?.parse().ok(),
            None => self.module.meta_number(
                self.lists()
                    .find_map(|list| self.module.meta_after(list, &format!("{key}{letter}"))),
            ),
        };
        let extents = [(0, "x"), (1, "y"), (2, "z")].map(extent);
        extents.iter().any(Option::is_some).then(|| extents.map(|extent| extent.unwrap_or(1)))
    }

    /// Zeros leave the shape to the launch.
    fn cluster(&self) -> Option<[u32; 3]> {
        let shape = self.nvvm_extents("cluster_dim").or_else(|| self.nvvm_extents("cluster_dim_"));
        shape.filter(|shape| !shape.contains(&0))
    }

    /// An attribute marks each since LLVM 22. Before that, an annotation counted them from 1.
    fn grid_constants(&self) -> Vec<usize> {
        let list = self.lists().find_map(|list| self.module.meta_after(list, "grid_constant"));
        let listed = self.module.meta_list(list).iter();
        let listed =
            listed.filter_map(|&it| (self.module.meta_number(it)? as usize).checked_sub(1));
        let marked = self.function.params.iter().enumerate().filter(|it| it.1.is_grid_constant);
        listed.chain(marked.map(|it| it.0)).collect()
    }

    fn required_block(&self) -> Option<[u32; 3]> {
        let in_opencl = || {
            let [x, y, z] = <[_; 3]>::try_from(self.attached("reqd_work_group_size"))
                .ok()?
                .map(|it| self.module.meta_number(it));
            Some([x?, y?, z?])
        };
        self.nvvm_extents("reqntid").or_else(in_opencl)
    }

    fn max_threads(&self) -> Option<u32> {
        let in_air = self.lists().flatten().find_map(|&item| {
            self.module.meta_after(self.module.meta_list(item), "air.max_work_group_size")
        });
        let in_nvvm = self
            .nvvm_extents("maxntid")
            .map(|extents| extents.into_iter().fold(1, u32::saturating_mul));
        in_nvvm
            .or(self.module.meta_number(in_air))
            .filter(|threads| (1..=MAX_BLOCK_THREADS).contains(threads))
    }
}
