//! The command, run as a user runs it.

use std::fs::{self, File};
use std::process::Command;
use tempfile::TempDir;
use warpsmith_npy::{Array, Dtype, Header};
use warpsmith_testing::{device_names, have};

/// `scale` multiplies a float for each thread, and `unpack` stores the two halves of a struct.
const PTX: &str = "\
.version 7.0
.target sm_80
.address_size 64
.visible .entry _Z5scalefPf(.param .f32 factor, .param .u64 data) {
    .reg .u64 %a, %b;
    .reg .u32 %t;
    .reg .f32 %f, %x;
    ld.param.u64 %a, [data];
    cvta.to.global.u64 %a, %a;
    mov.u32 %t, %tid.x;
    mul.wide.u32 %b, %t, 4;
    add.u64 %a, %a, %b;
    ld.param.f32 %f, [factor];
    ld.global.f32 %x, [%a];
    mul.f32 %x, %x, %f;
    st.global.f32 [%a], %x;
}
.visible .entry unpack(.param .align 4 .b8 pair[8], .param .u64 out) {
    .reg .u64 %a;
    .reg .u32 %x, %y;
    ld.param.u64 %a, [out];
    ld.param.u32 %x, [pair];
    ld.param.u32 %y, [pair+4];
    st.global.u32 [%a], %y;
    st.global.u32 [%a+4], %x;
}
";

struct Folder(TempDir);

impl Folder {
    /// Holds `k.ptx`, and `x.npy` with the numbers 1 to 4 in two rows.
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.0.path().join("k.ptx"), PTX).unwrap();
        folder.save("x.npy", floats(&[2, 2], &[1.0, 2.0, 3.0, 4.0]));
        folder
    }

    fn save(&self, name: &str, array: Array) {
        array.write(File::create(self.0.path().join(name)).unwrap()).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// Makes `k.ptx` the kernel `k`, whose two 64-bit parameters are in `%a` and `%b`.
    fn kernel(&self, declarations: &str, body: &str) {
        let text = format!(
            ".version 7.8\n.target sm_90\n.address_size 64\n{declarations}
.visible .entry k(.param .u64 a, .param .u64 b) {{
    .reg .b64 %a, %b, %c; .reg .b32 %x, %y; .reg .f32 %f; .reg .b16 %h; .reg .pred %p;
    ld.param.u64 %a, [a]; ld.param.u64 %b, [b];
    {body}
}}"
        );
        self.put("k.ptx", text);
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    fn count_files(&self) -> usize {
        self.0.path().read_dir().unwrap().count()
    }

    fn words(&self, name: &str) -> Vec<u32> {
        bytemuck::pod_collect_to_vec(&self.load(name).bytes)
    }

    fn load(&self, name: &str) -> Array {
        Array::read(&*self.bytes(name)).unwrap()
    }

    /// Checks the exit status, and gives standard output if that is 0, or else standard error.
    #[track_caller]
    fn run(&self, status: i32, line: &str) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
        let output = command.args(line.split(' ')).current_dir(self.0.path()).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}: {errors}");
        if status == 0 { String::from_utf8(output.stdout).unwrap() } else { errors }
    }
}

fn header(dtype: &str, shape: &[usize]) -> Header {
    Header { dtype: Dtype::named(dtype).unwrap(), shape: shape.into(), fortran_order: false }
}

fn floats(shape: &[usize], values: &[f32]) -> Array {
    Array { header: header("f32", shape), bytes: bytemuck::cast_slice(values).into() }
}

#[test]
fn a_saved_buffer_has_its_arguments_type_and_shape() {
    for device in ["auto", "cpu", "check"] {
        let folder = Folder::new();
        let before = folder.bytes("x.npy");
        let line = "k.ptx --kernel scale --block 3 --save=1=y.npy -- -2.5 x.npy";
        folder.run(0, &format!("run --device {device} {line}"));
        assert_eq!(folder.load("y.npy"), floats(&[2, 2], &[-2.5, -5.0, -7.5, 4.0]));
        assert_eq!(folder.bytes("x.npy"), before);
    }
}

#[test]
fn numbers_may_be_written_in_several_ways() {
    let folder = Folder::new();
    for (text, value) in
        [("16", 16f32), ("0x10", 16.0), ("-0", -0.0), ("1e-3", 1e-3), ("0x40000000u32", 2.0)]
    {
        folder.run(
            0,
            &format!("check k.ptx --kernel scale --block 1 --save=1=y.npy -- {text} x.npy"),
        );
        assert_eq!(folder.load("y.npy").bytes[..4], value.to_le_bytes(), "{text}");
    }
}

