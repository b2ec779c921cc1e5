//! Files that are cut, damaged, deep, huge, or saved in another way.

use crate::hopper::FORMS;
use crate::text::module;
use warpsmith_front_ptx::{MAX_SOURCE_BYTES, Module};
use warpsmith_ir::{Class, Diagnostic};

const SAMPLE: &str = include_str!("sample.ptx");

/// The printed IR of every kernel. It must be well formed, and an error must have a line.
fn read(source: &[u8]) -> Result<String, Diagnostic> {
    let kernels = Module::parse("test.ptx", source).and_then(|module| {
        module
            .entries()
            .iter()
            .map(|entry| module.kernel(&entry.name))
            .collect::<Result<Vec<_>, _>>()
    });
    let text = || String::from_utf8_lossy(&source[..source.len().min(9999)]);
    let kernels = kernels.inspect_err(|error| {
        assert!(
            error.notes.first().is_some_and(|note| note.location.line > 0),
            "{error}\n{}",
            text()
        );
    })?;
    for kernel in &kernels {
        warpsmith_ir::verify(kernel).unwrap_or_else(|error| panic!("{error}\n{}", text()));
    }
    Ok(kernels.iter().map(ToString::to_string).collect())
}

/// Words, and the single characters between them.
fn pieces(text: &str) -> Vec<&str> {
    let is_break = |c: char| !c.is_alphanumeric() && !"%_$".contains(c);
    let split = text
        .split_inclusive(is_break)
        .flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(is_break).len())));
    split.filter(|piece| !piece.is_empty()).collect()
}

/// More rounds than the usual few thousand make this a fuzzer.
fn rounds(usual: u64) -> u64 {
    std::env::var("WARPSMITH_FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let clean = read(SAMPLE.as_bytes()).unwrap();
    for saved in [
        SAMPLE.replace('\n', "\r\n").into_bytes(),
        SAMPLE.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{SAMPLE}\0").into_bytes(),
        [b"/* caf\xe9 \xff */".as_slice(), SAMPLE.as_bytes(), "// naïve".as_bytes()].concat(),
    ] {
        assert_eq!(read(&saved).unwrap(), clean);
    }
    let wide: Vec<_> =
        format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(read(&wide).unwrap_err().message.contains("UTF-16"));
}

#[test]
fn a_file_cut_inside_its_kernel_is_refused() {
    let (start, end) = (SAMPLE.find(".entry").unwrap(), SAMPLE.find("} // all").unwrap());
    for length in 0..SAMPLE.len() {
        let outcome = read(&SAMPLE.as_bytes()[..length]);
        assert!(outcome.is_err() || !(start + 1..=end).contains(&length), "cut at {length}");
    }
}

#[test]
fn damage_gives_a_line_or_a_well_formed_kernel() {
    damage(SAMPLE);
    damage(FORMS);
}

fn damage(sample: &str) {
    let forms: String =
        warpsmith_testing::ptx_forms::all().iter().map(|form| form.text.clone() + " ").collect();
    let odd =
        "0 1 -1 3 255 4294967295 9223372036854775807 0f7FC00000 1e999 _ pred b8 b128 v4 v8 f32x2 é";
    let original = pieces(sample);
    let is_word = |piece: &&str| piece.len() > 1;
    let mut words: Vec<_> = pieces(&forms).into_iter().filter(is_word).collect();
    words.sort();
    words.dedup();
    let sources = [original.clone(), words, odd.split(' ').collect()];
    let mut accepted = 0;
    for seed in 0..rounds(5000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut damaged = original.clone();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..damaged.len() - 1);
            let source = &sources[random.usize(..sources.len())];
            let other = source[random.usize(..source.len())];
            // A word in place of a word often still parses, and so reaches the translator.
            let word = (at..damaged.len())
                .find(|&at| damaged[at].starts_with(|c: char| c.is_alphanumeric() || c == '%'));
            match (random.u32(..8), word) {
                (0, _) => drop(damaged.remove(at)),
                (1, _) => damaged.insert(at, other),
                (2, _) | (_, None) => damaged.swap(at, at + 1),
                (_, Some(at)) => damaged[at] = other,
            }
        }
        accepted += u32::from(read(damaged.concat().as_bytes()).is_ok());
    }
    assert!(accepted > 0, "no damaged file reached the end of the translator");
}

#[test]
fn any_mix_of_modifiers_and_operands_is_refused_or_well_formed() {
    let forms = warpsmith_testing::ptx_forms::all();
    let statements = SAMPLE.lines().filter_map(|line| line.trim().strip_suffix(';'));
    let lists = [forms.iter().map(|form| &*form.text).collect::<Vec<_>>(), statements.collect()];
    let suffixes: Vec<_> = lists
        .iter()
        .flatten()
        .flat_map(|text| text.split(' ').next().unwrap().split('.').skip(1))
        .collect();
    let kinds = ["pred", "b8", "b16", "f16", "b32", "f32", "b64", "b64", "b64", "b128"];
    for seed in 0..rounds(10_000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let list = &lists[random.usize(..2)];
        let (opcode, operands) =
            list[random.usize(..list.len())].split_once(' ').unwrap_or(("ret", ""));
        let mut words: Vec<_> = opcode.split('.').collect();
        let at = random.usize(1..=words.len());
        let replaced = at..words.len().min(at + random.usize(..2));
        words.splice(
            replaced,
            (0..random.usize(..3)).map(|_| suffixes[random.usize(..suffixes.len())]),
        );
        let kind = kinds[random.usize(..kinds.len())];
        let last = kinds[random.usize(..kinds.len())];
        let statement = format!(
            "{{ .reg .{kind} d, a, b; .reg .{last} c, e; {} {operands}; }}",
            words.join(".")
        );
        let _ = read(SAMPLE.replace("// more", &statement).as_bytes());
    }
}

#[test]
fn deep_or_huge_input_is_over_a_limit() {
    let deep = 100_000;
    let branches: String = (0..2000).map(|level| format!("@%p1 bra l{level};\n")).collect();
    let joins: String =
        (0..2000).rev().map(|level| format!("l{level}: add.u32 %out, %out, 1;\n")).collect();
    for body in [
        "{".repeat(deep),
        format!("mov.u32 %r1, {}1;", "(".repeat(deep)),
        format!("mov.u32 %r1, {}1;", "-~".repeat(deep)),
        format!("mov.u32 %r1, {}1;", "1?".repeat(deep)),
        format!("mov.u32 %r1{};", ", 1".repeat(deep)),
        format!("mov.u32 %r1, {};", "x".repeat(deep)),
        branches + &joins,
        "fns.b32 %r1, %r1, %r2, %r3;".repeat(deep),
        ".local .b8 room[1000000];".into(),
        ".shared .b64 room[4000000000][4000000000];".into(),
        ".global .b8 rows[10][100000000] = {{1}, {2}};".into(),
        "{ .param .b8 large[60000]; }".repeat(1000),
        "{}".repeat(3_000_000),
        " ".repeat(MAX_SOURCE_BYTES),
    ] {
        let error = read(module("", &body).as_bytes()).unwrap_err();
        assert_eq!(error.class, Class::Limit, "{}: {error}", &body[..20]);
    }
    read(module("", ".reg .b32 many<4000000000>; mov.b32 many3999999999, 1;").as_bytes()).unwrap();
}
