//! Choices, from the thread's generator. Each program seeds it first.

pub fn below(bound: usize) -> usize {
    fastrand::usize(..bound)
}

pub fn one_in(odds: usize) -> bool {
    below(odds) == 0
}

pub fn pick<T: Clone>(choices: &[T]) -> T {
    choices[below(choices.len())].clone()
}

/// One of the words, which spaces separate.
pub fn word(words: &'static str) -> &'static str {
    pick(&Vec::from_iter(words.split_ascii_whitespace()))
}

/// The text, or one time in `odds` nothing.
pub fn mostly(odds: usize, text: &str) -> &str {
    if one_in(odds) { "" } else { text }
}
