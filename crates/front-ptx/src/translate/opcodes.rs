//! Which code translates each instruction.

use super::Translator;
use crate::{Result, unsupported};
use warpsmith_ir::{Alu, Class, Diagnostic, Math, Op};

impl Translator<'_, '_> {
    pub(super) fn dispatch(&mut self, mnemonic: &str) -> Result<()> {
        let on_floats = self.modifiers.peek_type().is_some_and(|ty| ty.is_float());
        match mnemonic {
            "add" | "sub" | "mul" | "mad" | "fma" if on_floats => self.float_arithmetic(mnemonic),
            "min" | "max" if on_floats => self.float_extreme(mnemonic == "min"),
            "abs" if on_floats => self.change_sign(Alu::FAbs),
            "neg" if on_floats => self.change_sign(Alu::FNeg),
            "div" if on_floats => self.float_divide(),
            "rcp" => self.reciprocal(),
            "sqrt" => self.square_root(),
            "rsqrt" => self.approximate(Math::Rsqrt),
            "sin" => self.approximate(Math::Sin),
            "cos" => self.approximate(Math::Cos),
            "lg2" => self.approximate(Math::Log2),
            "ex2" => self.approximate(Math::Exp2),
            "tanh" => self.approximate(Math::Tanh),
            "copysign" => self.copy_sign(),
            "testp" => self.classify(),

            "add" | "addc" => self.add_or_subtract(Alu::Add, mnemonic == "addc"),
            "sub" | "subc" => self.add_or_subtract(Alu::Sub, mnemonic == "subc"),
            "mul" | "mul24" => self.multiply(mnemonic == "mul24"),
            "mad" | "mad24" | "madc" => self.multiply_add(mnemonic),
            "div" => self.divide(Alu::DivS, Alu::DivU),
            "rem" => self.divide(Alu::RemS, Alu::RemU),
            "min" => self.extreme(Alu::MinS, Alu::MinU),
            "max" => self.extreme(Alu::MaxS, Alu::MaxU),
            "abs" | "neg" => self.negate(mnemonic == "abs"),
            "sad" => self.add_distance(),
            "dp4a" => self.dot_product(4),
            "dp2a" => self.dot_product(2),

            "and" => self.logic(Alu::And),
            "or" => self.logic(Alu::Or),
            "xor" => self.logic(Alu::Xor),
            "not" | "cnot" => self.invert(mnemonic == "cnot"),
            "lop3" => self.truth_table(),
            "shl" | "shr" => self.shift(mnemonic == "shl"),
            "shf" => self.funnel_shift(),
            "popc" => self.count_bits(Alu::CountOnes),
            "clz" => self.count_bits(Alu::LeadingZeros),
            "brev" => self.reverse_bits(),
            "bfind" => self.find_top_bit(),
            "fns" => self.find_nth_bit(),
            "bfe" => self.extract_field(),
            "bfi" => self.insert_field(),
            "bmsk" => self.field_mask(),
            "szext" => self.extend_field(),
            "prmt" => self.permute_bytes(),

            "setp" => self.set_predicate(),
            "set" => self.set_number(),
            "selp" => self.select_by_predicate(),
            "slct" => self.select_by_sign(),
            "cvt" => self.convert(),

            "mov" => self.copy(),
            "ld" | "ldu" => self.load(),
            "st" | "red" if self.is_posted() => self.post(mnemonic == "red"),
            "st" => self.store(),
            "cvta" => self.convert_address(),
            "isspacep" => self.test_space(),
            "cp" => self.async_copy(),
            "tensormap" => self.tensor_map(),
            "mapa" => self.map_address(),
            "getctarank" => self.rank_of_address(),
            "mbarrier" => self.mbarrier(),
            "atom" | "red" => self.atomic(mnemonic == "atom"),
            "membar" | "fence" => self.fence(),
            "bar" | "barrier" => self.barrier(),

            "shfl" => self.shuffle(),
            "vote" => self.vote(),
            "match" => self.match_lanes(),
            "redux" => self.reduce_lanes(),
            "activemask" => self.active_mask(),
            "elect" => self.elect(),
            "ldmatrix" => self.load_matrix(),
            "stmatrix" => self.store_matrix(),
            "movmatrix" => self.move_matrix(),
            "mma" => self.multiply_matrices(),
            "wmma" => self.warp_matrix(),
            "wgmma" => self.warpgroup(),
            "setmaxnreg" => self.set_register_count(),

            "bra" => self.branch(),
            "brx" => self.branch_by_index(),
            "call" => self.call(),
            "ret" | "exit" | "trap" | "brkpt" => self.stop(mnemonic),
            "createpolicy" => self.create_policy(),
            // Hints. A launch starts after the last has ended, so `griddepcontrol` has no wait.
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "nanosleep" | "pmevent"
            | "griddepcontrol" => {
                self.modifiers.ignore(|_| true);
                Ok(())
            }
            _ => self.video(mnemonic).unwrap_or_else(|| Err(refusal(mnemonic, self.opcode))),
        }
    }

    fn stop(&mut self, mnemonic: &str) -> Result<()> {
        self.modifiers.flag("uni");
        self.exactly::<0>()?;
        match mnemonic {
            "exit" if !self.function.is_entry => self.end_block(Op::Exit, &[]),
            "exit" | "ret" => self.leave()?,
            _ => self.fault(Class::Assert, &format!("the kernel ran `{mnemonic}`")),
        }
        Ok(())
    }
}

fn refusal(mnemonic: &str, opcode: &str) -> Diagnostic {
    let family = match mnemonic {
        "tex" | "tld4" | "txq" | "istypep" => "textures",
        "suld" | "sust" | "sured" | "suq" => "surfaces",
        "clusterlaunchcontrol" => "requests to cancel a cluster",
        "tcgen05" => "operations on tensor memory",
        "multimem" => "addresses on several devices",
        "alloca" | "stacksave" | "stackrestore" => "stack frames sized at run time",
        _ => return unsupported(format!("the instruction `{opcode}` is not supported")),
    };
    unsupported(format!("{family} are not supported, and the kernel uses `{opcode}`"))
}
