//! AVX2 and AVX-512: which the CPU device takes, and which an object has.

use super::*;

const WIDTH: &str = "export void width(uniform int out[], uniform int times) {
    out[programIndex] = programCount * times + out[programIndex];
#ifdef ISPC_TARGET_AVX512SKX
    out[32] = TARGET_ELEMENT_WIDTH;
#endif
}";

const MAIN: &str = r#"#include <stdio.h>
#include "width.h"
int main(void) { int out[33] = {0}; width(out, 3); printf("%d %d", out[15], out[32]); }"#;

/// The exit status and all that it printed.
fn run_at(folder: &Folder, level: &str, line: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
    command.env("WARPSMITH_CPU", level).args(line.split(' ')).current_dir(folder.0.path());
    let ran = command.output().unwrap();
    (ran.status.code(), String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap())
}

#[test]
fn the_variable_forces_a_level_or_says_why_not() {
    let folder = Folder::new();
    let has_avx512 = is_x86_feature_detected!("avx512vl");
    assert_eq!(run_at(&folder, "", "devices").1.contains("AVX-512"), has_avx512);
    assert!(run_at(&folder, "avx2", "devices").1.contains("AVX2"));

    let line = "run k.ptx --kernel scale --block 1 --device cpu -- 2 x.npy";
    let (status, said) = run_at(&folder, "avx512skx", line);
    assert!(if has_avx512 { status == Some(0) } else { said.contains("has no AVX-512") }, "{said}");
    let (status, said) = run_at(&folder, "sse2", line);
    assert!(status == Some(2) && said.contains("WARPSMITH_CPU") && said.contains("avx2"), "{said}");
}

#[test]
fn an_object_has_its_targets_instructions_on_any_processor() {
    let folder = Folder::new();
    folder.put("width.ispc", WIDTH);
    let object = |level: &str, line: &str| {
        assert_eq!(run_at(&folder, level, &format!("{line} -o out.o")), (Some(0), String::new()));
        folder.bytes("out.o")
    };
    for [narrow, wide] in [
        ["build k.ptx --target x86", "build k.ptx --target x86-avx512"],
        ["ispc width.ispc --target=avx2-i32x16", "ispc width.ispc --target=avx512icl-x16"],
    ] {
        assert!(object("avx2", wide) == object("", wide));
        assert!(object("avx2", narrow) == object("", narrow));
        assert!(object("", narrow) != object("", wide));
    }
    assert!(object("avx2", "ispc width.ispc --target=host") == object("", "ispc width.ispc"));
}

#[test]
fn a_named_processor_must_be_able_to_run_the_target() {
    let folder = Folder::new();
    folder.put("width.ispc", WIDTH);
    folder.run(0, "ispc width.ispc -o out.o --cpu=skx --target=avx512skx-i32x16");
    for flags in ["--cpu=haswell --target=avx512skx-x16", "--target=avx512icl-x32 --cpu=skx"] {
        assert!(folder.run(2, &format!("ispc width.ispc {flags}")).contains("cannot run code"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_target_sets_the_gang_and_the_macros() {
    if !is_x86_feature_detected!("avx512vl") || !have("cc") {
        return;
    }
    let folder = Folder::new();
    folder.put("width.ispc", WIDTH);
    folder.put("main.c", MAIN);
    for (target, expected) in
        [("avx512skx-x16", "48 4"), ("avx512skx-x32", "96 2"), ("avx2-i32x16", "48 0")]
    {
        folder.run(0, &format!("ispc width.ispc -o width.o -h width.h --target={target}"));
        let mut link = Command::new("cc");
        assert!(
            link.args(["main.c", "width.o"]).current_dir(&folder.0).status().unwrap().success()
        );
        let printed = Command::new(folder.0.path().join("a.out")).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), expected);
    }
}
