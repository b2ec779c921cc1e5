//! What the runtime offers beyond `warpsmith::Device`, whose own tests cover the rest. The CUDA
//! stand-in's tests run `streams` too.

mod launches;
mod streams;

use std::sync::LazyLock;
use warpsmith_runtime::Context;

fn contexts() -> Vec<Context> {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(Context::names);
    let names = NAMES.iter().map(String::as_str).chain(["round-trip"]);
    names.map(|name| Context::open(name).unwrap()).collect()
}
