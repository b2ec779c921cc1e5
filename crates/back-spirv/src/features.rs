//! What a Vulkan device may lack.

use spirv::Capability;

macro_rules! features {
    ($($feature:ident = $name:literal $(for $capability:ident)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Feature {
            $($feature,)*
        }

        impl Feature {
            pub const ALL: &[Self] = &[$(Self::$feature),*];

            /// The name of the feature, property or flag in Vulkan's specification.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$feature => $name,)*
                }
            }

            /// The feature that a module needs if it declares this capability.
            pub(crate) fn behind(capability: Capability) -> Option<Self> {
                match capability {
                    $($(Capability::$capability => Some(Self::$feature),)?)*
                    _ => None,
                }
            }
        }
    };
}

features! {
    Int8 = "shaderInt8" for Int8,
    Int16 = "shaderInt16" for Int16,
    Float16 = "shaderFloat16" for Float16,
    Float64 = "shaderFloat64" for Float64,
    Buffer8 = "storageBuffer8BitAccess" for StorageBuffer8BitAccess,
    Buffer16 = "storageBuffer16BitAccess" for StorageBuffer16BitAccess,
    SharedViews = "workgroupMemoryExplicitLayout" for WorkgroupMemoryExplicitLayoutKHR,
    SharedViews8 = "workgroupMemoryExplicitLayout8BitAccess"
        for WorkgroupMemoryExplicitLayout8BitAccessKHR,
    SharedViews16 = "workgroupMemoryExplicitLayout16BitAccess"
        for WorkgroupMemoryExplicitLayout16BitAccessKHR,
    SharedInt64Atomics = "shaderSharedInt64Atomics",
    BufferFloat32Add = "shaderBufferFloat32AtomicAdd",
    BufferFloat64Add = "shaderBufferFloat64AtomicAdd",
    SharedFloat32Add = "shaderSharedFloat32AtomicAdd",
    SharedFloat64Add = "shaderSharedFloat64AtomicAdd",
    FullSubgroups = "computeFullSubgroups" for GroupNonUniform,
    Votes = "VK_SUBGROUP_FEATURE_VOTE_BIT" for GroupNonUniformVote,
    Ballots = "VK_SUBGROUP_FEATURE_BALLOT_BIT" for GroupNonUniformBallot,
    Shuffles = "VK_SUBGROUP_FEATURE_SHUFFLE_BIT" for GroupNonUniformShuffle,
    Reductions = "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT" for GroupNonUniformArithmetic,
    Clusters = "VK_SUBGROUP_FEATURE_CLUSTERED_BIT" for GroupNonUniformClustered,
    MaximalReconvergence = "shaderMaximalReconvergence",
    SpecialValues16 = "shaderSignedZeroInfNanPreserveFloat16",
    SpecialValues32 = "shaderSignedZeroInfNanPreserveFloat32",
    SpecialValues64 = "shaderSignedZeroInfNanPreserveFloat64",
    RoundToEven16 = "shaderRoundingModeRTEFloat16",
    RoundToEven32 = "shaderRoundingModeRTEFloat32",
    RoundToEven64 = "shaderRoundingModeRTEFloat64",
    Subnormals16 = "shaderDenormPreserveFloat16",
    Subnormals32 = "shaderDenormPreserveFloat32",
    Subnormals64 = "shaderDenormPreserveFloat64",
}

impl Feature {
    /// Those that have one of these names.
    pub fn named(names: &[&str]) -> Vec<Self> {
        Self::ALL.iter().copied().filter(|feature| names.contains(&feature.name())).collect()
    }

    /// Whether every kernel runs without it, and gives the same results.
    pub const fn is_only_for_speed(self) -> bool {
        use Feature::*;
        matches!(self, BufferFloat32Add | BufferFloat64Add | SharedFloat32Add | SharedFloat64Add)
    }

    /// What a driver must promise for floats of this width to be IEEE's. Halves are only converted.
    pub(crate) const fn for_ieee(bits: u32) -> &'static [Self] {
        match bits {
            32 => &[Self::SpecialValues32, Self::RoundToEven32],
            64 => &[Self::SpecialValues64, Self::RoundToEven64],
            _ => &[],
        }
    }

    /// Whether a module that stands alone may count on it.
    pub(crate) const fn is_usual(self) -> bool {
        use Feature::*;
        !self.is_only_for_speed() && !matches!(self, Subnormals16 | Subnormals32 | Subnormals64)
    }
}

/// The extension of SPIR-V that defines a capability.
pub(crate) fn extension_for(capability: Capability) -> Option<&'static str> {
    use Capability::*;
    match capability {
        WorkgroupMemoryExplicitLayoutKHR => Some("SPV_KHR_workgroup_memory_explicit_layout"),
        CooperativeMatrixKHR => Some("SPV_KHR_cooperative_matrix"),
        AtomicFloat32AddEXT | AtomicFloat64AddEXT => Some("SPV_EXT_shader_atomic_float_add"),
        _ => None,
    }
}
