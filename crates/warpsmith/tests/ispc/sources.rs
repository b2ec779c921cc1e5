//! Mistakes in a source file, its limits, and the ways in which people save one.

use crate::{load, run};
use warpsmith::{Device, ErrorKind, Result};

fn export(body: &str) -> String {
    format!("export void f(uniform int out[]) {{\n{body}\n}}\n")
}

fn first_result(text: impl AsRef<[u8]>) -> Result<i32> {
    Ok(run(&load(text)?, &Device::open("cpu").or_else(|_| Device::open("check"))?, 1)?[0])
}

#[test]
fn a_mistake_is_shown_on_its_line() {
    for (body, message) in [
        ("out[0] = programIndex;", "cannot convert `varying int32` to `uniform int32`"),
        ("out[0] = lost;", "`lost` is not declared"),
        ("out[0] = min(1);", "no `min` fits"),
        ("const int c = 1; c = 2;", "cannot be assigned to"),
        ("foreach (i = 0 ... 9) break;", "cannot leave a `foreach`"),
        ("foreach (y = 0 ... 4) foreach (x = 0 ... 4) out[4 * y + x] = 1;", "inside another"),
        ("out[0] = 09;", "`09` is not a number"),
        ("if (programIndex) goto end; end:;", "varying control flow"),
        ("out[0] = clock();", "`clock` is not supported"),
        ("#include \"absent.isph\"", "cannot find `absent.isph`"),
        ("print(\"one);", "this string never ends"),
        ("while (out[0]) alloca(4);", "`alloca` is not supported in a loop"),
        ("/* out[0] = 1;", "never ends"),
    ] {
        let error = first_result(export(body)).unwrap_err().to_string();
        assert!([message, "test.ispc:2:", body].iter().all(|part| error.contains(part)), "{error}");
    }
}

#[test]
fn a_file_means_the_same_however_it_was_saved() -> Result<()> {
    let clean =
        format!("#define SUM(a, b) \\\n  (a + b) // caf\u{e9}\n{}", export("out[0] = SUM(40, 2);"));
    let latin_1: Vec<u8> = clean.chars().map(|letter| letter as u8).collect();
    assert_eq!(first_result(latin_1)?, 42);
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        clean.trim_end().into(),
        clean.replace('\n', " \t\n"),
    ] {
        assert_eq!(first_result(&text)?, 42, "{text:?}");
    }
    let utf_16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(first_result(utf_16).unwrap_err().to_string().contains("UTF-16"));
    Ok(())
}

/// A program of the first size gives 1, and one of the second is refused.
#[track_caller]
fn has_limit(within: usize, past: usize, program: impl Fn(usize) -> String) {
    assert_eq!(first_result(program(within)).unwrap(), 1);
    assert_eq!(first_result(program(past)).unwrap_err().kind(), ErrorKind::Limit);
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| line(number) + "\n").collect()
}

#[test]
fn nesting_has_limits_far_above_real_use() {
    has_limit(100, 100_000, |n| export(&format!("out[0] = {}1{};", "(".repeat(n), ")".repeat(n))));
    has_limit(900, 100_000, |n| export(&format!("out[0] = 1{};", " + out[0]".repeat(n))));
    has_limit(60, 100_000, |n| {
        export(&format!("{} out[0] = 1; {}", "if (programIndex < 5) {".repeat(n), "}".repeat(n)))
    });
    has_limit(150, 100_000, |n| {
        export(&(lines(n, |case| format!("if (out[0] == {case}) {{}} else")) + "out[0] = 1;"))
    });
    assert_eq!(first_result("#include \"test.ispc\"").unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn what_grows_has_limits_far_above_real_use() {
    let calls = |count: usize, body: &'static str| {
        let function =
            |n: usize, body: &str| format!("inline uniform int g{n}() {{ return {body}; }}");
        let others = lines(count, |n| function(n, &body.replace('g', &format!("g{}", n - 1))));
        function(0, "1") + &others + &export(&format!("out[0] = g{count}();"))
    };
    has_limit(100, 5000, |n| calls(n, "g()"));
    has_limit(8, 40, |n| calls(n, "g() * g()"));
    has_limit(10, 40, |n| {
        let doubling = lines(n, |n| format!("#define M{n} M{0} M{0}", n - 1));
        format!("#define M0 ;\n{doubling}{}", export(&format!("M{n} out[0] = 1;")))
    });
    has_limit(100_000, 1 << 30, |n| {
        export(&format!("uniform int a[{n}] = {{1}}; out[0] = a[out[0]] + a[{n} - 1];"))
    });
}

#[test]
fn work_does_not_double_with_each_term_or_grow_with_empty_elements() -> Result<()> {
    let terms = lines(100, |n| format!("&& programIndex != {n}"));
    assert_eq!(
        first_result(export(&format!("const bool b = true {terms}; out[0] = popcnt(b);")))?,
        1
    );
    let empty = "struct E {}; struct S { E none[500000000]; int x; }; S s = {{}, 1}, t = s;";
    assert_eq!(first_result(export(&format!("{empty} out[0] = extract(t.x, 0);")))?, 1);
    Ok(())
}

#[test]
fn a_file_loads_from_memory() -> Result<()> {
    let text = b"export void f(uniform int out[]) { foreach (i = 0 ... 3) out[i] = i * i; }";
    let module = warpsmith::Module::from_bytes("squares.ispc", text)?;
    assert_eq!(run(&module, &Device::open("cpu")?, 3)?, [0, 1, 4]);
    Ok(())
}
