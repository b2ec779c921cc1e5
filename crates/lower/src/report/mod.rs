//! How compiled kernels send faults and prints back: through a buffer in global memory.
//!
//! The host calls [`attach`] before a back end sees the kernel. After `optimise`, the back end
//! calls [`leave_loops_after_fault`], [`lower_prints`] and [`lower_checks`], in that order. That
//! of PTX calls [`end_short_warps`] second. On a kernel with nothing attached they do nothing.
//!
//! | offset | holds |
//! | --- | --- |
//! | 0 | the record of the first fault, or zeros |
//! | `CURSOR` | how many bytes of print records threads have reserved |
//! | `ALARM` | nonzero once a thread has faulted; loops poll this |
//! | `LAST_RESORT` | a record of one word, which is the fault if there is none at 0 |
//! | [`HEADER_BYTES`] | print records, end to end |
//!
//! A record is a run of 64-bit words. The first has the site's number in its low half and the
//! kernel's tag in its high half, and the others are the message's fields.

mod decode;
mod polling;
mod recording;
mod whole_warps;

pub use decode::{Header, Site, Sites};
pub use polling::leave_loops_after_fault;
pub use recording::{lower_checks, lower_prints};
pub use whole_warps::end_short_warps;

use crate::{Native, lower_synchronisation};
use warpsmith_ir::limits::MAX_CALL_DEPTH;
use warpsmith_ir::{Alu, Builder, Type};
use warpsmith_ir::{
    AtomicOp, Class, Diagnostic, Entity, Hidden, InstData, Kernel, Message, MessageData, Op,
    Purpose, Value,
};
use warpsmith_opt::run;

/// A record has no room for more fields than this. A fault shows the rest as empty.
const MAX_FIELDS: usize = 126;
const MAX_RECORD_BYTES: usize = 8 * (1 + MAX_FIELDS);
const CURSOR: usize = MAX_RECORD_BYTES;
const ALARM: usize = CURSOR + 8;
const LAST_RESORT: usize = ALARM + 8;
/// A print is kept if its record starts within this many bytes of the first.
const PRINT_BYTES: usize = 16 << 20;

/// The part of the buffer that must be zero before a launch, and that [`Header`] reads.
pub const HEADER_BYTES: usize = LAST_RESORT + 8;
/// The size of a report buffer, which must be aligned to 8 bytes.
pub const BUFFER_BYTES: usize = HEADER_BYTES + PRINT_BYTES + MAX_RECORD_BYTES;

const STUCK_LOCK: &str = "a lock never came free; lanes of one warp cannot wait for each other";
const STUCK_WAIT: &str =
    "a wait never ended: what it waits for never happens, or this device cannot run that meanwhile";
const SHORT_WARP: &str = "a matrix operation needs all 32 lanes of a warp, and some have ended";

/// Refuses a print of which a record would lose a part.
pub fn require_short_prints(kernel: &Kernel) -> Result<(), Diagnostic> {
    let mut insts = kernel.functions().flat_map(|function| function.insts.values());
    let Some(print) = insts.find(|it| matches!(it.op, Op::Print(_)) && it.args.len() > MAX_FIELDS)
    else {
        return Ok(());
    };
    let why = format!("prints {} values at once, and the most is {MAX_FIELDS}", print.args.len());
    Err(kernel.refusal(Class::Limit, why).at(kernel.locate(print.span)).help("print them in parts"))
}

/// Appends two parameters: the buffer's address, and a tag that tells which kernel wrote a record.
///
/// Each check and print also gets a message of its own, so that wherever passes move or copy it,
/// the message alone tells its class and its place in the source.
///
/// What is not `native` is emulated first, since emulations have checks of their own.
pub fn attach(kernel: &mut Kernel, mut native: Native) -> Result<Sites, Diagnostic> {
    // They are known by their messages, which are about to change.
    warpsmith_opt::passes::drop_trusted_checks(kernel);
    // A card's barrier would wait for ever for a warp that a fault has ended. An emulated one polls.
    let is_check = |data: &InstData| matches!(data.op, Op::Check(..));
    if kernel.functions().any(|function| function.insts.values().any(is_check)) {
        native.named_barriers = false;
    }
    run!(kernel, lower_synchronisation, native)?;
    kernel.add_hidden(Hidden::Report);
    kernel.add_hidden(Hidden::Tag);

    let shared = std::mem::take(&mut kernel.messages);
    let mut found = Vec::new();
    let [mut swap, mut look, mut matrix, mut call] = [None; 4];
    for data in kernel.functions_mut().flat_map(|function| function.insts.values_mut()) {
        if !data.results.is_empty() && data.op.access().is_some_and(|it| it.atomic.is_some()) {
            look = look.or(Some(data.span));
        }
        if whole_warps::needs_whole_warp(data.op) {
            matrix = matrix.or(Some(data.span));
        }
        let (class, message) = match &mut data.op {
            Op::Check(class, message) => (Some(*class), message),
            Op::Print(message) => (None, message),
            Op::Call(_) => {
                // The last is in a callee if any is, and so is likelier to be the recursive one.
                call = Some(data.span);
                continue;
            }
            Op::Atomic(AtomicOp::Exchange | AtomicOp::CompareExchange, _) => {
                swap = swap.or(Some(data.span));
                continue;
            }
            _ => continue,
        };
        let own = Message::new(found.len());
        found.push((class, shared[std::mem::replace(message, own)].clone(), data.span));
    }
    let too_deep =
        format!("calls nest more than {MAX_CALL_DEPTH} deep, or use up a thread's private memory");
    let reserved = [
        (call, Class::Limit, &*too_deep, Purpose::DeepCalls),
        (swap, Class::Hang, STUCK_LOCK, Purpose::StuckLock),
        (look, Class::Hang, STUCK_WAIT, Purpose::StuckWait),
        (matrix, Class::Barrier, SHORT_WARP, Purpose::ShortWarp),
    ];
    for (span, class, text, purpose) in reserved {
        if let Some(span) = span {
            found.push((Some(class), MessageData::text(text).with_purpose(purpose), span));
        }
    }
    let sites = found.into_iter().map(|(class, message, span)| {
        kernel.messages.push(message.clone());
        Site { class, message, location: kernel.locate(span) }
    });
    let sites = sites.collect();
    Ok(Sites::new(kernel, sites))
}

/// Whether [`attach`] has run, so that checks and prints can go to a report buffer.
pub fn is_attached(kernel: &Kernel) -> bool {
    Attachment::of(kernel).is_some()
}

/// The places of the hidden parameters.
#[derive(Clone, Copy)]
struct Attachment {
    buffer: usize,
    tag: usize,
}

impl Attachment {
    fn of(kernel: &Kernel) -> Option<Self> {
        let buffer = kernel.hidden_index(Hidden::Report)?;
        Some(Self { buffer, tag: kernel.hidden_index(Hidden::Tag)? })
    }

    fn address(self, b: &mut Builder, offset: usize) -> Value {
        let buffer = b.kernel_param(self.buffer, Type::I64);
        b.alu_with(Alu::Add, buffer, offset as u64)
    }

    fn tag(self, b: &mut Builder) -> Value {
        b.kernel_param(self.tag, Type::I32)
    }
}

/// Sites count from 1, so that a zero word means no fault.
fn site_number(message: Message) -> u32 {
    message.index() as u32 + 1
}
