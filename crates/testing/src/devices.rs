//! The devices on which a test runs its kernels.

use crate::require;
use std::sync::LazyLock;
use warpsmith::Device;

/// Listing the devices loads every driver, so it is done once.
static PRESENT: LazyLock<Vec<String>> = LazyLock::new(Device::names);

fn chosen() -> Option<String> {
    std::env::var("WARPSMITH_DEVICE").ok().filter(|name| !name.is_empty())
}

/// The device that `WARPSMITH_DEVICE` names, or else all that this machine has.
///
/// The checker comes first, so that a stray access is reported before it can crash the test.
pub fn device_names() -> Vec<String> {
    if let Some(name) = chosen() {
        return vec![name];
    }
    // This reports the gap if the list has no Vulkan device.
    have_vulkan();
    let mut names = PRESENT.clone();
    names.sort_by_key(|name| name != "check");
    names
}

/// Opens each of [`device_names`]. Unless one device was chosen, `round-trip` follows them: it
/// compiles each kernel to PTX, reads that back, and runs it on the checker.
pub fn devices() -> Vec<Device> {
    let mut names = device_names();
    if chosen().is_none() {
        names.push("round-trip".into());
    }
    names.iter().map(|name| Device::open(name).unwrap()).collect()
}

/// Whether there is a Vulkan device, as there must be in CI.
pub fn have_vulkan() -> bool {
    let is_present = PRESENT.iter().any(|name| name.starts_with("vulkan"));
    require(is_present, "a Vulkan device")
}