#[test]
fn a_struct_is_a_file_and_zeros_are_a_type() {
    let folder = Folder::new();
    folder.save("pair.npy", floats(&[2], &[5.0, 6.0]));
    folder.run(0, "run k.ptx --kernel unpack --save 1=y.npy -- pair.npy f32[3]");
    assert_eq!(folder.load("y.npy"), floats(&[3], &[6.0, 5.0, 0.0]));
}

#[test]
fn a_fault_exits_1_with_its_line_and_saves_nothing() {
    let folder = Folder::new();
    let text = folder.run(1, "check k.ptx --kernel scale --block 5 --save=1=y.npy -- 2 x.npy");
    assert!(text.contains("error[bounds]") && text.contains("k.ptx:14"), "{text}");
    assert!(text.contains("ld.global.f32 %x, [%a];"), "{text}");
    assert!(!folder.0.path().join("y.npy").exists());
}

#[test]
#[cfg(unix)]
fn a_null_pointer_on_the_host_is_not_a_signal() {
    for name in warpsmith::Device::names() {
        if !warpsmith::Device::open(&name).unwrap().is_gpu() {
            let text = Folder::new()
                .run(1, &format!("run k.ptx --kernel scale --device {name} --block 1 -- 2 0"));
            assert!(text.contains("error[bounds]"), "{text}");
        }
    }
}

#[test]
#[cfg(unix)]
fn a_launch_of_next_to_nothing_is_remarked_on() {
    let folder = Folder::new();
    let errors = |options| {
        let line = format!("warpsmith check k.ptx --kernel unpack {options} -- 'u32[2]' 'u32[2]'");
        String::from_utf8(folder.run_script(&line).stderr).unwrap()
    };
    assert!(errors("").contains("warning: without --block"));
    assert!(errors("--grid 4,0 --block 4").contains("warning: the grid has no blocks"));
    assert_eq!(errors("--block 1"), "");
}

#[test]
fn a_file_that_the_source_includes_is_an_input_too() {
    let (folder, header) = (Folder::new(), "export void NAME(uniform float x[]) {}");
    fs::write(folder.0.path().join("a.isph"), header).unwrap();
    fs::write(folder.0.path().join("a.ispc"), "#include \"a.isph\"").unwrap();
    assert_eq!(folder.run(0, "list a.ispc -DNAME=chosen"), "chosen\n");
    for line in ["build a.ispc --target ptx -o a.isph", "check a.ispc --save=0=a.isph -- x.npy"] {
        assert!(folder.run(2, line).contains("is an input"));
        assert_eq!(folder.bytes("a.isph"), header.as_bytes());
    }
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    let folder = Folder::new();
    fs::write(folder.0.path().join("cut.ptx"), &PTX[..200]).unwrap();
    fs::write(folder.0.path().join("cut.npy"), &folder.bytes("x.npy")[..130]).unwrap();
    for (line, cause) in [
        ("run k.ptx -- 2 x.npy", "--kernel"),
        ("run k.ptx --kernel nope", "scale(float, float*)"),
        ("run k.ptx --kernel scale -- 2", "takes 2 arguments, not 1"),
        ("run k.ptx --kernel scale -- x.npy x.npy", "argument 0 is a buffer"),
        ("run k.ptx --kernel scale -- 2 3", "the kernel takes a buffer"),
        ("run k.ptx --kernel scale -- 2 f33[4]", "f33[4]"),
        ("run k.ptx --kernel scale -- 2 gone.npy", "gone.npy"),
        ("run k.ptx --kernel scale -- 2 cut.npy", "cut short"),
        ("run k.ptx --kernel scale -- 2 f64[9999999999,9999999999]", "out of memory"),
        ("run k.ptx --kernel unpack -- x.npy x.npy", "struct of 8 bytes"),
        ("run k.ptx --kernel scale --block 2000 -- 2 x.npy", "block is too large"),
        ("run k.ptx --kernel scale --grid 1,2,3,4 -- 2 x.npy", "one to three"),
        ("run k.ptx --kernel scale --save=0=y.npy -- 2 x.npy", "not a buffer"),
        ("run k.ptx --kernel scale --save=1=./x.npy -- 2 x.npy", "never overwritten"),
        ("run k.ptx --kernel scale --save=1=no/y.npy -- 2 x.npy", "cannot write"),
        ("run k.ptx --kernel scale --constant 0=1 -- 2 x.npy", "only Metal has function constants"),
        ("run k.ptx --kernel scale --device vulkan:99 -- 2 x.npy", "Vulkan"),
        ("build k.ptx --target ptx -o k.ptx", "never overwritten"),
        ("build k.ptx --target spirv --subgroup 5 -o k.spv", "power of two"),
        ("build k.ptx --target ptx --arch sm_50 -o out.ptx", "too old"),
        ("list k.cl", "OpenCL C"),
        ("list cut.ptx", "cut.ptx:8"),
    ] {
        let text = folder.run(2, line);
        assert!(text.contains(cause), "{line}: {text}");
    }
    assert_eq!(folder.bytes("k.ptx"), PTX.as_bytes());
}

