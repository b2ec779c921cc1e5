//! Each file of IR runs as written on the checker, and must then give the same on every device.
//!
//! Beside the keys of a [`Sample`], a file may have these:
//!
//! | key | text |
//! | --- | --- |
//! | `result N` | the first bytes of argument `N` after the launch |
//! | `outcome` | `fault`, if a check must fail |
//! | `routes` | the only routes that can take it |
//! | `passes` | passes to run, after which it must still give the same |
//! | `refusal` | words of the error that those passes must give |
//! | `count N` | a pattern that so many instructions match after the passes |
//! | `find`, `next` | a pattern that matches later than the last one did, or on the very next line |

mod patterns;
mod text;

use warpsmith_fuzz::{Route, Sample, directives, expected, judge, parse_bytes};
use warpsmith_ir::{Diagnostic, Kernel};
use warpsmith_lower as lower;
use warpsmith_opt::{self as opt, each_function};

include!(concat!(env!("OUT_DIR"), "/tests.rs"));

fn run_pass(name: &str, kernel: &mut Kernel) -> Result<(), Diagnostic> {
    match name {
        "optimise" => opt::optimise(kernel, opt::Calls::None)?,
        "optimise_with_calls" => opt::optimise(kernel, opt::Calls::Large)?,
        "tidy" => opt::tidy(kernel),
        "hoist_invariants" => each_function(kernel, opt::passes::hoist_invariants),
        "merge_accesses" => each_function(kernel, opt::passes::merge_accesses),
        "lower_constant_division" => lower::lower_constant_division(kernel),
        "lower_synchronisation" => lower::lower_synchronisation(kernel, lower::Native::NONE)?,
        _ => panic!("`{name}` is not in this list of passes"),
    }
    warpsmith_ir::verify(kernel)
}

fn text_of<'a>(file: &'a str, wanted: &str) -> Option<&'a str> {
    directives(file).find(|&(key, _)| key == wanted).map(|(_, text)| text)
}

fn test(file: &str) {
    const KEYS: [&str; 8] =
        ["result", "outcome", "routes", "passes", "refusal", "count", "find", "next"];
    for (key, _) in directives(file) {
        let word = key.split(' ').next().unwrap();
        let is_prose = word.starts_with(char::is_uppercase) || key.split(' ').count() > 2;
        assert!(
            is_prose || KEYS.contains(&word) || Sample::KEYS.contains(&word),
            "`{key}` is no key"
        );
    }
    let sample: Sample = file.parse().unwrap_or_else(|error| panic!("{error}"));
    let mut changed = sample.clone();
    let mut names = text_of(file, "passes").unwrap_or_default().split_whitespace();
    let passed = names.try_for_each(|name| run_pass(name, &mut changed.kernel));
    if let Some(words) = text_of(file, "refusal") {
        let refusal = passed.expect_err("the passes must refuse it").to_string();
        return assert!(refusal.contains(words), "{refusal}");
    }
    passed.unwrap_or_else(|refusal| panic!("{refusal}"));
    patterns::check(file, &format!("{:#}", changed.kernel));

    let results = expected(&sample).unwrap_or_else(|failure| panic!("{failure}"));
    assert_eq!(results.is_none(), text_of(file, "outcome") == Some("fault"), "whether it faults");
    for (key, text) in directives(file) {
        if let Some(index) = key.strip_prefix("result ") {
            let wanted = parse_bytes(text).expect("a result is written as a buffer is");
            let found = &results.as_ref().unwrap()[index.parse::<usize>().unwrap()];
            assert_eq!(found[..wanted.len()], wanted, "{key}");
        }
    }
    let after_passes = expected(&changed).unwrap_or_else(|failure| panic!("{failure}"));
    assert!(after_passes == results, "the passes change its results:\n{changed}");

    let mut routes = Route::available();
    if let Some(only) = text_of(file, "routes") {
        routes.retain(|route| only.split_whitespace().any(|name| name == route.to_string()));
    }
    judge(&sample, &routes).unwrap_or_else(|failure| panic!("{failure}"));
}
