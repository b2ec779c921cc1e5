//! Launches that would give a wrong result in silence, and those that only look like them.

use super::*;

const STORE_7: &str = "st.global.u32 [%a], 7;";

fn llvm(triple: &str, params: &str, notes: &str, body: &str) -> String {
    let convention = if triple == "spir64" { "spir_kernel" } else { "ptx_kernel" };
    format!(
        "target triple = \"{triple}\"\ndefine {convention} void @k({params}) {notes} {{\n{body}\nret void }}\n"
    )
}

#[test]
fn a_block_must_be_given_if_the_kernel_depends_on_it() {
    let folder = Folder::new();
    for source in ["%tid.x", "%tid.z", "%ntid.y", "%laneid", "%warpid", "%lanemask_lt"] {
        folder.kernel("", &format!("mov.u32 %x, {source}; st.global.u32 [%a], %x;"));
        assert!(folder.run(2, "check k.ptx -- u32[1] 0").contains("--block"), "{source}");
        folder.run(0, "check k.ptx --block 1 -- u32[1] 0");
    }
    folder.kernel("", "activemask.b32 %x; st.global.u32 [%a], %x;");
    assert!(folder.run(2, "run k.ptx -- u32[1] 0").contains("--block"));

    folder.kernel("", &format!("mov.u32 %x, %tid.x; mov.u32 %y, %ctaid.x; {STORE_7}"));
    folder.run(0, "run k.ptx --save=0=y.npy -- u32[1] 0");
    assert_eq!(folder.words("y.npy"), [7]);
}

#[test]
fn shared_bytes_must_be_given_if_the_kernel_uses_them() {
    let (folder, declared) = (Folder::new(), ".extern .shared .align 4 .b8 s[];");
    for place in ["s", "0"] {
        let through = format!("st.shared.u32 [{place}], 5; ld.shared.u32 %x, [{place}];");
        folder.kernel(declared, &format!("{through} st.global.u32 [%a], %x;"));
        assert!(folder.run(2, "run k.ptx --block 1 -- u32[1] 0").contains("--shared-bytes"));
        folder.run(0, "run k.ptx --block 1 --shared-bytes 4 --save=0=y.npy -- u32[1] 0");
        assert_eq!(folder.words("y.npy"), [5]);
    }
    folder.kernel(declared, &format!("mov.u32 %x, s; {STORE_7}"));
    folder.run(0, "run k.ptx --block 1 -- u32[1] 0");

    for (status, body) in [(2, "store volatile i32 1, ptr addrspace(3) %tile"), (0, "")] {
        folder.put("k.ll", llvm("spir64", "ptr addrspace(3) %tile", "", body));
        folder.run(status, "check k.ll --block 1");
    }
}

#[test]
fn a_declared_element_decides_which_dtypes_pass() {
    let folder = Folder::new();
    for (element, good, bad) in [
        ("float", "f32 u8 i8", "f64 f16 i32 u32 bool"),
        ("double", "f64 u8", "f32 i64"),
        ("int", "i32 u32", "i64 i16 f32 f16"),
        ("uint32", "i32 f16", "u64 f32"),
        ("float16", "f16 u32", "f32 bf16"),
        ("uint8", "u8 bool f32", ""),
        ("Pair", "f32 i64", ""),
    ] {
        let body = format!(
            "export void k(uniform {element} x[], uniform float unused[]) {{ x[0] = x[1]; }}"
        );
        folder.put("k.ispc", format!("struct Pair {{ float a; int b; }}; {body}"));
        for dtype in good.split_whitespace() {
            folder.run(0, &format!("check k.ispc -- {dtype}[16] f64[1]"));
        }
        for dtype in bad.split_whitespace() {
            let error = folder.run(2, &format!("check k.ispc -- {dtype}[16] f64[1]"));
            assert!(error.contains("argument 0") && error.contains("--raw=0"), "{error}");
            folder.run(0, &format!("check k.ispc --raw=0 -- {dtype}[16] f64[1]"));
        }
    }
    assert!(folder.run(2, "check k.ispc --raw=2 -- f32[4] f32[4]").contains("not an array"));
}

#[test]
fn each_dialect_of_llvm_ir_may_declare_an_element() {
    let folder = Folder::new();
    let typed = llvm("nvptx64", "i32* %x", "", "store i32 1, i32* %x");
    let untyped = llvm("nvptx64", "ptr %x", "", "store i32 1, ptr %x");
    let (notes, store) = ("!kernel_arg_base_type !0", "store i32 1, ptr addrspace(1) %x");
    let opencl = llvm("spir64", "ptr addrspace(1) %x", notes, store) + "!0 = !{!\"uint*\"}";
    for source in [typed, untyped.replace("@k", "@_Z1kIiEvPT_"), opencl] {
        folder.put("k.ll", &source);
        folder.run(0, "check k.ll --block 1 -- i32[2]");
        for dtype in ["f32", "i64"] {
            let error = folder.run(2, &format!("check k.ll --block 1 -- {dtype}[2]"));
            assert!(error.contains("the kernel declares"), "{source}: {error}");
        }
    }
    folder.put("k.ll", untyped);
    folder.run(0, "check k.ll --block 1 -- f64[2]");
}

