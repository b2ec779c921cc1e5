//! Checks that run no kernel.

use super::setup::{CROSS_TARGETS, cross_toolchain};
use crate::Result;
use crate::command::cmd;
use crate::environment::{Environment, entries};
use crate::need::Need::Program;
use crate::step::{Step, step};
use std::collections::BTreeSet;
use std::path::PathBuf;

const PYTHON_FOLDERS: [&str; 3] = ["scripts", "conformance", "crates/bench"];
/// What `warpsmith` may depend on without its default features, itself included.
const MOST_CRATES: usize = 50;

pub fn steps(environment: &Environment) -> Vec<Step> {
    let python = python_sources(environment);
    let cross_check = cmd("cargo check --locked --target-dir target/cross --package warpsmith-cli")
        .args(CROSS_TARGETS.map(|target| format!("--target={target}")))
        .env("RUSTC", environment.cross_rustc());
    let describe_api = cmd("scripts/public-api").env("RUSTDOCFLAGS", "-Dwarnings");
    vec![
        step("fmt").run(cmd("cargo fmt --all --check")),
        step("ruff").needs([Program("ruff")]).run(cmd("ruff check").args(&python)),
        step("mypy")
            .needs([Program("mypy")])
            .run(cmd("mypy --strict --scripts-are-modules").args(&python)),
        step("check")
            .run(cmd("cargo check --locked --workspace"))
            .run(cmd("cargo check --locked --package warpsmith --no-default-features"))
            .run(cmd("cargo check --locked -p warpsmith --no-default-features --features ispc")),
        step("clippy").run(cmd("cargo clippy --locked --workspace --all-targets -- -D warnings")),
        step("dependencies")
            .call("warpsmith needs few crates without its default features", count_crates)
            .call("no crate needs a C compiler", forbid_c_compiler),
        step("public-api")
            .needs([Program("python3")])
            .build()
            .run(describe_api.output_to("target/public-api.txt"))
            .run(cmd("diff -u .ci/public-api.txt target/public-api.txt")),
        step("cross").needs([cross_toolchain(environment)]).run(cross_check),
    ]
}

/// Modules, packages, and scripts with no extension, which the linters would not find themselves.
fn python_sources(environment: &Environment) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for folder in PYTHON_FOLDERS {
        for path in entries(&environment.root.join(folder)) {
            let is_module = path.extension().is_some_and(|it| it == "py");
            let is_package = path.join("__init__.py").is_file();
            let text = std::fs::read(&path).unwrap_or_default();
            if is_module || is_package || text.starts_with(b"#!/usr/bin/env python3") {
                sources.push(path.strip_prefix(&environment.root).unwrap_or(&path).to_owned());
            }
        }
    }
    sources
}

/// The name and version of each crate in a tree.
fn crates(selection: &str, environment: &Environment) -> Result<BTreeSet<(String, String)>> {
    let tree = cmd(format!("cargo tree {selection} --prefix none")).read(environment)?;
    let mut crates = BTreeSet::new();
    for line in tree.lines() {
        let mut words = line.split(' ');
        if let (Some(name), Some(version)) = (words.next(), words.next()) {
            crates.insert((name.into(), version.into()));
        }
    }
    Ok(crates)
}

fn count_crates(environment: &Environment) -> Result<()> {
    let selection = "--package warpsmith --no-default-features --edges normal,build";
    let count = crates(selection, environment)?.len();
    println!("it needs {count}");
    if count > MOST_CRATES {
        return Err(format!("warpsmith needs {count} crates, which is over {MOST_CRATES}").into());
    }
    Ok(())
}

fn forbid_c_compiler(environment: &Environment) -> Result<()> {
    if crates("--workspace", environment)?.iter().any(|(name, _)| name == "cc") {
        return Err("a crate depends on `cc`; `cargo tree --invert cc` shows which".into());
    }
    Ok(())
}
