//! `build` makes constant tables of the variables that nothing writes.

use super::*;

const TABLE: &str = ".global .align 4 .u32 table[3] = {10, 20, 30};";
const LOOK_UP: &str = "ld.global.u32 %x, [%a]; mov.u64 %c, table; mad.wide.u32 %c, %x, 4, %c;
    ld.global.u32 %x, [%c]; st.global.u32 [%a], %x;";

/// Calls `k` on one word, as `docs/command.md` says to, and prints the word.
const CALLER: &str = r#"
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
struct task { uint64_t first_block, end_block; uint32_t grid[3], block[3], dynamic_shared_bytes; };
void k(const void *arguments, const struct task *task, void *scratch);
extern const uint64_t k_scratch_bytes;
int main(int count, char **args) {
    uint32_t word = strtoul(args[1], 0, 10);
    _Alignas(16) struct { void *a, *b, *report; uint32_t tag; } arguments = {&word, 0, calloc(17, 1 << 20)};
    k(&arguments, &(struct task){0, 1, {1, 1, 1}, {1, 1, 1}}, aligned_alloc(64, k_scratch_bytes / 64 * 64 + 64));
    printf("%u", word);
}"#;

impl Folder {
    fn builds_and_gives(&self, word: u32) -> Option<u32> {
        self.run(0, "build k.ptx --target spirv -o k.spv");
        self.run(0, "build k.ptx --kernel k --target x86 -o k.o");
        let can_link = cfg!(all(target_os = "linux", target_arch = "x86_64"));
        if !(warpsmith_testing::require(can_link, "x86-64 Linux") && have("cc")) {
            return None;
        }
        self.put("main.c", CALLER);
        let ran = self.run_script(&format!("cc main.c k.o -o main && ./main {word}"));
        assert!(ran.status.success(), "{ran:?}");
        Some(String::from_utf8(ran.stdout).unwrap().parse().unwrap())
    }
}

#[test]
fn a_table_that_is_only_read_is_part_of_the_code() {
    let folder = Folder::new();
    folder.kernel(TABLE, LOOK_UP);
    assert!(folder.builds_and_gives(2).is_none_or(|found| found == 30));
}

#[test]
fn nvccs_sine_reduces_a_large_angle_with_its_table() {
    if !have("nvcc") {
        return;
    }
    let folder = Folder::new();
    folder.put("k.cu", "extern \"C\" __global__ void k(float *a, float *b) { *a = sinf(*a); }");
    assert!(folder.run_script("nvcc -ptx k.cu && grep -q '^.global' k.ptx").status.success());
    let found = folder.builds_and_gives(1e9f32.to_bits()).map(f32::from_bits);
    assert!(found.is_none_or(|found| (found - 1e9f32.sin()).abs() < 1e-6), "{found:?}");
}

#[test]
fn a_variable_that_any_kernel_may_write_is_refused() {
    let folder = Folder::new();
    let writer = format!("{TABLE} .entry writer() {{ st.global.u32 [table+4], 1; }}");
    for (head, more) in [
        (TABLE, "red.global.add.u32 [table], 1;"),
        (TABLE, "st.global.u64 [%b], %c;"),
        (&writer, ""),
    ] {
        folder.kernel(head, &format!("{LOOK_UP} {more}"));
        for options in ["--target x86", "--target spirv", "--target x86 --kernel k"] {
            let error = folder.run(2, &format!("build k.ptx {options} -o out"));
            assert!(error.contains("global variable `table`"), "{error}");
        }
    }
}
