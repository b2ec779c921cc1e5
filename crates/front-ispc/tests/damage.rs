//! Programs that are cut or damaged. Each must give IR that the verifier accepts, or an error with
//! a line, and never a panic.

use fastrand::Rng;
use std::path::Path;
use warpsmith_front_ispc::{Host, Options, Plan, Unit};
use warpsmith_ir::{Diagnostic, Kernel};

const SAMPLE: &str = include_str!("sample.ispc");
const FUNCTIONAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../warpsmith/tests/ispc/functional");
/// `None` is a warp of a GPU.
const HOSTS: [Option<Host>; 4] = [None, Some(Host::Object), Some(Host::Loaded), Some(Host::Remote)];

/// A word in place of another of its group often still parses.
const GROUPS: [&str; 10] = [
    "int uint float double bool int8 uint16 int64 uint64 float16 void size_t float<3> int<1> int* int&",
    "uniform varying const static soa<4> unsigned extern typedef",
    "task export inline noinline static unmasked extern",
    "0 1 -1 3 65 255 4096 0x7fffffff 4294967295 0x8000000000000000 1e99 .5f16 true NULL programIndex",
    "+ - * / % & | ^ << >> && || < > <= >= == != ,",
    "= += -= *= /= %= &= |= ^= <<= >>=",
    "++ -- ! ~ - * & sizeof",
    "if cif while cwhile switch",
    "break continue return sync",
    "min max pow shuffle rotate extract broadcast ldexp atomic_add_local atomic_swap_global",
];
/// Each goes round some lines, which take the place of `$`.
const WRAPPERS: [&str; 12] = [
    "{ $ }",
    "unmasked { $ }",
    "if (programIndex & 1) { $ }",
    "if (programIndex > 2) { $ return; }",
    "if (lanemask() != 1) {} else { $ }",
    "do { $ if (programIndex == 1) break; } while (lanemask() == 3);",
    "for (int turn = 0; turn < programIndex; ++turn) { if (turn == 2) continue; $ }",
    "switch (programIndex) { case 1: $ break; default: return; }",
    "switch (lanemask()) { default: $ case 1: ; }",
    "foreach (each = 0 ... 9) { $ }",
    "foreach_active (each) { $ }",
    "back: $ if (lanemask() == 1) goto back;",
];

fn kernels(text: &str, host: Option<Host>, gang: u32) -> Result<Vec<Kernel>, Diagnostic> {
    let kind = ["f_v(", "f_f(", "f_fu("].iter().position(|name| text.contains(name));
    let options = Options {
        gang: if matches!(host, None | Some(Host::Remote)) { 32 } else { gang },
        defines: vec![format!("TEST_SIG={}", kind.unwrap_or(0))],
        ..Options::default()
    };
    let header = || std::fs::read(Path::new(FUNCTIONAL).join("test_static.isph")).ok();
    let unit = Unit::parse("test.ispc", text, options, &mut |_| header())?;
    unit.header(None);
    let entries = unit.launchables().into_iter();
    // The sample's last export is for object files alone.
    let entries = entries.filter(|it| it.entry.name != "native");
    let Some(host) = host else {
        let warps = entries.filter(|entry| !entry.launches);
        return warps.map(|entry| unit.kernel(entry.function, false)).collect();
    };
    let mut plan = Plan::new(&unit, host);
    match host {
        Host::Object => plan.add_public(&unit),
        _ => entries.for_each(|entry| _ = plan.add_entry(&unit, entry.function)),
    }
    Ok(plan.routines(&unit)?.into_iter().map(|routine| routine.kernel).collect())
}

fn compile(text: &str, host: Option<Host>, gang: u32) -> Result<(), Diagnostic> {
    let kernels = kernels(text, host, gang).inspect_err(|error| {
        assert!(error.notes.first().is_some_and(|note| note.location.line > 0), "{error}");
    })?;
    kernels.iter().for_each(|kernel| warpsmith_ir::verify(kernel).unwrap());
    Ok(())
}

fn programs() -> Vec<String> {
    let entries = std::fs::read_dir(FUNCTIONAL).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().unwrap() == "ispc");
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

/// Runs of letters, runs of signs, and the single characters between them.
fn pieces(line: &str) -> Vec<&str> {
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte > 127;
    let is_sign = |byte| b"+-*/%&|^<>=!".contains(&byte);
    let belong = |&a: &u8, &b: &u8| is_letter(a) && is_letter(b) || is_sign(a) && is_sign(b);
    line.as_bytes().chunk_by(belong).map(|piece| str::from_utf8(piece).unwrap()).collect()
}

fn with_damaged_word(line: &str, program: &str, random: &mut Rng) -> String {
    let mut words = pieces(line);
    let places = Vec::from_iter((0..words.len()).filter(|&at| words[at] != " "));
    let Some(at) = random.choice(places) else { return line.into() };
    let (word, all) = (words[at], pieces(program));
    let groups = GROUPS.map(|group| Vec::from_iter(group.split(' ')));
    let is_name = |word: &str| {
        word.starts_with(char::is_alphabetic) && !groups.iter().any(|it| it.contains(&word))
    };
    let own = Vec::from_iter(groups.iter().filter(|group| group.contains(&word)));
    let alike = match random.choice(own) {
        Some(group) => group.clone(),
        None if word.starts_with(char::is_numeric) => groups[3].clone(),
        None => all.iter().copied().filter(|&other| is_name(other) == is_name(word)).collect(),
    };
    match random.u32(..10) {
        0 => drop(words.remove(at)),
        1 => words.insert(at, random.choice(all).unwrap()),
        2 => drop(words.splice(at..at, [random.choice(groups.concat()).unwrap(), " "])),
        _ => words[at] = random.choice(alike).unwrap_or(word),
    }
    words.concat()
}

