//! A kernel's IR, with its compiled forms and the way to launch it.

use crate::backend::{Compiled, Compiler, with_deep_stack};
use crate::grid::SharedMemory;
use crate::{
    Allocation, Context, DeviceKind, Error, ErrorKind, Grid, Padding, Result, Sources, Stream, lock,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use warpsmith_driver::Shape;
use warpsmith_ir::{Kernel, Op, Param, ParamKind, ParamLayout, Symbol};
use warpsmith_lower::Confinement;

/// A buffer whose address is a multiple of this gets code that relies on it.
const WIDE_ALIGNMENT: u32 = 16;
/// More shared memory than Vulkan takes for barriers that a thread may miss.
const BARRIER_BYTES: u64 = 16;

/// What a launch passes for one parameter. A buffer also fills the `Length` that follows it.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// The parameter's own bytes. For a `Buffer` that no `Length` follows, they are a raw address.
    Value(&'a [u8]),
    Buffer(Slice<'a>),
}

/// Elements in a context's memory, lent to a launch.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub context: &'a Context,
    pub address: u64,
    /// How many elements there are.
    pub len: usize,
    pub bytes: usize,
    /// If it is not, the checker reports a write.
    pub is_writable: bool,
}

/// All that a compiled form is specialised on. Streams of one piece of hardware share their code.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Variant {
    compiler: Compiler,
    block: [u32; 3],
    cluster: Option<[u32; 3]>,
    /// A bit for each of the first parameters that is a buffer of [`WIDE_ALIGNMENT`].
    aligned: u64,
    /// The same for buffers that are only lent for reading. The checker holds a kernel to that.
    read_only: u64,
    padding: Padding,
    #[cfg(feature = "testing")]
    skips_checks: bool,
    /// Set if the kernel gets checks of bounds.
    confined: Option<Confinement>,
}

/// Each variant has a cell of its own, so that compiling one does not hold up the others.
type Cell = Arc<OnceLock<Result<Arc<Compiled>>>>;

/// A kernel that any stream of any context can launch.
pub struct Program {
    kernel: Kernel,
    sources: Sources,
    layout: ParamLayout,
    declared_shared_bytes: u64,
    synchronises_grid: bool,
    uses_heap: bool,
    /// The addresses of symbols, for the interpreter of one context.
    linked: Vec<(Symbol, u64)>,
    cache: Mutex<FxHashMap<Variant, Cell>>,
}

impl Program {
    /// Takes unoptimised IR. Nothing is compiled until it is launched.
    pub fn new(kernel: Kernel) -> Self {
        Self::with_sources(kernel, Sources::default())
    }

    pub fn with_sources(kernel: Kernel, sources: Sources) -> Self {
        let uses_heap = kernel.functions().any(|it| it.has(|inst| inst.op == Op::Allocate));

        let layout = kernel.param_layout();
        Self {
            sources: sources.of_kernel(&kernel.name),
            declared_shared_bytes: kernel.fixed_shared_bytes(),
            synchronises_grid: kernel.synchronises_grid(),
            uses_heap,
            kernel,
            layout,
            linked: Vec::new(),
            cache: Mutex::default(),
        }
    }

