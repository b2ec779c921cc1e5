//! The manual's commands, run as it gives them. Those for LLVM IR and ISPC have tests of their own.

use super::*;

/// Later pages use the files that earlier ones make.
const PAGES: [&str; 6] = [
    include_str!("../../../../README.md"),
    include_str!("../../../../docs/command.md"),
    include_str!("../../../../docs/checking.md"),
    include_str!("../../../../docs/ptx.md"),
    include_str!("../../../../docs/vulkan.md"),
    include_str!("../../../../docs/lz4.md"),
];

/// The language and the text of each fenced block.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|it| it.split_once('\n'))
}

impl Folder {
    /// Writes each block that starts with its file's name.
    pub fn write_sources(&self, page: &str) {
        for (_, source) in blocks(page) {
            if let Some(name) = source.lines().next().and_then(|line| line.strip_prefix("// ")) {
                fs::write(self.0.path().join(name), source).unwrap();
            }
        }
    }

    pub fn run_script(&self, script: &str) -> std::process::Output {
        let names = r#"set -o pipefail; clang() { clang-19 "$@"; }; warpsmith() { "$0" "$@"; }; "#;
        let mut shell = Command::new("bash");
        shell.args(["-ec", &format!("{names}{script}"), env!("CARGO_BIN_EXE_warpsmith")]);
        shell.current_dir(self.0.path()).output().unwrap()
    }
}

#[test]
fn each_command_works_or_fails_as_its_page_shows() {
    if !have("nvcc") {
        return;
    }
    let folder = Folder::new();
    folder.save("x.npy", floats(&[1000], &[2.0; 1000]));
    folder.save("y.npy", floats(&[1000], &[1.0; 1000]));
    fs::write(folder.0.path().join("pages.bin"), PAGES.concat()).unwrap();
    let (here, mut failures) = (format!("{}/", folder.0.path().display()), 0);
    for page in PAGES {
        folder.write_sources(page);
        let lines = blocks(page).filter(|it| it.0 == "sh").flat_map(|it| it.1.lines());
        for line in lines.filter(|it| it.starts_with("warpsmith ") || it.starts_with("nvcc ")) {
            let ran = folder.run_script(line);
            let errors = String::from_utf8_lossy(&ran.stderr).replace(&here, "");
            let is_shown = blocks(page).any(|it| it == ("text", &errors));
            assert!(ran.status.success() || is_shown, "{line}: {errors}");
            failures += usize::from(is_shown);
        }
    }
    assert_eq!((failures, folder.load("out.npy")), (1, floats(&[1000], &[6.0; 1000])));
}
