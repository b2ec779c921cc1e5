//! Hand-written PTX: syntax that compilers seldom use, signatures, places and refusals.

use crate::harness::{Route, import, interpret};
use warpsmith_check::Arg;
use warpsmith_front_ptx::Module;
use warpsmith_ir::{Class, Diagnostic, ParameterType, Type};
use warpsmith_lower::{Native, lower_synchronisation};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// A kernel `k` that runs `body`, on line 9 if `outside` is one line, and stores `%out`.
pub fn module(outside: &str, body: &str) -> String {
    format!(
        "{HEADER}{outside}
.entry k(.param .u64 words) {{
.reg .b32 %r<9>, %t, %out; .reg .b64 %rd<9>, %at; .reg .f32 %f<9>; .reg .pred %p<9>;
mov.u32 %t, %tid.x; mov.u32 %out, 0;
ld.param.u64 %at, [words]; mad.wide.u32 %at, %t, 4, %at;
{body}
st.u32 [%at], %out;
}}\n"
    )
}

#[track_caller]
pub fn check(outside: &str, body: &str, expected: impl Fn(u32) -> u32) {
    for route in Route::ALL {
        let ran = route.run(&module(outside, body), "k", 1, 64, &[Arg::buffer(&[0u32; 64])]);
        let words = ran.unwrap_or_else(|why| panic!("{route:?}: {why}")).buffer::<u32>(0);
        assert_eq!(words, (0..64).map(&expected).collect::<Vec<_>>(), "{route:?}");
    }
}

fn fault(outside: &str, body: &str) -> Diagnostic {
    let kernel = import(&module(outside, body), "k").unwrap();
    interpret(kernel, 1, 64, &[Arg::buffer(&[0u32; 64])]).unwrap().clean().unwrap_err()
}

#[test]
fn a_constant_may_be_added_to_an_integer_register() {
    check("", "mul.lo.u32 %out, %t + 2 * 3, %t + -1;", |t| (t + 6).wrapping_mul(t.wrapping_sub(1)));
    for body in ["add.f32 %f0, %f1 + 1, %f1;", "add.u32 %out + 1, %t, 1;"] {
        assert!(import(&module("", body), "k").is_err(), "{body}");
    }
}

#[test]
fn vectors_of_registers_pass_to_and_from_functions() {
    let turn = ".func (.reg .v2 .b32 to) turn(.reg .v4 .b32 from) {
        sub.u32 to.x, from.w, from.x; mul.lo.u32 to.y, from.y, from.z; ret; }";
    let start = ".reg .v4 .b32 four; .reg .v2 .b32 two; mov.v4.b32 four, {%t, 3, %t, 100};";
    let through_pointer =
        "mov.u64 %rd0, turn; shape: .callprototype (.reg .v2 .b32 _) _ (.reg .v4 .b32 _);
        call (two), %rd0, (four), shape;";
    for call in ["call (two), turn, (four);", through_pointer] {
        let body = format!("{start} {call} mad.lo.u32 %out, two.x, 1000, two.y;");
        check(turn, &body, |t| (100 - t) * 1000 + 3 * t);
    }
    assert!(import(&module(turn, &format!("{start} call (four), turn, (two);")), "k").is_err());
}

#[test]
fn a_pointer_may_be_read_through_its_parameters_address() {
    let body = "mov.b64 %rd0, words; ld.param.u64 %rd1, [%rd0]; mad.wide.u32 %at, %t, 4, %rd1;
        add.u32 %out, %t, 6;";
    check("", body, |t| t + 6);

    // A buffer that is only lent is still a pointer in the parameter, and not the parameter itself.
    let device = warpsmith::Device::open("check").unwrap();
    let ptx = format!(
        "{HEADER}.entry k(.param .u64 from, .param .u64 to) {{ .reg .b64 a, b; .reg .b32 word;
        mov.b64 a, from; ld.param.u64 a, [a]; ld.param.u64 b, [to];
        ld.global.u32 word, [a]; st.global.u32 [b], word; }}"
    );
    let function = warpsmith::Module::from_ptx(&ptx).unwrap().function("k").unwrap();
    let (from, mut to) = (device.upload(&[7u32]).unwrap(), device.zeros::<u32>(1).unwrap());
    let grid = warpsmith::Grid::new([1; 3], [1; 3]);
    // SAFETY: it copies one word.
    unsafe { function.launch(&device, grid, &[(&from).into(), (&mut to).into()]) }.unwrap();
    assert_eq!(to.to_vec().unwrap(), [7]);
}

