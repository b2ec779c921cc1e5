//! Functions that call themselves.

use crate::{devices, load, run};
use warpsmith::{DeviceKind, ErrorKind, Result};

/// Instances leave at different depths, and each call lends the next one an array of its own.
const SOURCE: &str = "
    static int fibonacci(int n) {
        if (n < 2) return n;
        return fibonacci(n - 1) + fibonacci(n - 2);
    }
    static uniform int nest(uniform int depth, uniform int outer[]) {
        uniform int own[3] = { depth, depth, depth };
        outer[depth % 3] += 10;
        uniform int inner = depth > 0 ? nest(depth - 1, own) : 0;
        return inner + own[0] + own[1] + own[2];
    }
    export void f(uniform int out[]) {
        foreach (i = 0 ... 12) out[i] = fibonacci(i);
        out[12] = nest(out[0] + 4, out + 13);
    }";

#[test]
fn the_cpu_and_the_checker_run_them_and_gpus_refuse() -> Result<()> {
    let module = load(SOURCE)?;
    for device in devices() {
        let found = run(&module, &device, 16);
        let is_host = matches!(device.kind(), DeviceKind::Cpu | DeviceKind::Check);
        if is_host && device.name() != "round-trip" {
            let nested = 3 * (4 + 3 + 2 + 1) + 4 * 10;
            assert_eq!(found?, [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, nested, 0, 10, 0]);
            continue;
        }
        let error = found.unwrap_err();
        let text = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(text.contains("recursion") && text.contains("test.ispc:"), "{text}");
    }
    Ok(())
}
