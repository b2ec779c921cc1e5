//! The generations of x86-64 that code can be made for, and the vector unit of each.

use crate::PADDING;
use crate::legalise::{has_vector_form, legalise};
use crate::registers::registers;
use warpsmith_back_cpu::VectorUnit;
use warpsmith_ir::Alu::{FloatToSigned, FloatToUnsigned, SignedToFloat, UnsignedToFloat};

/// Each has all that those before it have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// With FMA, F16C, BMI1, BMI2, LZCNT and POPCNT.
    #[default]
    Avx2,
    /// AVX-512 as Skylake has it: F, CD, DQ, BW and VL.
    Avx512,
    /// As Ice Lake and Zen 4 have it: also VBMI, VBMI2, VNNI and VPOPCNTDQ.
    Avx512Icl,
}

const AVX2: VectorUnit = VectorUnit {
    vector_bytes: 32,
    vectors_in_flight: 2,
    narrowest_bits: 32,
    scatters: false,
    compresses: false,
    interleaves: false,
    table_bytes: 64,

    has_vector_form,
    legalise: |function| legalise(function, Level::Avx2),
    registers: |class| registers(class, Level::Avx2),
    narrower: None,
};

const AVX512: VectorUnit = VectorUnit {
    vector_bytes: 64,
    vectors_in_flight: 2,
    narrowest_bits: 8,
    scatters: true,
    compresses: true,
    interleaves: true,
    table_bytes: PADDING as u32,

    has_vector_form: |alu, from, to| {
        let converts =
            matches!(alu, FloatToSigned | FloatToUnsigned | SignedToFloat | UnsignedToFloat);
        converts || has_vector_form(alu, from, to)
    },
    legalise: |function| legalise(function, Level::Avx512),
    registers: |class| registers(class, Level::Avx512),
    narrower: Some(&AVX2),
};

const AVX512_ICL: VectorUnit =
    VectorUnit { legalise: |function| legalise(function, Level::Avx512Icl), ..AVX512 };

impl Level {
    pub const ALL: [Self; 3] = [Self::Avx2, Self::Avx512, Self::Avx512Icl];

    /// As ispc's targets begin.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512skx",
            Self::Avx512Icl => "avx512icl",
        }
    }

    /// Those that this processor can run, from the lowest.
    pub fn present() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|level| level.missing_feature().is_none())
    }

    /// What this processor lacks for code of this level, if anything.
    pub fn missing_feature(self) -> Option<&'static str> {
        #[cfg(target_arch = "x86_64")]
        {
            let features = [
                (Self::Avx2, "AVX2", is_x86_feature_detected!("avx2")),
                (Self::Avx2, "FMA", is_x86_feature_detected!("fma")),
                (Self::Avx2, "F16C", is_x86_feature_detected!("f16c")),
                (Self::Avx2, "BMI1", is_x86_feature_detected!("bmi1")),
                (Self::Avx2, "BMI2", is_x86_feature_detected!("bmi2")),
                (Self::Avx2, "LZCNT", is_x86_feature_detected!("lzcnt")),
                (Self::Avx2, "POPCNT", is_x86_feature_detected!("popcnt")),
                (Self::Avx512, "AVX-512", is_x86_feature_detected!("avx512f")),
                (Self::Avx512, "AVX-512 CD", is_x86_feature_detected!("avx512cd")),
                (Self::Avx512, "AVX-512 DQ", is_x86_feature_detected!("avx512dq")),
                (Self::Avx512, "AVX-512 BW", is_x86_feature_detected!("avx512bw")),
                (Self::Avx512, "AVX-512 VL", is_x86_feature_detected!("avx512vl")),
                (Self::Avx512Icl, "VBMI", is_x86_feature_detected!("avx512vbmi")),
                (Self::Avx512Icl, "VBMI2", is_x86_feature_detected!("avx512vbmi2")),
                (Self::Avx512Icl, "VNNI", is_x86_feature_detected!("avx512vnni")),
                (Self::Avx512Icl, "VPOPCNTDQ", is_x86_feature_detected!("avx512vpopcntdq")),
            ];
            let mut missing = features.into_iter().filter(|&(level, _, has)| level <= self && !has);
            missing.next().map(|(_, name, _)| name)
        }
        #[cfg(not(target_arch = "x86_64"))]
        Some("x86-64")
    }

    pub(crate) fn unit(self) -> &'static VectorUnit {
        match self {
            Self::Avx2 => &AVX2,
            Self::Avx512 => &AVX512,
            Self::Avx512Icl => &AVX512_ICL,
        }
    }

    /// A gang that would not fill a `zmm` register runs as AVX2 code.
    pub(crate) fn for_gang(self, lanes: u32) -> Self {
        let is_narrow = self.unit().for_gang(lanes).lanes() == AVX2.lanes();
        if is_narrow { Self::Avx2 } else { self }
    }

    pub fn vector_bytes(self) -> u32 {
        self.unit().vector_bytes
    }

    /// Whether there are 32 `zmm` registers, and bools live in mask registers.
    pub fn is_avx512(self) -> bool {
        self >= Self::Avx512
    }
}
