//! Patterns for instructions. A pattern is the start of one, without its results: `load.shared`
//! matches any load of that space, and `mul _, 7i32` any product with seven.

use warpsmith_fuzz::directives;

fn matches(pattern: &str, line: &str) -> bool {
    let instruction = line.split_once(" = ").map_or(line, |(_, rest)| rest);
    let mut words = instruction.split([' ', ',']).filter(|word| !word.is_empty());
    let mut wanted = pattern.split([' ', ',']).filter(|word| !word.is_empty());
    wanted.all(|wanted| {
        let Some(word) = words.next() else { return false };
        let rest = word.strip_prefix(wanted);
        wanted == "_" || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    })
}

/// Holds the instructions of `ir` to the patterns of `file`.
pub fn check(file: &str, ir: &str) {
    let lines: Vec<_> = ir.lines().filter(|line| line.starts_with(' ')).collect();
    let mut rest = lines.iter();
    for (key, pattern) in directives(file) {
        let is_match = |line: &&&str| matches(pattern, line);
        let holds = match key.split_once(' ').unwrap_or((key, "")) {
            ("count", count) => lines.iter().filter(is_match).count() == count.parse().unwrap(),
            ("find", "") => rest.find(is_match).is_some(),
            ("next", "") => rest.next().as_ref().is_some_and(is_match),
            _ => true,
        };
        assert!(holds, "`{key}: {pattern}` does not hold of\n{ir}");
    }
}

#[test]
fn a_pattern_matches_whole_words_and_the_starts_of_opcodes() {
    assert!(matches("mul _, 7i32", "  v2: i32 = mul v1, 7i32"));
    assert!(matches("store.shared", "  store.shared.align4 v1, true, v2"));
    assert!(!matches("mul", "  v2: i32 = mul_high_u v1, 7i32"));
    assert!(!matches("mul _, 7i32", "  v2: i32 = mul v1, 8i32"));
}
