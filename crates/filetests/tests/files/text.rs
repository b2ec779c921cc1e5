//! The text of the IR loses nothing, and bad text is refused.

use warpsmith_fuzz::{Case, Sample, expected, generate};
use warpsmith_ir::{Class, Kernel};
use warpsmith_opt::{Calls, optimise, watch_passes};

/// Has every kind of declaration, and the awkward constants and strings.
const EVERYTHING: &str = r#"phase locals, calls, checks, prints, vectors
block 8, 2, 1
warp_width 8
max_threads 256
min_blocks 2
fast_math
indexes_never_wrap
floats_fit_integers
has_fixed_shared_layout
file "a \"b\"\\é;\n\u{1b}.rs"
symbol0 = constant "table" align 8 size 16 init 00ff10
symbol1 = shared "rest" align 4
relocation symbol0, 8, symbol0
shares 16 symbol1
own_shared symbol1
message0 = "x = " f32.signed.c.conversion102.blank.width8.precision0.fill48.left.plus.zero_pad "" for deferred
trusted message0
fn0 "twice"(v0: i32) to i32, bool {
  v1: i32 = add v0, v0
  return v1, true
}
kernel "all"(v0: i64 "out" buffer.align16.writable, v1: i32 "<Tag>" for tag) {
  local0 = bf16
  slot0 = "words" align 8 size 24
  set.local0 -0.0bf16 at 0:3:9
  v2: f32 = loop @0 0.1f32, 1e-320f64, 0x7e01_f16, -128i8 (v3: f32, v4: f64, v5: f16, v6: i8) unroll 4 {
    v7: i32, v8: bool = call.fn0 undef_i32
    if @1 v8 cold {
      break @0 v3
    } else {
      break @1
    }
    v9: i32x8 = lanes.ramp.stride-4
    v10: i32x8 = select 1boolx8, v9, 3i32x8
    continue @0 0xff800000_f32, v4, v5, v6
  }
  check.assert.message0 false, v2
  unreachable
}
"#;

fn canonical(kernel: &Kernel) -> String {
    format!("{kernel:#}")
}

#[test]
fn every_declaration_comes_back_as_it_was() {
    assert_eq!(canonical(&EVERYTHING.parse().unwrap()), EVERYTHING);
    let as_saved = format!("\u{feff}\r\n{}", EVERYTHING.replace('\n', " ; note\r\n"));
    assert_eq!(canonical(&as_saved.parse().unwrap()), EVERYTHING);
}

#[test]
fn a_random_program_gives_the_same_from_its_file() {
    for seed in 0..20 {
        let sample = generate(&Case::new(seed));
        let again: Sample = sample.to_string().parse().unwrap();
        assert_eq!(again.to_string(), sample.to_string());
        assert!(expected(&again).unwrap() == expected(&sample).unwrap(), "{sample}");
    }
}

#[test]
fn what_each_pass_leaves_can_be_read_back() {
    thread_local!(static PASSES: std::cell::RefCell<Vec<String>> = Default::default());
    let watcher = |pass: &str, kernel: &Kernel| {
        assert_eq!(canonical(&kernel.to_string().parse().unwrap()), canonical(kernel));
        PASSES.with_borrow_mut(|passes| passes.push(pass.into()));
    };
    watch_passes(watcher, || optimise(&mut generate(&Case::new(3)).kernel, Calls::None)).unwrap();
    assert!(PASSES.take().iter().any(|pass| pass == "hoist_invariants"));
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    let body = |text: &str| format!("kernel \"k\"(x: i32) {{\n{text}\nreturn\n}}");
    let deep = "block @a {\n".repeat(100_000);
    for (text, cause) in [
        (body("y: i32 = plus x, x"), "line 2: expected an opcode"),
        (body("y: i32 = add x, z"), "line 2: expected a value"),
        (body("y: i8 = add 256i8, 1i8"), "expected a value"),
        (body("break @a"), "label"),
        (body("y: i32 = add x, 1i64"), "the types are wrong"),
        (body("y: i32 = get.local0"), "does not exist"),
        (body("y: i32x8 = lanes.splat x"), "this phase does not allow it"),
        (format!("phase locals\n{}", body("barrier")), "this phase does not allow it"),
        (body(&deep), "nest over"),
    ] {
        let compiler = std::thread::Builder::new().stack_size(32 << 20);
        let error = compiler.spawn(move || text.parse::<Kernel>()).unwrap().join().unwrap();
        let error = error.unwrap_err();
        assert!(error.class == Class::Invalid && error.message.contains(cause), "{error}");
    }
}

#[test]
fn text_with_any_piece_missing_does_not_panic() {
    let cuts: Vec<_> = EVERYTHING.char_indices().map(|(at, _)| at).collect();
    let damaged =
        cuts.windows(3).map(|cut| [&EVERYTHING[..cut[0]], &EVERYTHING[cut[2]..]].concat());
    let refused = damaged.filter(|text| text.parse::<Kernel>().is_err()).count();
    assert!(refused > cuts.len() / 2);
}