#[test]
fn constant_expressions_follow_c() {
    for (text, value) in [
        ("1 + 2 * 3 - (4 << 1)", u32::MAX),
        ("010 + 0x10 + 0b10 + 10U", 36),
        ("-7 / 2", -3i32 as u32),
        ("-1 < 1U ? 5 : 6", 6),
        ("(.u64) -1 >> 60", 15),
        ("!0 + ~0 + WARP_SZ % 5", 2),
        ("-0f3F800000", (-1f32).to_bits()),
    ] {
        check("", &format!("mov.b32 %out, {text};"), |_| value);
    }
    check("", "mov.f32 %out, 1.5e0 * 2.0;", |_| 3f32.to_bits());
}

#[test]
fn inner_scopes_hide_registers_and_labels() {
    let block = "{ .reg .b32 %r1; .reg .pred p; mov.b32 %r1, 0;
        again: add.u32 %r1, %r1, 1; setp.lt.u32 p, %r1, %t; @p bra again; add.u32 %out, %out, %r1; }";
    check("", &format!("mov.b32 %r1, 100; {block} {block} add.u32 %out, %out, %r1;"), |t| {
        100 + 2 * t.max(1)
    });
}

#[test]
fn registers_may_be_untyped_or_wider_or_vectors() {
    let body = ".reg .v2 .b32 pair; .reg .b128 wide; .reg .b8 b<4>; .local .align 16 .b8 room[32];
        mov.b32 %f1, %t; mov.f32 %r4, %f1; sub.s32 %r1, 0, %r4;
        st.local.u8 [room+1], %r1; ld.local.s8 %rd1, [room+1];
        mov.b64 pair, %rd1; mov.b128 wide, {%rd1, 7}; st.b128 [room+16], wide;
        ld.local.v4.u32 {_, %r2, %r3, _}, [room+16]; mov.b32 {b0, b1, b2, b3}, pair.x;
        mov.b32 %out, {b1, b0, b3, b2}; xor.b32 %out, %out, %r2; add.u32 %out, %out, %r3;";
    check("", body, |t| if t == 0 { 7 } else { ((t - 1) << 8) + 7 });
}

#[test]
fn a_predicate_guards_any_instruction() {
    let body = ".shared .u32 count; setp.lt.u32 %p1, %t, 10; setp.eq.u32 %p2, %t, 0;
        @%p2 st.shared.u32 [count], 0; bar.sync 0; @%p1 red.shared.add.u32 [count], 2; bar.sync 0;
        @%p1 ld.shared.u32 %out, [count]; @!%p1 add.cc.u32 %out, %t, 1; @%p1 activemask.b32 %r1;
        @%p1 add.u32 %out, %out, %r1; mov.u64 %rd1, 0; setp.gt.u32 %p3, %t, 99;
        @%p3 ld.u32 %out, [%rd1]; @%p3 trap; @%p2 exit;";
    check("", body, |t| [0, 20 + 1023, t + 1][usize::from(t > 0) + usize::from(t > 9)]);
}

#[test]
fn an_indexed_branch_picks_its_target() {
    let body = "ways: .branchtargets one, two, one, done; rem.u32 %r1, %t, 4; brx.idx %r1, ways;
        one: add.u32 %out, %out, 1; two: add.u32 %out, %out, 2; done:";
    check("", body, |t| [3, 2, 3, 0][t as usize % 4]);
    assert_eq!(fault("", &body.replace("%t, 4", "%t, 5")).class, Class::Bounds);
}

