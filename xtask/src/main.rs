//! `cargo xtask`: every check of the project, as steps that can be listed and run alone.
//!
//! The steps are data, in `tasks/`. CONTRIBUTING.md is the guide.

#![forbid(unsafe_code)]

mod command;
mod environment;
mod need;
mod runner;
mod step;
mod tasks;

use environment::Environment;
use runner::Chosen;
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const HELP: &str = "\
usage: cargo xtask TASK [STEP]... [--list]

  setup         installs the outside tools that tests use
  lint          checks formatting, warnings, dependencies and the public interface
  test          runs the workspace's tests, and the fuzzers for a short while
  conformance   runs whole kernels, the GPU bundle and the installed command
  bench         takes the figures of docs/performance.md
  ci            setup, lint, test and conformance

With no STEP, it runs them all. `cases` also names `cases/ptx`, and so on.
`--list` prints the steps' commands and their environment, and runs nothing.";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if args.iter().any(|arg| arg == "--help" || arg == "-h") {
        println!("{HELP}");
        return ExitCode::SUCCESS;
    }
    match run(&args) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Gives false if a step failed.
fn run(args: &[String]) -> Result<bool> {
    let words: Vec<&str> = args.iter().map(String::as_str).filter(|&arg| arg != "--list").collect();
    let Some((&task, names)) = words.split_first() else {
        return Err(format!("name a task\n\n{HELP}").into());
    };
    let environment = Environment::new()?;
    let chosen = choose(task, names, &environment)?;
    if args.iter().any(|arg| arg == "--list") {
        runner::list(&chosen, &environment);
        return Ok(true);
    }
    Ok(runner::run(&chosen, &environment))
}

fn choose(task: &str, names: &[&str], environment: &Environment) -> Result<Vec<Chosen>> {
    let tasks = tasks::named(task).ok_or_else(|| format!("there is no task `{task}`\n\n{HELP}"))?;
    let mut all = Vec::new();
    for task in tasks {
        for step in (task.steps)(environment) {
            let is_named = names.iter().any(|name| step.answers_to(name));
            all.push(Chosen { task, step, is_named });
        }
    }
    if let Some(name) = names.iter().find(|name| !all.iter().any(|it| it.step.answers_to(name))) {
        let known: Vec<_> = all.iter().map(|it| it.step.name.as_str()).collect();
        return Err(format!("`{task}` has no step `{name}`; it has {}", known.join(", ")).into());
    }
    all.retain(|it| names.is_empty() || it.is_named);
    Ok(all)
}