    #[cfg(feature = "module")]
    pub(crate) fn interpreted_with(self, linked: Vec<(Symbol, u64)>) -> Self {
        Self { linked, ..self }
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// Queues a launch, after compiling for it if no launch like it came before.
    ///
    /// # Safety
    ///
    /// With these arguments, the kernel must touch no global memory outside their buffers, and
    /// write only to those that the caller has borrowed exclusively. That memory must have the
    /// `padding` that is claimed, and events must order the launch with any conflicting work on
    /// other streams. The checker needs none of this.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        grid: Grid,
        args: &[Argument<'_>],
        padding: Padding,
    ) -> Result<()> {
        let context = stream.context();
        let hardware = context.hardware();
        let available = hardware.max_shared_bytes;
        let shared = SharedMemory { declared: self.declared_shared_bytes, available };
        let grid = if self.synchronises_grid { grid.cooperative() } else { grid };
        let shape = grid.shape(&self.kernel, shared)?;

        // Words of 16 bytes give the block its alignment. The last two are for the hidden arguments.
        let words = self.layout.size.div_ceil(16) as usize + 2;
        let mut words: SmallVec<[u128; 16]> = smallvec![0; words];
        let block = bytemuck::cast_slice_mut(&mut words);
        let aligned = self.pack(context, args, block)?;
        if shape.grid.contains(&0) {
            return Ok(());
        }
        let mut variant = Variant {
            compiler: hardware.compiler.clone(),
            block: shape.block,
            cluster: shape.cluster,
            aligned,
            read_only: 0,
            // One form serves both on the devices that take no notice.
            padding: if hardware.kind == DeviceKind::Cpu { padding } else { Padding::Absent },
            #[cfg(feature = "testing")]
            skips_checks: context.skips_checks(),
            confined: None,
        };
        let mut views = Vec::new();
        if hardware.kind == DeviceKind::Check {
            for (index, slice) in self.slices(args) {
                variant.read_only |= u64::from(!slice.is_writable).unbounded_shl(index as u32);
                views.push((index, slice.bytes as u64));
            }
        }
        // Freeing the table waits for the launch.
        let _table = match context.memory().confinement(self.uses_heap) {
            Some(allocations) => {
                Some(self.confine(stream, &shape, &allocations, block, &mut variant)?)
            }
            None => None,
        };
        let compiled = self.compiled(variant)?;
        if shape.is_cooperative && hardware.kind == DeviceKind::Vulkan {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "Vulkan has no cooperative launches: it never promises that two blocks run together",
            ));
        }
        // SAFETY: the code is for this device, this block size and these addresses' alignment; the
        // shape is within the limits; and the caller vouches for what the kernel does.
        unsafe { stream.launch(&compiled, &shape, block, &views) }
    }

    /// Makes the table of bounds for the arguments in `block`, and appends its address to them.
    #[cold]
    fn confine(
        &self,
        stream: &Stream,
        shape: &Shape,
        allocations: &[Range<u64>],
        block: &mut [u8],
        variant: &mut Variant,
    ) -> Result<Allocation> {
        let hardware = stream.context().hardware();
        // ISPC passes addresses as numbers, so a buffer is known by its address alone.
        let buffer_bytes = |(index, param): (usize, &Param)| {
            let is_word = self.kernel.param_extent(index).0 == 8;
            let bytes = block[self.layout.offsets[index] as usize..].first_chunk()?;
            match (param.kind, u64::from_le_bytes(*bytes)) {
                (ParamKind::Buffer { .. }, 0) => Some(0),
                (ParamKind::Buffer { .. } | ParamKind::Scalar, address) if is_word => {
                    let found = allocations.binary_search_by_key(&address, |it| it.start).ok()?;
                    Some(allocations[found].end - address)
                }
                _ => None,
            }
        };
        let buffers: Vec<_> = self.kernel.params.iter().enumerate().map(buffer_bytes).collect();
        let shared_bytes = self.declared_shared_bytes + u64::from(shape.dynamic_shared_bytes);
        let is_full = shared_bytes + BARRIER_BYTES > hardware.max_shared_bytes.into();
        variant.confined = Some(Confinement {
            buffers: buffers.iter().map(Option::is_some).collect(),
            defers_faults: is_full && hardware.kind == DeviceKind::Vulkan,
        });
        let buffer_bytes: Vec<_> = buffers.iter().map(|bytes| bytes.unwrap_or(0)).collect();
        let words = warpsmith_lower::bounds_table(&buffer_bytes, allocations);
        let table = stream.upload(bytemuck::cast_slice(&words))?;
        let offset = self.layout.size.next_multiple_of(8) as usize;
        block[offset..][..8].copy_from_slice(&table.address().to_le_bytes());
        Ok(table)
    }

    /// Lays out the arguments, and gives their alignment class.
    fn pack(&self, context: &Context, args: &[Argument<'_>], block: &mut [u8]) -> Result<u64> {
        let kernel = &self.kernel;
        let misfit = |what: &str| Error::argument(format!("kernel `{}` got {what}", kernel.name));
        let mut args = args.iter();
        let (mut aligned, mut len) = (0, None);
        for (index, param) in kernel.params.iter().enumerate() {
            let mut put = |bytes: &[u8]| {
                block[self.layout.offsets[index] as usize..][..bytes.len()].copy_from_slice(bytes);
            };
            let (size, align) = match param.kind {
                ParamKind::Length => {
                    let len: u64 = len.ok_or_else(|| misfit("a length that follows no buffer"))?;
                    put(&len.to_le_bytes());
                    continue;
                }
                ParamKind::Scalar => (kernel.body.ty(kernel.body.params()[index]).bytes(), 1),
                ParamKind::Bytes { size, .. } => (size, 1),
                ParamKind::Buffer { align, .. } => (8, align),
            };
            let name = &param.name;
            let arg = *args.next().ok_or_else(|| misfit("too few arguments"))?;
            let address = match (param.kind, arg) {
                (ParamKind::Scalar | ParamKind::Bytes { .. }, Argument::Value(bytes))
                    if bytes.len() == size as usize =>
                {
                    put(bytes);
                    continue;
                }
                (ParamKind::Buffer { .. }, Argument::Value(bytes))
                    if let Ok(bytes) = bytes.try_into() =>
                {
                    len = None;
                    u64::from_le_bytes(bytes)
                }
                // An imported kernel may take a pointer as a plain integer.
                (ParamKind::Scalar | ParamKind::Buffer { .. }, Argument::Buffer(slice))
                    if size == 8 =>
                {
                    context.check_owns(slice.context, format_args!("`{name}`"))?;
                    len = Some(slice.len as u64);
                    slice.address
                }
                // Its parameter is in memory if it takes that one's address.
                (ParamKind::Bytes { size: 8, .. }, Argument::Buffer(slice)) => {
                    context.check_owns(slice.context, format_args!("`{name}`"))?;
                    put(&slice.address.to_le_bytes());
                    continue;
                }
                _ => return Err(misfit(&format!("the wrong type for `{name}`"))),
            };
            if !address.is_multiple_of(align.into()) {
                return Err(misfit(&format!("`{name}` not aligned to {align} bytes")));
            }
            if address.is_multiple_of(WIDE_ALIGNMENT.into()) {
                aligned |= 1u64.unbounded_shl(index as u32);
            }
            put(&address.to_le_bytes());
        }
        if args.next().is_some() { Err(misfit("too many arguments")) } else { Ok(aligned) }
    }

    /// The arguments that are buffers, each with the index of the parameter that holds its address.
    fn slices<'a>(&self, args: &[Argument<'a>]) -> impl Iterator<Item = (usize, Slice<'a>)> {
        let params =
            self.kernel.params.iter().enumerate().filter(|(_, it)| it.kind != ParamKind::Length);
        params.zip(args).filter_map(|((index, param), arg)| match (param.kind, *arg) {
            (ParamKind::Scalar | ParamKind::Buffer { .. }, Argument::Buffer(slice)) => {
                Some((index, slice))
            }
            _ => None,
        })
    }

    fn compiled(&self, variant: Variant) -> Result<Arc<Compiled>> {
        let cache = || lock(&self.cache);
        let cell = cache().entry(variant.clone()).or_default().clone();
        let compile = || {
            let kernel = self.specialised(&variant)?;
            variant.compiler.compile(kernel, &self.sources, variant.padding, &self.linked)
        };
        let compiled = cell.get_or_init(|| with_deep_stack(compile).map(Arc::new)).clone();
        // The cause may pass, as a lack of memory does.
        compiled.inspect_err(|_| _ = cache().remove(&variant))
    }

    fn specialised(&self, variant: &Variant) -> Result<Kernel> {
        let mut kernel =
            Kernel { block: Some(variant.block), cluster: variant.cluster, ..self.kernel.clone() };
        for (index, param) in kernel.params.iter_mut().enumerate() {
            if variant.read_only.unbounded_shr(index as u32) & 1 == 1 {
                let align =
                    if let ParamKind::Buffer { align, .. } = param.kind { align } else { 1 };
                param.kind = ParamKind::Buffer { align, writable: false };
            }
            if let ParamKind::Buffer { align, .. } = &mut param.kind
                && variant.aligned.unbounded_shr(index as u32) & 1 == 1
            {
                *align = WIDE_ALIGNMENT.max(*align);
            }
        }
        #[cfg(feature = "testing")]
        if variant.skips_checks {
            kernel.trusted = self.checks_besides_assertions();
        }
        if let Some(confinement) = &variant.confined {
            warpsmith_lower::confine(&mut kernel, confinement)
                .map_err(|refusal| Error::with_sources(&refusal, &self.sources))?;
        }
        Ok(kernel)
    }

    #[cfg(feature = "testing")]
    fn checks_besides_assertions(&self) -> Vec<warpsmith_ir::Message> {
        use warpsmith_ir::Class;
        let mut messages = rustc_hash::FxHashSet::default();
        for function in self.kernel.functions() {
            function.walk(function.body, &mut |_, inst| match inst.op {
                Op::Check(class, message) if class != Class::Assert => _ = messages.insert(message),
                _ => {}
            });
        }
        messages.into_iter().chain(self.kernel.trusted.iter().copied()).collect()
    }
}