#[test]
fn functions_pass_registers_and_may_end_the_thread() {
    let outside = ".func (.reg .b32 sum) add(.reg .b32 a, .reg .b32 b) {
        .reg .pred p; setp.eq.u32 p, a, 5; @p exit; add.u32 sum, a, b; }
        .func (.reg .b32 sum) plus(.reg .b32 a, .reg .b32 b); .alias plus, add;";
    check(outside, "call (%out), plus, (%t, 3); call.uni (%out), add, (7, %out);", |t| {
        if t == 5 { 0 } else { t + 10 }
    });
}

#[test]
fn initialisers_nest_and_leave_zeros() {
    let outside = ".const .u16 rows[][3] = {{1}, {2, 3, 4}, {5, 6}}; .global .f32 one = 1.0;
        .global .u64 where[2] = {0, generic(rows) + 6};";
    let body =
        "rem.u32 %r1, %t, 6; ld.global.u64 %rd1, [where + 8]; mad.wide.u32 %rd1, %r1, 2, %rd1;
        ld.u16 %out, [%rd1]; ld.u32 %r2, [one]; add.u32 %out, %out, %r2;";
    check(outside, body, |t| 1f32.to_bits() + [2, 3, 4, 5, 6, 0][t as usize % 6]);
}

#[test]
fn bare_numbers_address_shared_memory() {
    let body =
        "shl.b32 %r1, %t, 2; st.shared.u32 [%r1], %t; bar.sync 1, 64; ld.shared.u32 %out, [12];";
    check(".shared .align 4 .b8 room[256];", body, |_| 3);
    check(".extern .shared .align 4 .b8 room[];", body, |_| 3);
    check("", &format!(".shared .u32 first[2], second[62]; {body}"), |_| 3);
    for barrier in ["bar.red.popc.u32 %r2, 0, %p1;", "bar.arrive 2, 64;"] {
        let body = format!("setp.eq.u32 %p1, %t, 0; {barrier} st.shared.u32 [0], %t;");
        let mut kernel = import(&module(".extern .shared .b8 room[];", &body), "k").unwrap();
        let error = lower_synchronisation(&mut kernel, Native::NONE).unwrap_err();
        assert!(error.message.contains("bare numbers"), "{error}");
    }
}

#[test]
fn special_registers_and_old_warp_forms() {
    let lane = |t: u32| t % 32;
    check("", "mov.u32 %out, %warpid;", |t| t / 32);
    check("", "mov.u32 %out, %lanemask_lt;", |t| (1 << lane(t)) - 1);
    check("", "mov.u32 %out, %lanemask_le;", |t| u32::MAX >> (31 - lane(t)));
    check(
        "",
        "mov.u32 %r1, %lanemask_ge; mov.u32 %r2, %lanemask_gt; sub.u32 %out, %r1, %r2;",
        |t| 1 << lane(t),
    );
    check("", "shfl.down.b32 %out, %t, 1, 15;", |t| t + u32::from(lane(t) < 15));
    check(
        "",
        "setp.lt.u32 %p1, %t, 3; vote.ballot.b32 %out, !%p1;",
        |t| if t < 32 { !7 } else { !0 },
    );
    check("", "elect.sync _|%p1, -1; selp.u32 %out, 1, 0, %p1;", |t| (lane(t) == 0).into());
}

#[test]
fn a_narrow_atomic_may_be_on_the_last_element() {
    let add = |offset: u32| {
        format!(
            ".reg .b16 h; .shared .align 4 .b16 three[3]; mov.b16 h, 0; setp.eq.u32 %p1, %t, 0;
            @%p1 st.shared.b16 [three+4], h; bar.sync 0; mov.b16 h, 0x3c00;
            red.shared.add.noftz.f16 [three+{offset}], h; bar.sync 0; ld.shared.u16 %out, [three+4];"
        )
    };
    check("", &add(4), |_| 0x5400);
    assert_eq!(fault("", &add(6)).class, Class::Bounds);
    assert_eq!(fault("", &add(1)).class, Class::Align);
    let wide = ".shared .align 4 .b16 three[3]; atom.shared.cas.b32 %r1, [three+4], 0, 0x10000;";
    assert_eq!(fault("", wide).class, Class::Bounds);
}

