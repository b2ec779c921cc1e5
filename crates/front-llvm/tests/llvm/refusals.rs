//! What is left out is refused by name and line, and what is too large by its limit.

use crate::air::metal;
use crate::harness::{cuda, function, load};
use warpsmith::ErrorKind;
use warpsmith_front_llvm::MAX_SOURCE_BYTES;

/// The message must hold `cause`, and quote a line that holds `quoted`.
#[track_caller]
fn assert_refused(text: &str, kind: ErrorKind, cause: &str, quoted: &str) {
    let error = load(".ll", text).and_then(|module| module.function("test")).unwrap_err();
    let message = error.to_string();
    let (first, rest) = message.split_once('\n').unwrap_or((&message, ""));
    assert!(error.kind() == kind && first.contains(cause) && rest.contains(quoted), "{message}");
}

#[test]
fn what_no_device_has_is_unsupported() {
    let items = "declare ptr @realloc(i64)
        declare float @sign(float)
        @elsewhere = external global i32";
    for (body, cause) in [
        ("%p = call ptr @realloc(i64 4)", "`realloc`"),
        ("%v = call float @sign(float 1.0)", "`sign`"),
        ("%v = call float @_Z4stepff(float 1.0, float 2.0)", "`_Z4stepff`"),
        ("%v = load i32, ptr @elsewhere", "`elsewhere` is external"),
        ("%p = alloca i8, i32 %t", "`alloca`"),
        ("br label %l  l: %p = alloca [2 x i8]  br i1 undef, label %l, label %e  e:", "in a loop"),
        ("%v = load fp128, ptr %in", "`fp128`"),
        ("%v = va_arg ptr %in, i32", "`va_arg`"),
        ("%v = call i32 @llvm.nvvm.read.ptx.sreg.pm0()", "pm0"),
        ("%v = call i32 @llvm.nvvm.tex.unified.1d.v4s32.s32(i64 0, i32 0)", "textures"),
        ("call void asm \"tcgen05.fence::before_thread_sync;\", \"\"()", "tcgen05"),
        ("%p = addrspacecast ptr %in to ptr addrspace(9)", "address space 9"),
    ] {
        assert_refused(&cuda(items, body), ErrorKind::Unsupported, cause, body);
    }
}

#[test]
fn graphics_and_ray_tracing_are_unsupported() {
    for (kind, cause) in [
        ("air.texture", "textures"),
        ("air.sampler", "samplers"),
        ("air.instance_acceleration_structure", "ray tracing"),
        ("air.stage_in", "`air.stage_in`"),
    ] {
        let text = metal(&[("ptr addrspace(1) %p", &format!("!\"{kind}\""))], "");
        assert_refused(&text, ErrorKind::Unsupported, cause, "@test");
    }
    for (name, cause) in [
        ("air.sample_texture_2d.v4f32", "textures"),
        ("air.intersect.triangle_data", "ray tracing"),
        ("air.get_descriptor_size_tensor", "tensors"),
    ] {
        let body = format!("call void @{name}()");
        assert_refused(&metal(&[], &body), ErrorKind::Unsupported, cause, &body);
    }
    let vertex = metal(&[], "").replace("air.kernel", "air.vertex");
    assert_refused(&vertex, ErrorKind::Unsupported, "`test` is a Metal vertex function", "");
}

#[test]
fn another_target_is_unsupported() {
    for triple in ["x86_64-pc-linux-gnu", "amdgcn-amd-amdhsa", "spir-unknown-unknown"] {
        let text = cuda("", "").replace("nvptx64-nvidia-cuda", triple);
        assert_refused(&text, ErrorKind::Unsupported, triple, "-target spir64");
    }
}

