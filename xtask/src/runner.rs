//! Runs steps, and ends with a summary in which nothing that was left out is hidden.

use crate::environment::{Environment, is_ci};
use crate::need::Need;
use crate::step::Step;
use crate::tasks::Task;
use std::collections::BTreeSet;
use std::fs;
use std::time::Instant;

pub struct Chosen {
    pub task: &'static Task,
    pub step: Step,
    /// Whether the command line named it, and not just its task.
    pub is_named: bool,
}

impl Chosen {
    /// The arguments that run it alone.
    fn title(&self) -> String {
        format!("{} {}", self.task.name, self.step.name)
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Passed,
    Skipped(String),
    Failed(String),
}

pub fn list(chosen: &[Chosen], environment: &Environment) {
    println!("environment");
    for (name, value) in environment.variables() {
        println!("    {name}={}", value.display());
    }
    for each in chosen {
        let step = &each.step;
        println!("{}", each.title());
        if step.is_long {
            println!("    # only when it is named");
        }
        if !step.needs.is_empty() {
            println!("    # needs {}", in_words(&step.needs));
        }
        if !step.provides.is_empty() {
            println!("    # unless it finds {}", in_words(&step.provides));
        }
        for action in &step.actions {
            println!("    {action}");
        }
    }
}

/// Carries on after a failure, so that one run shows them all. Gives false if there was one.
pub fn run(chosen: &[Chosen], environment: &Environment) -> bool {
    let start = Instant::now();
    let mut summary = Vec::new();
    let mut failures = 0;
    for (index, each) in chosen.iter().enumerate() {
        let title = each.title();
        println!("== [{}s] {title}", start.elapsed().as_secs());
        let step_start = Instant::now();
        let verdict = attempt(each, environment, is_ci());
        let seconds = step_start.elapsed().as_secs();
        summary.push(match &verdict {
            Verdict::Passed => format!("ok       {title}, in {seconds} s"),
            Verdict::Skipped(why) => format!("skipped  {title}: {why}"),
            Verdict::Failed(why) => format!("FAILED   {title}: {why}"),
        });
        for lack in take_skips(environment) {
            summary.push(format!("skipped  {title}: the tests that need {lack}"));
        }
        if let Verdict::Failed(why) = verdict {
            eprintln!("error: {why}");
            failures += 1;
            if each.task.is_prerequisite {
                let rest = chosen[index + 1..].iter();
                summary.extend(rest.map(|it| format!("skipped  {}: {title} failed", it.title())));
                break;
            }
        }
    }
    println!("\n== [{}s] summary\n{}", start.elapsed().as_secs(), summary.join("\n"));
    if failures > 0 {
        println!("== {failures} failed");
    }
    failures == 0
}

fn attempt(chosen: &Chosen, environment: &Environment, is_ci: bool) -> Verdict {
    let step = &chosen.step;
    if step.is_long && !chosen.is_named {
        return Verdict::Skipped("it is long, and runs only when it is named".into());
    }
    if !step.provides.is_empty() && step.provides.iter().all(|it| it.is_met(environment)) {
        return Verdict::Passed;
    }
    let lacking: Vec<_> = step.needs.iter().filter(|it| !it.is_met(environment)).cloned().collect();
    if !lacking.is_empty() {
        let why = format!("it needs {}", in_words(&lacking));
        let must_run = is_ci && !lacking.iter().any(Need::is_optional);
        return if must_run { Verdict::Failed(why) } else { Verdict::Skipped(why) };
    }
    for action in &step.actions {
        println!("$ {action}");
        if let Err(error) = action.perform(environment) {
            return Verdict::Failed(error.to_string());
        }
    }
    Verdict::Passed
}

/// What tests have reported as lacking since the last call.
fn take_skips(environment: &Environment) -> BTreeSet<String> {
    let Ok(log) = fs::read_to_string(&environment.skip_log) else { return BTreeSet::new() };
    // A log that stays would only repeat its lines under the next step.
    let _ = fs::remove_file(&environment.skip_log);
    log.lines().map(String::from).collect()
}

fn in_words(needs: &[Need]) -> String {
    needs.iter().map(Need::to_string).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::cmd;
    use crate::step::step;

    fn verdict(step: Step, is_ci: bool) -> Verdict {
        let task = &crate::tasks::named("test").unwrap()[0];
        attempt(&Chosen { task, step, is_named: false }, &Environment::new().unwrap(), is_ci)
    }

    #[test]
    fn a_missing_tool_is_a_skip_except_in_ci() {
        let needy = || step("needy").needs([Need::Program("no-such-program")]);
        let why = || "it needs `no-such-program`".to_owned();
        assert_eq!(verdict(needy(), false), Verdict::Skipped(why()));
        assert_eq!(verdict(needy(), true), Verdict::Failed(why()));
    }

    #[test]
    fn what_the_user_supplies_may_be_missing_in_ci() {
        let optional = step("optional").needs([Need::Supplied("a corpus", false)]);
        assert_eq!(verdict(optional, true), Verdict::Skipped("it needs a corpus".into()));
    }

    #[test]
    fn a_bad_status_or_a_missing_line_fails_the_step() {
        let passes = |command| verdict(step("one").run(command), false) == Verdict::Passed;
        let cargo = |flag| cmd("cargo").arg(flag);
        assert!(passes(cargo("--version").must_print(&["cargo", "."])));
        assert!(!passes(cargo("--version").must_print(&["cargo", "no such text"])));
        assert!(!passes(cargo("--no-such-flag").must_print(&["error"])));
        assert!(!passes(cmd("no-such-program")));
    }
}
