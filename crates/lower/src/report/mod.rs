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

pub use decode::{Header, Sites};
pub use polling::leave_loops_after_fault;
pub use recording::{lower_checks, lower_prints};
pub use whole_warps::end_short_warps;

use decode::Site;
use warpsmith_ir::{
    AtomicOp, Class, Diagnostic, Entity, Kernel, Message, MessageData, Op, ParamKind, Type, Value,
};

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
    "a wait never ended; this device may not let a block's other warps run meanwhile";
const SHORT_WARP: &str = "a matrix operation needs all 32 lanes of a warp, and some have ended";

// No source language can spell these names.
const BUFFER_PARAM: &str = "<report>";
const TAG_PARAM: &str = "<tag>";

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
pub fn attach(kernel: &mut Kernel) -> Sites {
    // They are known by their messages, which are about to change.
    warpsmith_opt::passes::drop_trusted_checks(kernel);
    let buffer = ParamKind::Buffer { align: 8, writable: true };
    kernel.add_param(BUFFER_PARAM, buffer, Type::I64);
    kernel.add_param(TAG_PARAM, ParamKind::Scalar, Type::I32);

    let shared = std::mem::take(&mut kernel.messages);
    let (mut found, mut swap, mut look, mut matrix) = (Vec::new(), None, None, None);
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
            Op::Atomic(AtomicOp::Exchange | AtomicOp::CompareExchange, _) => {
                swap = swap.or(Some(data.span));
                continue;
            }
            _ => continue,
        };
        let own = Message::new(found.len());
        found.push((class, shared[std::mem::replace(message, own)].clone(), data.span));
    }
    for (span, text) in [(swap, STUCK_LOCK), (look, STUCK_WAIT)] {
        found.extend(span.map(|span| (Some(Class::Hang), MessageData::text(text), span)));
    }
    if let Some(span) = matrix {
        found.push((Some(Class::Barrier), MessageData::text(SHORT_WARP), span));
    }
    let sites = found.into_iter().map(|(class, message, span)| {
        kernel.messages.push(message.clone());
        Site { class, message, location: kernel.locate(span) }
    });
    let sites = sites.collect();
    Sites::new(kernel, sites)
}

/// The site that [`attach`] keeps, in a kernel that may take locks, for a device whose lanes run in
/// step to report one that never comes free.
pub fn stuck_lock_message(kernel: &Kernel) -> Option<Message> {
    find_message(kernel, STUCK_LOCK)
}

/// Likewise in a kernel that reads an atomic, for a device on which one warp may starve another.
pub fn stuck_wait_message(kernel: &Kernel) -> Option<Message> {
    find_message(kernel, STUCK_WAIT)
}

fn find_message(kernel: &Kernel, text: &str) -> Option<Message> {
    let wanted = MessageData::text(text);
    kernel.messages.iter().rfind(|(_, data)| **data == wanted).map(|(message, _)| message)
}

/// Whether [`attach`] has run, so that checks and prints can go to a report buffer.
pub fn is_attached(kernel: &Kernel) -> bool {
    Attachment::of(kernel).is_some()
}

/// The hidden parameters, as values of the kernel's body.
#[derive(Clone, Copy)]
struct Attachment {
    buffer: Value,
    tag: Value,
}

impl Attachment {
    fn of(kernel: &Kernel) -> Option<Self> {
        let first = kernel.params.iter().rposition(|param| param.name == BUFFER_PARAM)?;
        let params = kernel.body.params();
        Some(Self { buffer: params[first], tag: params[first + 1] })
    }
}

/// Marks the checks that poll the alarm. A thread that fails one ends and records nothing.
fn poll_message() -> MessageData {
    MessageData::text("\0poll")
}

/// Sites count from 1, so that a zero word means no fault.
fn site_number(message: Message) -> u32 {
    message.index() as u32 + 1
}
