//! Vulkan that is missing, or that fails.

use super::*;

impl Folder {
    /// The exit status and all that it printed.
    fn run_with(&self, variable: &str, line: &str) -> (Option<i32>, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
        command.env(variable, self.0.path()).env_remove("WARPSMITH_DEVICE");
        let ran = command.args(line.split(' ')).current_dir(self.0.path()).output().unwrap();
        (ran.status.code(), String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap())
    }
}

#[test]
fn a_missing_loader_or_driver_is_named_and_passed_over() {
    let folder = Folder::new();
    fs::write(folder.0.path().join("libvulkan.so.1"), "").unwrap();
    for (variable, cause) in [("LD_LIBRARY_PATH", "Vulkan loader"), ("VK_DRIVER_FILES", "Vulkan")] {
        let run = |line| folder.run_with(variable, line);
        let (status, said) = run("run k.ptx --kernel scale --device vulkan -- 2 x.npy");
        assert!(status == Some(2) && said.contains(cause) && said.contains("installed"), "{said}");
        assert!(run("devices").1.contains("vulkan    not available"));
        assert_eq!(run("run k.ptx --kernel scale --block 1 -- 2 x.npy"), (Some(0), String::new()));
    }
}

#[test]
fn no_submission_fails_in_silence() {
    if !warpsmith_testing::have_vulkan() {
        return;
    }
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let loader = maps.split_whitespace().find(|it| it.contains("/libvulkan.so")).unwrap();
    let folder = Folder::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/failing_loader.c");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", source, &format!("-DREAL={loader:?}"), "-o", "libvulkan.so.1"]);
    assert!(cc.current_dir(folder.0.path()).status().unwrap().success());

    let line = "run k.ptx --kernel scale --device vulkan --block 1 --save=1=out.npy -- 2 x.npy";
    for good in 0.. {
        let (status, cause) = [(-4, "device was lost"), (-2, "OUT_OF_DEVICE_MEMORY")][good % 2];
        fs::write(folder.0.path().join("plan"), format!("{good} {status}")).unwrap();
        let (status, said) = folder.run_with("LD_LIBRARY_PATH", line);
        let is_saved = folder.0.path().join("out.npy").exists();
        if said.is_empty() {
            return assert!(status == Some(0) && is_saved && good > 3);
        }
        assert!(status == Some(2) && said.contains(cause) && !is_saved, "{good}: {said}");
    }
}
