//! `warpsmith ispc`, as a build uses it.

use crate::{Folder, floats};
use std::fs;
use std::process::Command;
use warpsmith_testing::{have, output_of};

const SHAPES: &str = "\
#pragma once
enum Kind { NONE = -1, ROUND, SQUARE = 4 };
struct Shape { int8 tag; double size; Kind kind; float<3> place; };
";

const AREAS: &str = r#"
#include "shapes.isph"
extern "C" uniform float from_c(uniform int n);
extern float doubled(float x);

task void measure(const uniform Shape shapes[], uniform float areas[], uniform int count) {
    foreach (i = taskIndex * count ... (taskIndex + 1) * count)
        areas[i] = doubled(shapes[i].size * shapes[i].size * (shapes[i].kind == ROUND ? 3 : 1)) + shapes[i].place.z;
}

export uniform float areas(const uniform Shape shapes[], uniform float out[], uniform int &count) {
    launch[2] measure(shapes, out, count / 2);
    sync;
    count = programCount;
    print("% %\n", out[9], (uniform bool)true);
    return from_c(BONUS) + out[0];
}
"#;

const MAIN: &str = r#"
#include "areas.h"
#include <cstdio>
#include <cstdlib>
using Task = void(void *, int, int, int, int, int, int, int, int, int, int);
extern "C" {
float from_c(int n) { return n + 0.5f; }
void *ISPCAlloc(void **handle, int64_t size, int32_t align) { return *handle = aligned_alloc(align, size * align); }
void ISPCLaunch(void **, Task *task, void *data, int x, int, int) {
    for (int i = 0; i < x; ++i) task(data, 0, 1, i, x, i, 0, 0, x, 1, 1);
}
void ISPCSync(void *handle) { free(handle); }
}
static_assert(ispc::NONE == -1 && ispc::ROUND == 0);
int main() {
    ispc::Shape shapes[10];
    for (int i = 0; i < 10; ++i) shapes[i] = {0, i + 1.0, i % 2 ? ispc::SQUARE : ispc::ROUND, {{0, 0, 0.25f}}};
    float out[10];
    int32_t count = 10;
    float first = ispc::areas(shapes, out, count);
    printf("%g %g %d\n", first, out[4], count);
}
"#;

fn project() -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.0.path().join("include")).unwrap();
    for (name, text) in [
        ("include/shapes.isph", SHAPES),
        ("areas.ispc", AREAS),
        ("doubled.ispc", "float doubled(float x) { return 2 * x; }"),
        ("main.cpp", MAIN),
    ] {
        fs::write(folder.0.path().join(name), text).unwrap();
    }
    folder
}

#[test]
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), ignore = "it links x86 ELF")]
fn objects_and_their_header_make_a_cpp_program() {
    let folder = project();
    let flags = "--target=avx2-i32x16 --arch=x86-64 -O2 --pic";
    folder.run(0, &format!("ispc areas.ispc -o areas.o -h areas.h -DBONUS=7 -I include {flags}"));
    folder.run(0, &format!("ispc doubled.ispc -o doubled.o {flags}"));
    if !have("c++") {
        return;
    }
    let link = ["-Wall", "-Werror", "main.cpp", "areas.o", "doubled.o", "-o", "main"];
    let linked = Command::new("c++").args(link).current_dir(&folder.0).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&linked.stderr), "");
    let printed = output_of(&mut Command::new(folder.0.path().join("main")));
    assert_eq!(printed, "200.250000 true\n13.75 150.25 16\n");
}

#[test]
fn the_header_defines_the_types_of_functions_that_the_program_supplies() {
    let source = r#"
        struct Hit { int count; float depth; };
        enum Side { FRONT, BACK };
        extern "C" uniform Side record(uniform Hit *uniform hit);
        export uniform int trace() { uniform Hit hit = {3, 0.5}; return record(&hit); }"#;
    let program = r#"
        #include <cstdio>
        #include "hits.h"
        extern "C" ispc::Side record(ispc::Hit *hit) {
            std::printf("%d %g ", hit->count, hit->depth);
            return ispc::BACK;
        }
        int main() { std::printf("%d", ispc::trace()); }"#;
    let folder = Folder::new();
    fs::write(folder.0.path().join("hits.ispc"), source).unwrap();
    fs::write(folder.0.path().join("main.cpp"), program).unwrap();
    folder.run(0, "ispc hits.ispc -o hits.o -h hits.h");
    if !have("c++") {
        return;
    }
    output_of(
        Command::new("c++").args(["main.cpp", "hits.o", "-o", "main"]).current_dir(&folder.0),
    );
    assert_eq!(output_of(&mut Command::new(folder.0.path().join("main"))), "3 0.5 1");
}

#[test]
fn a_rule_for_make_names_the_included_files() {
    let rule = project().run(0, "ispc areas.ispc -DBONUS -Iinclude -M -MT areas.o");
    assert_eq!(rule, "areas.o: areas.ispc \\\n include/shapes.isph\n");
}

#[test]
fn a_file_of_arguments_may_quote_them_as_cmake_does() {
    let folder = project();
    let path = |name| folder.0.path().join(name);
    fs::rename(path("include"), path("Jo's headers")).unwrap();
    fs::write(path("flags.rsp"), "-I\"Jo's headers/\"\r\n'-DBONUS=3 + 4'  -M").unwrap();
    let rule = folder.run(0, "ispc @flags.rsp areas.ispc");
    assert_eq!(rule, "areas.o: areas.ispc \\\n Jo's\\ headers/shapes.isph\n");
}

#[test]
fn a_refusal_names_its_cause_and_writes_nothing() {
    let folder = project();
    for (line, cause) in [
        ("doubled.ispc --target=neon-i32x4", "neon-i32x4"),
        ("doubled.ispc --emit-llvm", "--emit-llvm"),
        ("doubled.ispc -h doubled.ispc", "doubled.ispc"),
        ("areas.ispc -Iinclude", "`BONUS` is not declared"),
    ] {
        assert!(folder.run(2, &format!("ispc {line} -o x.o")).contains(cause), "{line}");
        assert!(!folder.0.path().join("x.o").exists());
    }
    assert!(folder.bytes("doubled.ispc").starts_with(b"float"));
}

#[test]
fn the_manuals_commands_work() {
    let (manual, folder) = (include_str!("../../../../docs/ispc.md"), Folder::new());
    let program = include_str!("../../../warpsmith/examples/scale.ispc");
    assert!(manual.contains(program));
    fs::write(folder.0.path().join("scale.ispc"), program).unwrap();
    for line in manual.lines().filter_map(|line| line.strip_prefix("warpsmith ")) {
        folder.run(0, line);
    }
    assert_eq!(folder.load("y.npy"), floats(&[2, 2], &[2.5, 5.0, 7.5, 10.0]));
}
