//! A step: the smallest part of a task that can be run alone.

use crate::Result;
use crate::command::{Cmd, cmd};
use crate::environment::Environment;
use crate::need::Need;
use std::fmt;

pub struct Step {
    pub name: String,
    /// Without these it is skipped.
    pub needs: Vec<Need>,
    /// If it has any of these and all are met, there is nothing left for it to do.
    pub provides: Vec<Need>,
    /// A long step runs only when it is named.
    pub is_long: bool,
    pub actions: Vec<Action>,
}

pub enum Action {
    Run(Cmd),
    /// A description, and the function that does it.
    Call(&'static str, fn(&Environment) -> Result<()>),
}

pub fn step(name: impl Into<String>) -> Step {
    Step {
        name: name.into(),
        needs: Vec::new(),
        provides: Vec::new(),
        is_long: false,
        actions: Vec::new(),
    }
}

impl Step {
    pub fn needs(mut self, needs: impl IntoIterator<Item = Need>) -> Self {
        self.needs.extend(needs);
        self
    }

    pub fn provides(mut self, needs: impl IntoIterator<Item = Need>) -> Self {
        self.provides.extend(needs);
        self
    }

    pub fn long(self) -> Self {
        Self { is_long: true, ..self }
    }

    pub fn run(mut self, command: Cmd) -> Self {
        self.actions.push(Action::Run(command));
        self
    }

    pub fn run_each(self, commands: impl IntoIterator<Item = Cmd>) -> Self {
        commands.into_iter().fold(self, Self::run)
    }

    pub fn call(mut self, what: &'static str, function: fn(&Environment) -> Result<()>) -> Self {
        self.actions.push(Action::Call(what, function));
        self
    }

    /// Brings the programs in `target/debug` up to date. It selects what `cargo test --workspace`
    /// does, since other packages would mean other features, and so a second build of everything.
    pub fn build(self) -> Self {
        self.run(cmd("cargo build --quiet --locked --workspace --lib --bins --examples"))
    }

    /// Whether `name` is its own name, or that of its group: the part before the `/`.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.name.split('/').next() == Some(name)
    }
}

impl Action {
    pub fn perform(&self, environment: &Environment) -> Result<()> {
        match self {
            Self::Run(command) => command.run(environment),
            Self::Call(_, function) => function(environment),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(command) => command.fmt(f),
            Self::Call(what, _) => write!(f, "# {what}"),
        }
    }
}