#[test]
fn built_ptx_has_every_kernel_and_takes_any_block() {
    let folder = Folder::new();
    folder.run(0, "build k.ptx --target ptx -o again.ptx");
    assert_eq!(folder.run(0, "list again.ptx"), "_Z5scalefPf\nunpack\n");
    folder.run(0, "check again.ptx --kernel scale --block 4 --save=1=y.npy -- 2 x.npy");
    assert_eq!(folder.load("y.npy"), floats(&[2, 2], &[2.0, 4.0, 6.0, 8.0]));

    folder.run(0, "build k.ptx --kernel unpack --target x86 -o k.o");
    assert!(folder.bytes("k.o").starts_with(b"\x7fELF"));
    assert!(folder.run(0, "build k.ptx --target ir -o -").contains("unpack"));
}

#[test]
fn remarks_name_the_lines_that_gather_and_scatter() {
    let folder = Folder::new();
    folder.put(
        "k.ispc",
        "export void mixed(uniform int a[], uniform int b[]) {
             int at = a[programIndex];
             int item = b[at];
             a[at] = item;
         }
         export void plain(uniform int a[]) { a[clamp(programIndex, 0, a[9])] += 1; }",
    );
    let listed = folder.run(0, "build k.ispc --remarks");
    let starts = ["mixed:", "k.ispc:3: gather", "k.ispc:4: scatter", "plain: no remarks"];
    assert_eq!(listed.lines().count(), starts.len(), "{listed}");
    assert!(listed.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{listed}");
    assert!(folder.run(2, "build k.ispc --remarks --target x86").contains("--output"));
}

#[test]
fn listings_show_signatures_devices_and_accesses() {
    let folder = Folder::new();
    assert_eq!(
        folder.run(0, "list k.ptx --verbose"),
        "_Z5scalefPf(f32, pointer), in C++ scale(float, float*)\nunpack(struct of 8 bytes, pointer)\n"
    );
    assert!(folder.run(0, "devices").lines().any(|line| line.starts_with("check ")));
    let table =
        folder.run(0, "check k.ptx --kernel scale --block 64 --count-accesses -- 2 f32[64]");
    let row: Vec<_> = table.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(row, ["2", "0", "0", "0", "k.ptx:16"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_launch_may_have_clusters_or_be_cooperative() {
    let folder = Folder::new();
    folder.kernel(
        "",
        "mov.u32 %x, %ctaid.x; mov.u32 %y, %cluster_ctarank;
        mad.wide.u32 %a, %x, 4, %a; st.global.u32 [%a], %y;",
    );
    let launch = "check k.ptx --block 1 --save=0=ranks.npy";
    folder.run(0, &format!("{launch} --grid 6 --cluster 3 -- u32[6] 0"));
    assert_eq!(folder.words("ranks.npy"), [0, 1, 2, 0, 1, 2]);
    let errors = folder.run(2, &format!("{launch} --grid 6 --cluster 4 -- u32[6] 0"));
    assert!(errors.contains("clusters"), "{errors}");
    folder.run(0, &format!("{launch} --grid 6 --cooperative -- u32[6] 0"));
    let errors = folder.run(2, &format!("{launch} --grid 99999 --cooperative -- u32[99999] 0"));
    assert!(errors.contains("cooperative"), "{errors}");
}

#[path = "command/vulkan.rs"]
mod vulkan;

#[path = "command/llvm.rs"]
mod llvm;

#[path = "command/lz4.rs"]
mod lz4;

#[path = "command/ispc.rs"]
mod ispc;

#[path = "command/manual.rs"]
mod manual;

#[path = "command/mistakes.rs"]
mod mistakes;

#[path = "command/findings.rs"]
mod findings;

#[path = "command/bounds.rs"]
mod bounds;

#[cfg(target_os = "linux")]
#[path = "command/saving.rs"]
mod saving;

#[cfg(unix)]
#[path = "command/cache.rs"]
mod cache;

#[path = "command/tables.rs"]
mod tables;

#[cfg(target_arch = "x86_64")]
#[path = "command/levels.rs"]
mod levels;