#[test]
fn malformed_text_is_invalid() {
    for (body, cause) in [
        ("%v = add i32 %t, %nothing", "`%nothing` is not defined"),
        ("%t = add i32 1, 2", "`%t` is defined twice"),
        ("%v = add i64 %t, 1", "types"),
        ("%v = frobnicate i32 %t", "`frobnicate`"),
        ("%v = add i32 %v, 1", "before it is defined"),
        ("%v = load i32, ptr %in, align 3", "power of two"),
        ("call void @nowhere()", "`@nowhere` is not declared"),
    ] {
        assert_refused(&cuda("", body), ErrorKind::Invalid, cause, body);
    }
}

#[test]
fn a_file_with_no_kernels_is_invalid() {
    for text in ["", "define void @plain() {\n ret void\n}"] {
        assert_refused(text, ErrorKind::Invalid, "has no kernels", "");
    }
}

#[test]
fn a_refused_kernel_does_not_spoil_its_neighbour() {
    function(&cuda("define ptx_kernel void @other(ptr %p) {\n indirectbr ptr %p, []\n}", ""));
}

/// `@f0` calls `@f1` this many times, and so on down.
fn calls(depth: usize, each: usize) -> String {
    let function = |level: usize| {
        let call = format!("call void @f{}(ptr %p)\n", level + 1);
        format!("define void @f{level}(ptr %p) {{\n{} ret void\n}}\n", call.repeat(each))
    };
    let last = format!("define void @f{depth}(ptr %p) {{\n store i8 0, ptr %p\n ret void\n}}");
    cuda(&((0..depth).map(function).collect::<String>() + &last), "call void @f0(ptr %out)")
}

fn nested_branches(depth: usize) -> String {
    let enter = |level| {
        format!(
            "%c{level} = icmp ugt i32 %t, {level}\nbr i1 %c{level}, label %in{level}, label %out{level}\nin{level}:\n"
        )
    };
    let leave = |level| format!("store i32 {level}, ptr %out\nbr label %out{level}\nout{level}:\n");
    cuda("", &(0..depth).map(enter).chain((0..depth).rev().map(leave)).collect::<String>())
}

fn nested_type(depth: usize) -> String {
    cuda("", &format!("%v = load {}i8{}, ptr %in", "[1 x ".repeat(depth), "]".repeat(depth)))
}

#[test]
fn input_within_the_limits_is_read() {
    for text in [
        calls(450, 1),
        nested_branches(450),
        nested_type(190),
        cuda("", "%v = load <4096 x i1024>, ptr %in"),
    ] {
        function(&text);
    }
}

#[test]
fn deep_or_huge_input_is_over_a_limit() {
    let deep = 100_000;
    let doubling: String = (0..60)
        .map(|level| format!("%s{} = type {{ %s{level}, %s{level} }}\n", level + 1))
        .collect();
    let casts = format!("{}ptr null{}", "ptr bitcast (".repeat(deep), " to ptr)".repeat(deep));
    for (index, text) in [
        calls(2000, 1),
        calls(60, 2),
        nested_branches(2000),
        nested_type(deep),
        cuda("", &format!("store {casts}, ptr %out")),
        cuda(&format!("!0 = {}{}", "!{".repeat(deep), "}".repeat(deep)), ""),
        cuda(&format!("%s0 = type {{ i8 }}\n{doubling}"), "%v = load %s60, ptr %in"),
        cuda("", "%v = load <4000000000 x i8>, ptr %in"),
        cuda("", "%p = alloca [1000000 x i8]"),
        cuda(
            "@big = global [4000000000 x [4000000000 x i64]] zeroinitializer",
            "store i8 0, ptr @big",
        ),
        cuda(
            "@far = global { [900000000 x i8], i8 } { [900000000 x i8] undef, i8 1 }",
            "store i8 0, ptr @far",
        ),
        cuda("", "%v = load i8, ptr %in, align 1073741824"),
        " ".repeat(MAX_SOURCE_BYTES + 1),
    ]
    .into_iter()
    .enumerate()
    {
        let error = load(".ll", text).and_then(|module| module.function("test")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "input {index}: {error:.300}");
    }
}
