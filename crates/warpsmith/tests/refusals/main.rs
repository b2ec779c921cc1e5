//! What kernels cannot do is a compile error on the right line, which says what to write instead.
//!
//! In `cases/`, each line that must be refused ends in `// error: words`, and no other may be.
//! Snapshots of whole messages would change with each release of rustc.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The library that cargo built for this test, which lies beside it.
fn library(folder: &Path) -> PathBuf {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libwarpsmith-") && name.ends_with(".rlib")
    };
    files.filter(is_ours).max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap()
}

/// The text of rustc's errors, by the line that each points at.
fn errors(case: &Path, edition: &str) -> BTreeMap<usize, String> {
    let (program, scratch) = (std::env::current_exe().unwrap(), tempfile::tempdir().unwrap());
    let folder = program.parent().unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition", edition, "--emit=llvm-ir", "--color=never", "-L"]).arg(folder);
    rustc.arg(format!("--extern=warpsmith={}", library(folder).display()));
    let ran = rustc.arg("--out-dir").arg(scratch.path()).arg(case).output().unwrap();

    let (text, mut errors) = (String::from_utf8_lossy(&ran.stderr), BTreeMap::<_, String>::new());
    for error in text.split("\n\n").filter(|block| block.starts_with("error")) {
        let place = error.split_once(&format!("--> {}:", case.display()));
        if let Some((line, _)) = place.and_then(|(_, rest)| rest.split_once(':')) {
            // The quoted source holds the very words that are looked for.
            let words = error.lines().filter(|line| !line.contains("// error: "));
            errors.entry(line.parse().unwrap()).or_default().extend(words);
        }
    }
    assert_eq!(ran.status.success(), errors.is_empty(), "{text}");
    errors
}

fn check(name: &str, edition: &str) {
    let case = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/refusals/cases").join(name);
    let mut errors = errors(&case, edition);
    for (number, line) in (1..).zip(std::fs::read_to_string(&case).unwrap().lines()) {
        if let Some((_, words)) = line.split_once("// error: ") {
            let error = errors.remove(&number).unwrap_or_default();
            assert!(error.contains(words), "line {number} lacks `{words}`: {error}");
        }
    }
    assert!(errors.is_empty(), "{errors:#?}");
}

#[test]
fn syntax() {
    check("syntax.rs", "2024");
}

#[test]
fn calls() {
    check("calls.rs", "2024");
}

#[test]
fn lookalikes() {
    check("lookalikes.rs", "2024");
}

#[test]
fn instances() {
    check("instances.rs", "2024");
}

#[test]
fn types() {
    check("types.rs", "2024");
}

#[test]
fn nothing_is_refused_in_a_strict_crate_of_either_edition() {
    check("accepted.rs", "2021");
    check("accepted.rs", "2024");
}