fn damaged(program: &str, other: &str, random: &mut Rng) -> String {
    let mut lines = Vec::from_iter(program.lines().map(String::from));
    for _ in 0..random.usize(1..3) {
        let is_statement = |line: &str| line.starts_with(' ') && line.ends_with([';', '}']);
        let statements = Vec::from_iter((0..lines.len()).filter(|&at| is_statement(&lines[at])));
        let [first, second] = [(); 2].map(|()| random.choice(&statements).copied().unwrap_or(0));
        let any = random.usize(..lines.len());
        match random.u32(..12) {
            0 => lines[any].clear(),
            1 => lines.swap(first, second),
            2 => lines[first] = format!("{} {{ {} }}", lines[first], lines[second]),
            3 => lines[any] += random.choice(Vec::from_iter(other.lines())).unwrap(),
            4..7 => {
                let (open, close) = random.choice(WRAPPERS).unwrap().split_once('$').unwrap();
                let last = if random.bool() { first } else { first.max(second) };
                lines[first].insert_str(0, open);
                lines[last] += close;
            }
            _ => lines[any] = with_damaged_word(&lines[any], program, random),
        }
    }
    lines.join("\n")
}

#[test]
fn a_file_cut_inside_a_function_is_refused() {
    for host in HOSTS {
        compile(SAMPLE, host, 8).unwrap_or_else(|error| panic!("{host:?}: {error}"));
    }
    let (start, end) =
        (SAMPLE.find("task void fill").unwrap(), SAMPLE.find("\n}\n\nexport").unwrap());
    for length in (start + 1..end).step_by(7) {
        assert!(compile(&SAMPLE[..length], None, 32).is_err(), "cut at {length}");
    }
}

/// A tenth of the rounds must get through, or the damage seldom reached the lowering. More rounds
/// than the usual thousand make this a fuzzer.
fn survive(program: impl Fn(&mut Rng) -> String) {
    let rounds = std::env::var("WARPSMITH_FUZZ_ROUNDS").map_or(1000, |it| it.parse().unwrap());
    let (mut accepted, mut failed) = (0, Vec::new());
    for seed in 0..rounds {
        let random = &mut Rng::with_seed(seed);
        let (text, host) = (program(random), random.choice(HOSTS).unwrap());
        let gang = 8 << random.u32(..3);
        match std::panic::catch_unwind(|| compile(&text, host, gang)) {
            Ok(outcome) => accepted += u64::from(outcome.is_ok()),
            Err(_) => {
                eprintln!("round {seed}, for {host:?} and a gang of {gang}:\n{text}");
                failed.push(seed);
            }
        }
    }
    assert_eq!(failed, []);
    assert!(accepted > rounds / 10, "only {accepted} of {rounds} were accepted");
}

#[test]
fn damaged_programs() {
    let programs = programs();
    survive(|random| {
        let mut any =
            || if random.u32(..3) == 0 { SAMPLE } else { random.choice(&programs).unwrap() };
        damaged(any(), any(), random)
    });
}

/// Damage seldom brings two odd types together, so this makes statements up.
#[test]
fn any_construct_on_any_types() {
    let rates = ["", "", "uniform", "uniform", "varying", "const", "const uniform", "soa<4>"];
    let bases = "int float bool int8 uint16 uint64 double float16 void Colour Empty Range Node Job \
        float<3> int8<3> bool<3> int<1>";
    let shapes =
        ["$", "$", "$", "$", "*$", "*uniform $", "&$", "$[3]", "$[2][40]", "(*$)(int)", "(&$)[]"];
    let statements = include_str!("statements.txt").lines();
    let [bases, statements] = [Vec::from_iter(bases.split_whitespace()), statements.collect()];
    let types = &SAMPLE[SAMPLE.find("enum Colour").unwrap()..SAMPLE.find("extern").unwrap()];
    survive(|random| {
        let mut text = String::from(types);
        let mut parts = ["int", "", "$"];
        for name in ["A", "B", "C"] {
            // Types that are much alike fit together more often.
            for (part, all) in parts.iter_mut().zip([&bases[..], &rates, &shapes]) {
                if name == "A" || random.u32(..3) == 0 {
                    *part = random.choice(all).unwrap();
                }
            }
            text +=
                &format!("typedef {} {} {};\n", parts[1], parts[0], parts[2].replace('$', name));
        }
        let (open, close) = random.choice(WRAPPERS).unwrap().split_once('$').unwrap();
        let statement = random.choice(&statements).unwrap();
        let (outside, inside) = statement.split_once('$').unwrap_or(("", statement));
        format!(
            "{text}{outside}\ntask void f(A a, B b, C c, A *uniform p) {{ {open} {inside} {close} }}"
        )
    });
}
