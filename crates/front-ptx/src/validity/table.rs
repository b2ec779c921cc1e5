//! Reads a table of instruction forms, and finds those that an opcode has.

use rustc_hash::{FxHashMap, FxHashSet};

type Word = &'static str;

/// One of some words.
struct Choice {
    words: Vec<Word>,
    is_optional: bool,
}

pub struct Form {
    modifiers: Vec<Choice>,
    types: Vec<Choice>,
    pub operands: Vec<Word>,
    /// Whether more operands may follow those.
    pub is_open: bool,
}

#[derive(Default)]
pub struct Table {
    forms: Vec<Form>,
    by_mnemonic: FxHashMap<Word, Vec<usize>>,
    modifiers: FxHashSet<Word>,
    types: FxHashSet<Word>,
}

impl Table {
    pub fn read(text: &'static str) -> Self {
        let (mut table, mut sets) = (Self::default(), FxHashMap::default());
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match line.split_once(" = ") {
                Some((name, words)) => _ = sets.insert(name, Choice::read(words, &sets).words),
                None => table.add(line, &sets),
            }
        }
        table
    }

    fn add(&mut self, line: &'static str, sets: &FxHashMap<Word, Vec<Word>>) {
        let mut fields = line.split(" :").map(str::split_whitespace);
        let mut field = || fields.next().expect("a form has four fields");
        let mut choices = || field().map(|text| Choice::read(text, sets)).collect::<Vec<_>>();
        let (mnemonics, modifiers, types) = (choices(), choices(), choices());
        let mut operands: Vec<_> = field().collect();
        let is_open = operands.pop_if(|last| *last == "..").is_some();
        for &mnemonic in &mnemonics[0].words {
            self.by_mnemonic.entry(mnemonic).or_default().push(self.forms.len());
        }
        self.modifiers.extend(modifiers.iter().flat_map(|choice| &choice.words));
        self.types.extend(types.iter().flat_map(|choice| &choice.words));
        self.forms.push(Form { modifiers, types, operands, is_open });
    }

    pub fn has_mnemonic(&self, word: &str) -> bool {
        self.by_mnemonic.contains_key(word)
    }

    pub fn has_modifier(&self, word: &str) -> bool {
        self.modifiers.contains(word)
    }

    pub fn has_type(&self, word: &str) -> bool {
        self.types.contains(word)
    }

    /// The forms that an opcode has, or else what is wrong with it.
    pub fn find(
        &self,
        mnemonic: &str,
        modifiers: &[&str],
        types: &[&str],
    ) -> Result<Vec<&Form>, String> {
        let all = self.by_mnemonic[mnemonic].iter().map(|&index| &self.forms[index]);
        let typed: Vec<_> = all.filter(|form| form.has_types(types)).collect();
        let found: Vec<_> = typed.iter().copied().filter(|form| form.takes(modifiers)).collect();
        match (found.is_empty(), typed.is_empty()) {
            (false, _) => Ok(found),
            (_, true) if types.is_empty() => Err("needs a type".into()),
            (_, true) => Err("has a type that the instruction does not take".into()),
            _ => Err(explain(&typed, modifiers)),
        }
    }
}

/// Why none of these forms takes the modifiers.
fn explain(forms: &[&Form], modifiers: &[&str]) -> String {
    let is_foreign = |word: &&&str| forms.iter().all(|form| !form.knows(word));
    if let Some(word) = modifiers.iter().find(is_foreign) {
        return format!("cannot take `.{word}`");
    }
    let nearest = forms.iter().find(|form| modifiers.iter().all(|word| form.knows(word)));
    let is_missing = |choice: &&Choice| !choice.is_optional && choice.count(modifiers) == 0;
    match nearest.and_then(|form| form.modifiers.iter().find(is_missing)) {
        Some(Choice { words, .. }) if words.len() == 1 => format!("needs `.{}`", words[0]),
        Some(Choice { words, .. }) => format!("needs one of `.{}`", words.join("`, `.")),
        None => "has modifiers that do not go together".into(),
    }
}

impl Choice {
    fn read(text: Word, sets: &FxHashMap<Word, Vec<Word>>) -> Self {
        let expand = |word| sets.get(word).cloned().unwrap_or_else(|| vec![word]);
        let words = text.trim_end_matches('?').split('|').flat_map(expand).collect();
        Self { words, is_optional: text.ends_with('?') }
    }

    fn count(&self, given: &[&str]) -> usize {
        given.iter().filter(|word| self.words.contains(word)).count()
    }
}

impl Form {
    fn has_types(&self, types: &[&str]) -> bool {
        let mut pairs = self.types.iter().zip(types);
        self.types.len() == types.len() && pairs.all(|(choice, ty)| choice.words.contains(ty))
    }

    fn knows(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|choice| choice.words.contains(&modifier))
    }

    fn takes(&self, modifiers: &[&str]) -> bool {
        let is_met = |choice: &Choice| match choice.count(modifiers) {
            0 => choice.is_optional,
            count => count == 1,
        };
        modifiers.iter().all(|word| self.knows(word)) && self.modifiers.iter().all(is_met)
    }

    pub fn takes_operands(&self, count: usize) -> bool {
        count == self.operands.len() || self.is_open && count > self.operands.len()
    }
}