#[test]
fn a_swaps_first_guess_may_be_masked() {
    let body =
        ".shared .u32 word; setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u32 [word], 0; bar.sync 0;
        ld.shared.u32 %r1, [word]; and.b32 %r2, %r1, 0xff00; or.b32 %r3, %r2, 7;
        atom.shared.cas.b32 %r1, [word], %r2, %r3; bar.sync 0; ld.shared.u32 %out, [word];";
    check("", body, |_| 7);
}

#[test]
fn video_selectors_pick_parts() {
    let set = "mov.b32 %r1, 0x04030201; mov.b32 %r2, 0x80706050;";
    check("", &format!("{set} vadd.s32.u32.s32.sat %out.b1, %r1.b3, %r2.h1, %r1;"), |_| {
        0x0403_8001
    });
    check("", &format!("{set} vadd4.u32.u32.u32 %out.b20, %r1.b0123, %r2.b4444, %r2;"), |_| {
        0x8052_6054
    });
}

#[test]
fn a_struct_arrives_by_value() {
    let ptx = format!(
        "{HEADER}.entry k(.param .u8 small, .param .align 8 .b8 both[16]) {{ .reg .b64 a, p; .reg .b32 x, y;
        ld.param.u64 a, [both+8]; mov.b64 p, both; ld.param.s16 x, [p+2]; ld.param.u8 y, [small];
        add.s32 x, x, y; st.global.u32 [a], x; }}"
    );
    // The buffer's address fills the second half of the struct.
    let kernel = import(&ptx, "k").unwrap();
    let mut context = warpsmith_check::Context::new();
    let out = context.memory.allocate(4).unwrap();
    let args = [200, 0xfffe_0000, out].map(u64::to_le_bytes).concat();
    let launch = warpsmith_check::Launch::new([1; 3], [1; 3], &args);
    let outcome = warpsmith_check::Program::new(kernel).unwrap().launch(&mut context, &launch);
    assert_eq!(
        (outcome.diagnostics, context.memory.read(out, 4)),
        (vec![], Some(&[198, 0, 0, 0][..]))
    );
}

#[test]
fn signatures_say_how_each_parameter_is_used() {
    let ptx = format!(
        "{HEADER}.func helper() {{}} .extern .entry elsewhere();
        .visible .entry k(.param .u64 .ptr.global.align 16 a, .param .b32 n, .param .b32 x, .param .f64 y,
            .param .align 4 .b8 s[12]) .reqntid 32, 2 {{ .reg .b32 r<2>;
        ld.param.b32 r0, [n]; ld.param.b32 r1, [x]; cvt.rn.f32.s32 r0, r0; mul.f32 r0, r0, r1; }}"
    );
    let module = Module::parse("test.ptx", ptx.as_bytes()).unwrap();
    let [entry] = module.entries() else { panic!("{:?}", module.entries()) };
    use ParameterType::*;
    let types = [
        Pointer,
        Integer(Type::I32),
        Float(Type::F32),
        Float(Type::F64),
        Bytes { size: 12, align: 4 },
    ];
    assert_eq!(entry.params.iter().map(|param| param.ty).collect::<Vec<_>>(), types);
    assert_eq!(entry.required_block, Some([32, 2, 1]));
    assert_eq!(module.kernel("k").unwrap().param_layout().offsets, [0, 8, 12, 16, 24]);
}

#[test]
fn faults_point_at_the_users_line() {
    let place = |body: &str| {
        let files = r#".file 1 "/app/main.cu", 1, 2 .file 2 "/app" "caf\303\251.cuh" .file 3 "/cuda/atomic.hpp""#;
        fault(files, &format!("{body} trap;")).notes[0].location.to_string()
    };
    assert_eq!(place(""), "test.ptx:9:2");
    assert_eq!(place(".loc 1 7 3"), "/app/main.cu:7:3");
    let own = ".loc 1 7 3 .loc 2 20 5, function_name $f, inlined_at 1 7 3";
    assert_eq!(place(own), "/app/café.cuh:20:5");
    assert_eq!(
        place(&format!("{own} .loc 3 99 1, function_name $g+4, inlined_at 2 20 5")),
        "/app/café.cuh:20:5"
    );
}

