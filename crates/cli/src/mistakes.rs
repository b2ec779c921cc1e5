//! The mistakes in a launch that would give a wrong result in silence.

use crate::argument::Argument;
use crate::options::Launch;
use crate::{dtype, usage, usage_with_help, warn};
use warpsmith::usage::Usage;
use warpsmith::{Error, Grid, Result, Signature};

pub fn grid(options: &Launch, signature: &Signature, needs: &Usage) -> Result<Grid> {
    let block = options.block.or(signature.required_block());
    if block.is_none() && needs.uses_block {
        return Err(usage_with_help(
            "the kernel depends on the size of its block, and --block is missing",
            "give the threads in a block, such as --block 256",
        ));
    }
    if options.shared_bytes.is_none() && needs.uses_dynamic_shared {
        return Err(usage_with_help(
            "the kernel uses shared memory that the launch sizes, and --shared-bytes is missing",
            "give the bytes for each block, such as --shared-bytes 1024",
        ));
    }
    // A launch of one thread or of none passes almost any check, so neither goes unremarked.
    if options.source.file.is_ispc() {
        // An export takes no notice of the grid.
    } else if options.grid.contains(&0) {
        warn("the grid has no blocks, so nothing runs");
    } else if block.is_none() {
        warn("without --block, each block has one thread");
    }
    let mut grid = Grid::new(options.grid, block.unwrap_or([1; 3]));
    if let Some(cluster) = options.cluster {
        grid = grid.cluster(cluster);
    }
    if options.cooperative {
        grid = grid.cooperative();
    }
    Ok(grid.shared_bytes(options.shared_bytes.unwrap_or(0)))
}

/// A buffer of the wrong type, which is a mistake only if this launch touches it.
pub struct Suspect {
    pub index: usize,
    pub refusal: Error,
}

/// Refuses the arrays that the kernel would misread, and gives those of which only a run can tell.
pub fn arrays(options: &Launch, arguments: &[Argument], needs: &Usage) -> Result<Vec<Suspect>> {
    let has_no_array = |&&index: &&usize| arguments.get(index).and_then(Argument::header).is_none();
    if let Some(index) = options.raw.iter().find(has_no_array) {
        return Err(usage(format!(
            "--raw={index}: argument {index} is not an array (arguments count from 0)"
        )));
    }
    let mut suspects = Vec::new();
    for (index, (argument, needs)) in arguments.iter().zip(&needs.buffers).enumerate() {
        let Some(header) = argument.header().filter(|_| !options.raw.contains(&index)) else {
            continue;
        };
        let name = format!("argument {index}, {},", options.args[index].display());
        if !header.lies_in_c_order() {
            return Err(usage_with_help(
                format!("{name} is in Fortran order, so the kernel would see it transposed"),
                format!(
                    "save `numpy.ascontiguousarray` of it, or pass --raw={index} to take it as it lies"
                ),
            ));
        }
        let Some(wanted) = dtype::misfit(&header.dtype, needs).filter(|_| argument.is_buffer())
        else {
            continue;
        };
        let refusal = usage_with_help(
            format!("{name} has the dtype {}, and the kernel {wanted}", header.dtype),
            format!("convert it with `astype`, or pass --raw={index} if its bytes are meant"),
        );
        if !needs.is_traced {
            return Err(refusal);
        }
        suspects.push(Suspect { index, refusal });
    }
    Ok(suspects)
}
