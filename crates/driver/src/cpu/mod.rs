//! The host's own processor: its memory, and generated machine code run on a pool of threads.

mod contest;
#[cfg(unix)]
mod fenced;
mod memory;
mod pool;
mod runner;

#[cfg(unix)]
pub use fenced::Fenced;
pub use memory::Memory;
pub use runner::{Code, Runner};

/// What this processor lacks that generated code needs, if anything.
pub fn missing_feature() -> Option<&'static str> {
    #[cfg(target_arch = "x86_64")]
    {
        let features = [
            ("AVX2", is_x86_feature_detected!("avx2")),
            ("FMA", is_x86_feature_detected!("fma")),
            ("F16C", is_x86_feature_detected!("f16c")),
            ("BMI1", is_x86_feature_detected!("bmi1")),
            ("BMI2", is_x86_feature_detected!("bmi2")),
            ("LZCNT", is_x86_feature_detected!("lzcnt")),
            ("POPCNT", is_x86_feature_detected!("popcnt")),
        ];
        features.into_iter().find_map(|(name, present)| (!present).then_some(name))
    }
    #[cfg(not(target_arch = "x86_64"))]
    Some("x86-64")
}

/// How many threads this process can run at once.
pub fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