#[test]
fn in_ptx_the_accesses_decide_which_dtypes_pass() {
    let folder = Folder::new();
    for (body, good, bad) in [
        ("ld.global.f32 %f, [%a]; st.global.f32 [%a+4], %f;", "f32 u8", "f64 f16 i64 i32"),
        // Recent compilers move floats as bits.
        ("ld.b32 %x, [%a]; add.f32 %x, %x, %x; st.b32 [%a], %x;", "f32", "f64"),
        ("ld.global.u32 %x, [%a]; st.global.u32 [%a+4], %x;", "f32 f64 i16", ""),
        ("ld.b32 %x, [%a]; add.f16x2 %x, %x, %x; st.b32 [%a], %x;", "f16 u32", ""),
        ("ld.b16 %h, [%a]; cvt.f32.bf16 %f, %h; st.f32 [%b], %f;", "bf16 i16", "f32 f16"),
        ("ld.f32 %f, [%a]; mov.b32 %x, %f; not.b32 %x, %x; st.u32 [%b], %x;", "f32 i32", "f64"),
        ("ld.f32 %f, [%a]; st.f32 [%b], %f; st.u32 [%a+4], 1;", "f64", ""),
        // nvcc stores a constant float as an integer.
        ("ld.f32 %f, [%a]; st.f32 [%b], %f; st.u32 [%a+4], 0;", "f32", "f64 i64"),
        ("st.u32 [%a+4], 1065353216; ld.f32 %f, [%a]; st.f32 [%b], %f;", "f32", "f64"),
    ] {
        folder.kernel("", body);
        for (status, dtypes) in [(0, good), (2, bad)] {
            for dtype in dtypes.split_whitespace() {
                folder.run(status, &format!("check k.ptx --block 1 -- {dtype}[16] f32[1]"));
            }
        }
    }
}

#[test]
fn a_buffer_that_this_launch_leaves_alone_may_have_any_dtype() {
    let folder = Folder::new();
    let body = "ld.u32 %x, [%b]; setp.ne.u32 %p, %x, 0; @%p ld.f32 %f, [%a]; @%p st.f32 [%b], %f;";
    folder.kernel("", body);
    folder.save("wide.npy", Array { header: header("f64", &[1]), bytes: vec![9; 8] });
    for device in device_names() {
        let line = format!("run k.ptx --device {device} --block 1 --save=0=y.npy -- wide.npy");
        assert!(folder.run(2, &format!("{line} x.npy")).contains("dtype f64"));
        assert!(!folder.has("y.npy"));
        folder.run(0, &format!("{line} u32[1]"));
        assert_eq!(folder.bytes("y.npy"), folder.bytes("wide.npy"));
        fs::remove_file(folder.0.path().join("y.npy")).unwrap();
    }
}

#[test]
fn fortran_order_is_refused_where_it_makes_a_difference() {
    let folder = Folder::new();
    let line = "run k.ptx --kernel scale --block 4 --save=1=y.npy";
    let in_columns = |shape: &[usize], values| {
        let array = floats(shape, values);
        Array { header: Header { fortran_order: true, ..array.header }, ..array }
    };
    folder.save("x.npy", in_columns(&[2, 2], &[1.0, 2.0, 3.0, 4.0]));
    let error = folder.run(2, &format!("{line} -- 2 x.npy"));
    assert!(error.contains("ascontiguousarray") && error.contains("--raw=1"), "{error}");
    folder.run(0, &format!("{line} --raw=1 -- 2 x.npy"));
    assert_eq!(folder.load("y.npy"), in_columns(&[2, 2], &[2.0, 4.0, 6.0, 8.0]));
    folder.save("x.npy", in_columns(&[1, 4], &[1.0; 4]));
    folder.run(0, &format!("{line} -- 2 x.npy"));
}

#[test]
fn zero_is_a_null_pointer_in_llvm_ir_too() {
    let folder = Folder::new();
    let body = "%absent = icmp eq ptr %bias, null\n%n = select i1 %absent, i32 1, i32 2\nstore i32 %n, ptr %out";
    folder.put("k.ll", llvm("nvptx64", "ptr %bias, ptr %out", "", body));
    for device in device_names() {
        for (bias, expected) in [("0", 1), ("u32[1]", 2)] {
            let line = format!("run k.ll --device {device} --block 1 --save=1=y.npy");
            folder.run(0, &format!("{line} -- {bias} u32[1]"));
            assert_eq!(folder.words("y.npy"), [expected]);
        }
        folder.run(1, &format!("run k.ll --device {device} --block 1 -- 0 0"));
    }
}
