//! The steps of each task, in the order in which they run.

mod bench;
mod conformance;
mod lint;
mod setup;
mod test;

use crate::environment::Environment;
use crate::step::Step;

/// The command, as [`Step::build`] leaves it.
const WARPSMITH: &str = "target/debug/warpsmith";

pub struct Task {
    pub name: &'static str,
    pub steps: fn(&Environment) -> Vec<Step>,
    /// After a failure here, later steps could only fail for the same reason.
    pub is_prerequisite: bool,
}

/// CI runs all but the last.
static TASKS: [Task; 5] = [
    Task { name: "setup", steps: setup::steps, is_prerequisite: true },
    Task { name: "lint", steps: lint::steps, is_prerequisite: false },
    Task { name: "test", steps: test::steps, is_prerequisite: false },
    Task { name: "conformance", steps: conformance::steps, is_prerequisite: false },
    Task { name: "bench", steps: bench::steps, is_prerequisite: false },
];

pub fn named(name: &str) -> Option<&'static [Task]> {
    if name == "ci" {
        return Some(&TASKS[..TASKS.len() - 1]);
    }
    TASKS.iter().find(|task| task.name == name).map(std::slice::from_ref)
}
