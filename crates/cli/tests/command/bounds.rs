//! `run` holds a kernel to its buffers, on every device.

use super::*;

impl Folder {
    #[track_caller]
    fn strays(&self, line: &str) -> String {
        let error = self.run(1, &format!("run --save=0=stray.npy {line}"));
        assert!(error.contains("error[bounds]") && !self.has("stray.npy"), "{line}: {error}");
        error
    }
}

#[test]
fn a_stray_access_is_a_fault_on_its_line() {
    let folder = Folder::new();
    for body in [
        "st.global.u8 [%a+16], 0;",
        "st.u32 [%a+-4], 0;",
        "st.global.u32 [%a+40000000], 1;",
        "st.global.v2.u32 [%b+8], {1, 2};",
        "red.global.add.u32 [%a+16], 0;",
        "ld.global.u32 %x, [%a+16]; st.global.u32 [%a], %x;",
        "ld.u32 %x, [%a]; setp.eq.u32 %p, %x, 0; selp.u64 %c, %a, %b, %p; st.u32 [%c+16], 1;",
        "st.global.u32 [variable+8], 1;",
    ] {
        folder.kernel(".global .align 4 .b8 variable[8];", body);
        for device in device_names() {
            let error =
                folder.strays(&format!("k.ptx --device {device} --block 1 -- u32[4] u32[3]"));
            assert!(error.contains(body), "{error}");
        }
    }
}

#[test]
fn what_stays_inside_is_left_alone() {
    let folder = Folder::new();
    for (body, expected) in [
        ("st.u32 [%a+4], 1; setp.eq.u64 %p, %a, 0; @%p st.u32 [%a+8], 1;", [0, 1]),
        // One buffer is reached by its distance from the other.
        ("sub.s64 %c, %a, %b; add.s64 %c, %b, %c; st.u32 [%c], 2;", [2, 0]),
        ("st.volatile.u64 [%b], %a; ld.volatile.u64 %c, [%b]; st.u32 [%c], 3;", [3, 0]),
        // The word around this half ends past its buffer.
        ("mov.b16 %h, 0x3c00; atom.add.noftz.f16 %h, [%b+8], %h; st.u32 [%a], 4;", [4, 0]),
    ] {
        folder.kernel("", body);
        for device in device_names() {
            let line = format!("run k.ptx --device {device} --block 1 --save=0=y.npy");
            folder.run(0, &format!("{line} -- u32[2] u8[10]"));
            assert_eq!(folder.words("y.npy"), expected, "{device}: {body}");
        }
    }
}

#[test]
fn ispc_is_held_to_its_buffers_in_exports_and_in_tasks() {
    let folder = Folder::new();
    folder.put(
        "k.ispc",
        "task void add(uniform int x[], uniform int at, uniform int by) { x[at] += by; }
         export void direct(uniform int x[], uniform int at, uniform int by) { x[at] += by; }
         export void tasks(uniform int x[], uniform int at, uniform int by) { launch add(x, at, by); }",
    );
    for device in device_names() {
        for kernel in ["direct", "tasks"] {
            let line = format!("k.ispc --kernel {kernel} --device {device}");
            folder.run(0, &format!("run {line} --save=0=y.npy -- i32[3] 2 5"));
            assert_eq!(folder.words("y.npy"), [0, 0, 5]);
            for stray in ["3 0", "-1 1", "9000000 1"].into_iter().filter(|_| cfg!(unix)) {
                folder.strays(&format!("{line} -- i32[3] {stray}"));
            }
        }
    }
}

#[test]
fn too_few_shared_bytes_are_a_fault() {
    let folder = Folder::new();
    let body = "st.shared.u32 [s+4], 5; ld.shared.u32 %x, [s+4]; st.global.u32 [%a], %x;";
    folder.kernel(".extern .shared .align 4 .b8 s[];", body);
    folder.put(
        "k.ll",
        "target triple = \"spir64\"
         define spir_kernel void @k(ptr addrspace(1) %x, ptr addrspace(3) align 4 %a, ptr addrspace(3) align 4 %b) {
           %second = getelementptr i32, ptr addrspace(3) %a, i32 1
           store volatile i32 1, ptr addrspace(3) %second
           store volatile i32 2, ptr addrspace(3) %b
           %kept = load volatile i32, ptr addrspace(3) %second
           store i32 %kept, ptr addrspace(1) %x
           ret void
         }",
    );
    for device in device_names() {
        folder.strays(&format!("k.ptx --device {device} --block 1 --shared-bytes 4 -- u32[1] 0"));
        let line = format!("k.ll --device {device} --block 1");
        folder.run(0, &format!("run {line} --shared-bytes 16 --save=0=y.npy -- u32[1]"));
        assert_eq!(folder.words("y.npy"), [1]);
        // Enough for both arrays, but the first outgrows its equal share.
        folder.strays(&format!("{line} --shared-bytes 12 -- u32[1]"));
    }
}

#[test]
fn the_checks_leave_a_kernel_all_of_shared_memory() {
    let folder = Folder::new();
    let body =
        "mov.u32 %y, %tid.x; mad.wide.u32 %a, %y, 4, %a; mov.u32 %x, s; mad.lo.u32 %y, %y, 4, %x;
        turn: ld.global.u32 %x, [%a]; add.u32 %x, %x, 1; st.shared.u32 [%y], %x; bar.sync 0;
        ld.shared.u32 %x, [s]; st.global.u32 [%a], %x; bar.sync 0;
        sub.u64 %b, %b, 1; setp.ne.u64 %p, %b, 0; @%p bra turn;";
    folder.kernel(".extern .shared .align 4 .b8 s[];", body);
    for device in device_names() {
        let all = warpsmith::Device::open(&device).unwrap().max_shared_bytes();
        let line = format!("k.ptx --device {device} --block 3 --shared-bytes {all}");
        folder.run(0, &format!("run {line} --save=0=y.npy -- u32[3] 5"));
        assert_eq!(folder.words("y.npy"), [5; 3]);
        folder.strays(&format!("{line} -- u32[2] 5"));
    }
}
