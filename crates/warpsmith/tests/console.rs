//! A launch prints and warns without the locks of the standard streams, which its caller may hold.

use std::sync::mpsc;
use std::time::Duration;
use warpsmith::prelude::*;

/// Only a deadlock takes this long.
const PATIENCE: Duration = Duration::from_secs(240);

/// Two threads that store one value get a warning from the checker.
#[kernel]
fn chatter(out: &mut [u32]) {
    println!("a kernel prints");
    out[0] = 7;
}

fn launch_everywhere() -> warpsmith::Result<()> {
    for name in Device::names() {
        let device = Device::open(&name)?;
        let mut out = device.zeros(1)?;
        chatter(&device, Grid::new([1; 3], [2, 1, 1]), &mut out)?;
        assert_eq!(out.to_vec()?, [7]);
    }
    #[cfg(feature = "ispc")]
    {
        let file = tempfile::Builder::new().suffix(".ispc").tempfile().unwrap();
        let text =
            r#"task void t() { print("a task prints\n"); } export void f() { launch[4] t(); }"#;
        std::fs::write(&file, text).unwrap();
        let function = warpsmith::Module::load(&file)?.function("f")?;
        // SAFETY: it touches no memory.
        unsafe { function.launch(&Device::open("cpu")?, Grid::over(1), &[]) }?;
    }
    Ok(())
}

#[test]
fn a_launch_ends_while_another_thread_holds_both_streams() {
    let held = (std::io::stdout().lock(), std::io::stderr().lock());
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(launch_everywhere()));
    let outcome = receiver.recv_timeout(PATIENCE);
    drop(held);
    assert_eq!(outcome, Ok(Ok(())));
}