#[test]
fn inlined_code_shows_the_library_and_the_user() {
    let lines = |body: &str| {
        let files = r#".file 1 "/app/main.cu" .file 2 "/app/near.cuh" .file 3 "/cuda/lib.cuh""#;
        let fault = fault(files, &format!("{body} trap;"));
        Vec::from_iter(fault.all_notes().iter().map(|note| note.location.brief())).join(" ")
    };
    assert_eq!(lines(".loc 1 7 3 .loc 1 2 1, inlined_at 1 7 3"), "main.cu:2");
    assert_eq!(lines(".loc 1 7 3 .loc 3 0 0, inlined_at 1 7 3"), "main.cu:7");
    let library = ".loc 1 7 3 .loc 3 50 1, inlined_at 1 7 3 .loc 3 99 1, inlined_at 3 50 1";
    assert_eq!(lines(library), "main.cu:7 lib.cuh:99");
    let near = ".loc 1 7 3 .loc 2 20 5, inlined_at 1 7 3 .loc 3 99 1, inlined_at 2 20 5";
    assert_eq!(lines(near), "near.cuh:20 lib.cuh:99 main.cu:7");
    // The kernel is the library's, and calls the user's functor.
    let functor = ".loc 3 50 1 .loc 1 7 3, inlined_at 3 50 1 .loc 3 99 1, inlined_at 1 7 3";
    assert_eq!(lines(functor), "main.cu:7 lib.cuh:99");
}

#[test]
fn a_failed_assertion_quotes_its_source() {
    let outside = ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
        .global .b8 what[4] = {110, 62, 48}; .global .b8 file[5] = {97, 46, 99, 117, 0};";
    let body = "cvta.global.u64 %rd1, what; cvta.global.u64 %rd2, file; setp.eq.u32 %p1, %t, 9;
        @%p1 call __assertfail, (%rd1, %rd2, 12, %rd2, 1);";
    let fault = fault(outside, body);
    assert!(fault.class == Class::Assert && fault.message.contains("n>0 (a.cu:12)"), "{fault}");
}

#[test]
fn refusals_name_the_cause_and_spare_other_kernels() {
    use Class::{Invalid, Unsupported};
    let outside = ".global .texref image; .extern .global .u32 far; .extern .func (.param .b64 p) elsewhere(.param .b64 n); .entry fine() { ret; }";
    for (body, class, cause) in [
        ("tex.1d.v4.f32.s32 {%f1, %f2, %f3, %f4}, [image, {%t}];", Unsupported, "textures"),
        ("tcgen05.fence::before_thread_sync;", Unsupported, "tcgen05"),
        ("mbarrier.init.shared::cluster.b64 [%r1], 1;", Invalid, "its own block"),
        ("bar.arrive 1;", Invalid, "not 2"),
        (
            "cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs.bulk_group;",
            Unsupported,
            "im2col",
        ),
        ("tensormap.replace.tile.elemtype.b1024.b32 [%rd1], 13;", Unsupported, "up to 12"),
        ("mov.u64 %rd1, %gridid;", Unsupported, "%gridid"),
        ("add.fancy.u32 %r1, %r1, 1;", Unsupported, ".fancy"),
        ("cvt.rs.f16x2.f32 %r1, %f1, %f2, %r2;", Unsupported, ".rs"),
        ("call (%rd1), elsewhere, (8);", Unsupported, "elsewhere"),
        ("ld.global.u32 %r1, [far];", Unsupported, "far"),
        ("add.u32 %r1, %r9, 1;", Invalid, "%r9"),
        ("add.u32 %r1, 1;", Invalid, "2 operands"),
        ("add.u64 %rd1, %r1, 1;", Invalid, "32-bit"),
        ("st.param.u64 [words], 0;", Invalid, "parameter"),
    ] {
        let module = Module::parse("test.ptx", module(outside, body).as_bytes()).unwrap();
        let error = module.kernel("k").unwrap_err();
        assert!(error.class == class && error.message.contains(cause), "{body}: {error}");
        assert_eq!(error.notes[0].location.line, 9, "{body}");
        module.kernel("fine").unwrap();
    }
}
