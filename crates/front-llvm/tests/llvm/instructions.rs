//! IR that clang seldom writes, but that other compilers and other versions of LLVM do.

use crate::harness::{assert_gives, cuda, devices, function, launch, with_declarations};
use warpsmith::{Grid, RawArg, Target};

/// The body computes the `i32` `%r` from `%t` and the random word `%x`.
#[track_caller]
fn check(items: &str, body: &str, expected: impl Fn(u32, u32) -> u32) {
    let mut random = fastrand::Rng::with_seed(1);
    let input: Vec<_> = (0..64).map(|_| random.u32(..)).collect();
    let body = format!(
        "%from = getelementptr i32, ptr %in, i32 %t
        %x = load i32, ptr %from
        %to = getelementptr i32, ptr %out, i32 %t
        {body}
        store i32 %r, ptr %to"
    );
    let expected: Vec<_> = (0..).zip(&input).map(|(t, &x)| expected(t, x)).collect();
    assert_gives(&function(&cuda(items, &body)), 64, &[&input], &expected);
}

#[test]
fn phis_take_their_values_at_once_and_keep_them_after_the_loop() {
    let body = "br label %loop
      done:
        %r = sub i32 %a, %b
        br label %end
      loop:
        %a = phi i32 [%x, %entry], [%b, %loop]
        %b = phi i32 [7, %entry], [%a, %loop]
        %i = phi i32 [%next, %loop], [0, %entry]
        %next = add i32 %i, 1
        %more = icmp ult i32 %i, %t
        br i1 %more, label %loop, label %done
      end:";
    check("", body, |t, x| if t % 2 == 0 { x.wrapping_sub(7) } else { 7u32.wrapping_sub(x) });
}

#[test]
fn a_switch_on_an_odd_width_shares_targets() {
    let body = "%key = trunc i32 %t to i3
        switch i3 %key, label %join [i3 -1, label %own  i3 0, label %join  i3 2, label %own]
      own:
        br label %join
      join:
        %r = phi i32 [%x, %own], [5, %entry], [5, %entry]";
    check("", body, |t, x| if matches!(t % 8, 2 | 7) { x } else { 5 });
}

#[test]
fn arithmetic_on_bools_wraps() {
    let body = "%bits = trunc i32 %t to i4
        %v = bitcast i4 %bits to <4 x i1>
        %w = add <4 x i1> %v, <i1 true, i1 false, i1 true, i1 true>
        %less = icmp slt <4 x i1> %w, %v
        %wide = sext <4 x i1> %less to <4 x i8>
        %r = bitcast <4 x i8> %wide to i32";
    let byte = |t: u32, at: u32| if (t ^ 13) >> at & 1 > t >> at & 1 { 255 } else { 0 };
    check("", body, |t, _| u32::from_le_bytes([0, 1, 2, 3].map(|at| byte(t, at))));
}

#[test]
fn aggregates_pass_through_calls_selects_and_memory() {
    let items = "%pair = type { i8, [2 x %inner] }
      %inner = type <{ i8, i32 }>
      define internal fastcc %pair @make(i32 %v) {
        %p = insertvalue %pair { i8 3, [2 x %inner] zeroinitializer }, i32 %v, 1, 1, 1
        ret %pair %p
      }";
    let body = "%slot = alloca %pair
        %a = call fastcc %pair @make(i32 %x)
        %b = call fastcc %pair @make(i32 %t)
        %odd = trunc i32 %t to i1
        %c = select i1 %odd, %pair %a, %pair %b
        store %pair %c, ptr %slot
        %at = getelementptr i8, ptr %slot, i64 7
        %r = load i32, ptr %at, align 1";
    check(items, body, |t, x| if t % 2 == 1 { x } else { t });
}

#[test]
fn vectors_are_shuffled_indexed_and_reduced() {
    let body = "%v = bitcast i32 %x to <4 x i8>
        %w = shufflevector <4 x i8> %v, <4 x i8> splat (i8 9), <3 x i32> <i32 3, i32 5, i32 0>
        %at = urem i32 %t, 3
        %changed = insertelement <3 x i8> %w, i8 1, i32 %at
        %wide = zext <3 x i8> %changed to <3 x i32>
        %r = call i32 @llvm.vector.reduce.add.v3i32(<3 x i32> %wide)";
    check("", body, |t, x| {
        let mut bytes = [x >> 24, 9, x & 255];
        bytes[t as usize % 3] = 1;
        bytes.iter().sum()
    });
}

#[test]
fn constant_expressions_reach_into_globals() {
    let items = r#"@words = addrspace(1) global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
      @text = private addrspace(4) constant [3 x i8] c"a\5C\\"
      @other = alias [4 x i32], ptr addrspace(1) @words
      @table = addrspace(1) global [2 x ptr] [
        ptr addrspacecast (ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @other, i64 8) to ptr),
        ptr getelementptr inbounds ([4 x i32], ptr addrspacecast (ptr addrspace(1) @words to ptr), i64 0, i64 3)]"#;
    let body = "%which = and i32 %t, 1
        %entry_at = getelementptr ptr, ptr addrspace(1) @table, i32 %which
        %pointer = load ptr, ptr addrspace(1) %entry_at
        %word = load i32, ptr %pointer
        %letter = load i8, ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @text, i64 2)
        %wide = zext i8 %letter to i32
        %sum = add i32 %word, %wide
        %r = add i32 %sum, ptrtoint (ptr getelementptr ({ i8, double }, ptr null, i32 1) to i32)";
    check(items, body, |t, _| 30 + 10 * (t % 2) + u32::from(b'\\') + 16);
}

#[test]
fn overlapping_moves_of_unknown_length_go_the_right_way() {
    let body = "%slot = alloca [8 x i8], align 8
        store i64 u0x0706050403020100, ptr %slot
        %to_offset = and i32 %t, 3
        %length = urem i32 %x, 5
        %target = getelementptr i8, ptr %slot, i32 %to_offset
        %source = getelementptr i8, ptr %slot, i32 2
        call void @llvm.memmove.p0.p0.i32(ptr %target, ptr %source, i32 %length, i1 false)
        %r = load i32, ptr %source, align 2";
    check("", body, |t, x| {
        let mut bytes = [0, 1, 2, 3, 4, 5, 6, 7];
        bytes.copy_within(2..2 + x as usize % 5, t as usize % 4);
        u32::from_le_bytes([bytes[2], bytes[3], bytes[4], bytes[5]])
    });
}

#[test]
fn each_atomic_update_gives_the_old_value_and_leaves_the_new() {
    type Update = (&'static str, fn(u32, u32) -> u32);
    let updates: [Update; 8] = [
        ("nand", |old, by| !(old & by)),
        ("sub", u32::wrapping_sub),
        ("min", |old, by| (old as i32).min(by as i32) as u32),
        ("umax", u32::max),
        ("uinc_wrap", |old, by| if old >= by { 0 } else { old + 1 }),
        ("udec_wrap", |old, by| if old == 0 || old > by { by } else { old - 1 }),
        ("usub_cond", |old, by| old.checked_sub(by).unwrap_or(old)),
        ("usub_sat", u32::saturating_sub),
    ];
    for (name, update) in updates {
        let body = format!(
            "store i32 %x, ptr %to
            %by = shl i32 %t, 26
            %old = atomicrmw {name} ptr %to, i32 %by syncscope(\"device\") monotonic, align 4
            %new = load atomic i32, ptr %to acquire, align 4
            %twice = shl i32 %old, 1
            %r = xor i32 %twice, %new"
        );
        check("", &body, |t, x| x << 1 ^ update(x, t << 26));
    }
}

#[test]
fn atomic_extremes_of_floats_differ_over_nan() {
    for (name, keeps_nan) in [("fmax", false), ("fmaximum", true)] {
        let body = format!(
            "%odd = trunc i32 %t to i1
            %first = select i1 %odd, float 0x7FF8000000000000, float 1.0
            store float %first, ptr %to
            %old = atomicrmw {name} ptr %to, float 2.0 monotonic
            %new = load float, ptr %to
            %is_two = fcmp oeq float %new, 2.0
            %r = zext i1 %is_two to i32"
        );
        check("", &body, |t, _| (t % 2 == 0 || !keeps_nan).into());
    }
}

/// Offset 0 of OpenCL's local memory is a real place, so there null is another number.
#[test]
fn zeros_in_memory_are_a_null_pointer_in_every_space() {
    let kernel = function(
        "target triple = \"spir64\"
        define spir_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
          %local = load ptr addrspace(3), ptr addrspace(1) %in
          %generic = addrspacecast ptr addrspace(3) %local to ptr addrspace(4)
          %is_null = icmp eq ptr addrspace(4) %generic, null
          store i1 %is_null, ptr addrspace(1) %out
          ret void
        }",
    );
    assert_gives(&kernel, 1, &[&[0u64]], &[1]);
}

#[test]
fn a_null_pointer_stays_null_from_space_to_space() {
    for make_null in [
        "%local = select i1 %no, ptr addrspace(3) @tile,
           ptr addrspace(3) addrspacecast (ptr addrspace(4) null to ptr addrspace(3))",
        "%global = addrspacecast ptr addrspace(1) %in to ptr addrspace(4)
         %local = call ptr addrspace(3) @__to_local(ptr addrspace(4) %global)",
        "%pair = load { ptr addrspace(3) }, ptr addrspace(1) %in
         %local = extractvalue { ptr addrspace(3) } %pair, 0",
        "%variable = alloca ptr addrspace(3)
         store i64 %zero, ptr %variable
         %local = load ptr addrspace(3), ptr %variable",
        "%private = inttoptr i64 %zero to ptr
         %any = addrspacecast ptr %private to ptr addrspace(4)
         %local = addrspacecast ptr addrspace(4) %any to ptr addrspace(3)",
    ] {
        let kernel = function(&with_declarations(format!(
            "target triple = \"spir64\"
            @tile = addrspace(3) global i32 undef
            define spir_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
              %zero = load i64, ptr addrspace(1) %in
              %no = icmp ne i64 %zero, 0
              {make_null}
              %generic = addrspacecast ptr addrspace(3) %local to ptr addrspace(4)
              %is_null = icmp eq ptr addrspace(4) %generic, null
              store i1 %is_null, ptr addrspace(1) %out
              ret void
            }}"
        )));
        assert_gives(&kernel, 1, &[&[0u64]], &[1]);
    }
}

#[test]
fn null_can_be_freed_and_a_buffer_cannot() {
    for name in ["free", "_ZdlPv"] {
        let body = format!(
            "%is_second = icmp eq i32 %t, 1
            %p = select i1 %is_second, ptr %in, ptr null
            call void @{name}(ptr %p)
            store i32 7, ptr %out"
        );
        let kernel = function(&cuda("declare void @free(ptr)", &body));
        assert_gives(&kernel, 1, &[&[0u32]], &[7]);
        // A device with a heap of its own need not notice.
        let noticing = [warpsmith::DeviceKind::Check, warpsmith::DeviceKind::Vulkan];
        for device in devices().iter().filter(|it| noticing.contains(&it.kind())) {
            let grid = Grid::new([1, 1, 1], [2, 1, 1]);
            let fault = launch(device, &kernel, grid, &mut [vec![0u32], vec![0]]).unwrap_err();
            assert!(fault.to_string().contains("is freed"), "{fault}");
        }
    }
}

#[test]
fn opencl_for_nvptx_has_its_built_ins() {
    let items = "!opencl.ocl.version = !{!0}
        !0 = !{i32 2, i32 0}";
    check(items, "%r = call i32 @_Z6rotatejj(i32 %x, i32 %t)", |t, x| x.rotate_left(t));
}

#[test]
fn narrow_atomics_leave_their_neighbours_alone() {
    let items = "@bytes = addrspace(3) global [64 x i8] undef, align 4";
    let body = "%own = getelementptr i8, ptr addrspace(3) @bytes, i32 %t
        store i8 250, ptr addrspace(3) %own
        call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
        %by = trunc i32 %x to i8
        %old = atomicrmw add ptr addrspace(3) %own, i8 %by monotonic
        %swap = cmpxchg weak ptr addrspace(3) %own, i8 0, i8 0 acq_rel monotonic
        %new = extractvalue { i8, i1 } %swap, 0
        %r = zext i8 %new to i32";
    check(items, body, |_, x| x.wrapping_add(250) % 256);
}

#[test]
fn halves_round_after_each_step() {
    use half::{bf16, f16};
    let body = "%small = and i32 %x, 4095
        %h = uitofp i32 %small to half
        %third = fdiv half %h, 0xH4200
        %sum = fadd half %third, 1.5
        %b = uitofp i32 %small to bfloat
        %product = fmul bfloat %b, 0xR3FAB
        %low = bitcast half %sum to i16
        %high = bitcast bfloat %product to i16
        %first = insertelement <2 x i16> poison, i16 %low, i64 0
        %both = insertelement <2 x i16> %first, i16 %high, i64 1
        %r = bitcast <2 x i16> %both to i32";
    check("", body, |_, x| {
        let small = (x & 4095) as f32;
        let sum = f16::from_f32(small) / f16::from_f32(3.0) + f16::from_f32(1.5);
        let product = bf16::from_f32(small) * bf16::from_bits(0x3fab);
        u32::from(product.to_bits()) << 16 | u32::from(sum.to_bits())
    });
}

#[test]
fn each_comparison_of_floats_treats_nan_as_it_should() {
    let names = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";
    let items = "@values = constant [4 x float] [float -0.0, float 0.0, float 1.0, float 0x7FF8000000000000]";
    let mut body = String::from(
        "%i = and i32 %t, 3
        %j = lshr i32 %t, 4
        %left_at = getelementptr float, ptr @values, i32 %i
        %right_at = getelementptr float, ptr @values, i32 %j
        %left = load float, ptr %left_at
        %right = load float, ptr %right_at
        %v0 = freeze <16 x i1> poison\n",
    );
    for (at, name) in names.split(' ').enumerate() {
        body += &format!("%{name} = fcmp {name} float %left, %right\n");
        body += &format!("%v{} = insertelement <16 x i1> %v{at}, i1 %{name}, i32 {at}\n", at + 1);
    }
    body += "%all = bitcast <16 x i1> %v16 to i16\n%r = zext i16 %all to i32";
    check(items, &body, |t, _| {
        let values = [-0.0, 0.0, 1.0, f32::NAN];
        // Each mask has the predicates that hold for that outcome.
        match values[t as usize % 4].partial_cmp(&values[t as usize / 16]) {
            Some(std::cmp::Ordering::Equal) => 0xaaaa,
            Some(std::cmp::Ordering::Greater) => 0xcccc,
            Some(std::cmp::Ordering::Less) => 0xf0f0,
            None => 0xff00,
        }
    });
}

#[test]
fn the_syntax_of_recent_versions_is_read() {
    let items = r#"define internal noundef range(i32 0, 256) i32 @"low byte"(ptr noundef readonly
          captures(none) initializes((0, 4)) dead_on_return %p, float nofpclass(nan inf) %unused) #0 {
        %byte = load i8, ptr %p, align 4, !invariant.load !{}
        %wide = zext i8 %byte to i32
        ret i32 %wide
      }
      attributes #0 = { nounwind memory(argmem: read, errnomem: none) denormal_fpenv(float: preservesign) "a"="b" }
      !0 = !{}"#;
    let body = r#"%slot = alloca i32, align 4
        call void @llvm.lifetime.start.p0(ptr nonnull %slot)
          #dbg_value(i32 %t, !0, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !0)
        %place = getelementptr inbounds nuw i8, ptr %from, i64 0 /* a comment */
        %byte = tail call range(i32 0, 256) i32 @"low byte"(ptr nonnull %place, float f0x3F800000) #0 [ "tag"(i32 1) ]
        %high = shl nuw nsw i32 %t, 8
        %both = or disjoint i32 %high, %byte
        %real = uitofp nneg i32 %both to float
        %double = fpext contract float %real to double
        %back = fptoui double %double to i64
        %short = trunc nuw nsw i64 %back to i32
        %less = icmp samesign ult i32 %t, 40
        %address = ptrtoaddr ptr null to i64
        %zero = trunc i64 %address to i32
        %r = select i1 %less, i32 %short, i32 %zero"#;
    check(items, body, |t, x| if t < 40 { t << 8 | x & 255 } else { 0 });
}

#[test]
fn the_carry_flag_passes_from_one_asm_to_the_next() {
    let body = r#"%low = call i32 asm sideeffect "add.cc.u32 $0, $1, $1;", "=r,r"(i32 %x)
        %middle = call i32 asm sideeffect "addc.cc.u32 $0, $1, -1;", "=r,r"(i32 0)
        %r = call i32 asm sideeffect "addc.u32 $0, $1, $2;", "=r,r,r"(i32 %t, i32 %low)"#;
    check("", body, |t, x| t.wrapping_add(x << 1).wrapping_add(x >> 31));
}

#[test]
fn parameters_of_each_kind_arrive() {
    let kernel = function(
        "%options = type { i8, double, [3 x i16] }
        define ptx_kernel void @test(i1 zeroext %flag, i8 signext %byte, half %h, <2 x i32> %pair,
            ptr byval(%options) align 8 %options, ptr %out) {
          %last = getelementptr %options, ptr %options, i32 0, i32 2, i8 %byte
          %old = load i16, ptr %last
          %whole = fptoui half %h to i16
          %new = add i16 %old, %whole
          store i16 %new, ptr %last
          %array = getelementptr %options, ptr %options, i32 0, i32 2
          call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %array, i64 6, i1 false)
          %second = extractelement <2 x i32> %pair, i1 %flag
          %short = trunc i32 %second to i16
          %end = getelementptr i16, ptr %out, i32 3
          store i16 %short, ptr %end
          ret void
        }
        declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)",
    );
    let options: [u16; 12] = [9, 9, 9, 9, 9, 9, 9, 9, 10, 20, 30, 9];
    for device in &devices() {
        let mut out = device.zeros::<u16>(4).unwrap();
        let (pair, options) = (RawArg::bytes(&[5u32, 6]), RawArg::bytes(&options));
        let args = [true.into(), 2.into(), 7.0.into(), pair, options, (&mut out).into()];
        // SAFETY: it writes four numbers, and the checker comes first.
        unsafe { kernel.launch(device, Grid::new([1; 3], [1; 3]), &args) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), [10, 20, 37, 6], "{}", device.name());
    }
}

/// Each body copies a word from `%in` to `%out`, by way of a variable that holds the pointer.
#[test]
fn a_restricted_pointer_that_is_only_read_is_read_as_constant_memory() {
    for (more, is_constant) in [
        ("", true),
        ("store i32 7, ptr %from", false),
        ("store ptr %from, ptr addrspace(3) @elsewhere", false),
        ("%again = load volatile i32, ptr %from", false),
    ] {
        let body = format!(
            "%variable = alloca ptr
            store ptr %in, ptr %variable
            %base = load ptr, ptr %variable
            %from = getelementptr i32, ptr %base, i32 %t
            %word = load i32, ptr %from
            store i32 %word, ptr %out
            {more}"
        );
        let text = cuda("@elsewhere = addrspace(3) global ptr undef", &body);
        let kernel = function(&text.replacen("ptr %in", "ptr noalias %in", 1));
        assert_gives(&kernel, 1, &[&[5u32]], &[5]);
        let ptx = kernel.listing(&Target::ptx()).unwrap();
        assert_eq!(ptx.contains("ld.global.nc"), is_constant, "{ptx}");
    }
}

#[test]
fn an_alloca_that_a_loop_gives_back_or_that_follows_one_has_its_memory() {
    let turn = |save: &str, restore: &str| {
        format!(
            "br label %loop
          loop:
            %i = phi i32 [0, %entry], [%next, %loop]
            {save}
            %next = add i32 %i, 1
            {restore}
            %more = icmp ult i32 %i, %t
            br i1 %more, label %loop, label %done
          done:
            %own = alloca [2 x i32]
            store i32 %next, ptr %own
            %r = load i32, ptr %own"
        )
    };
    check("", &turn("", ""), |t, _| t + 1);
    let save =
        "%top = call ptr @llvm.stacksave.p0()\n %p = alloca [2 x i32]\n store i32 %x, ptr %p";
    check("", &turn(save, "call void @llvm.stackrestore.p0(ptr %top)"), |t, _| t + 1);
}

/// The upper warp makes a word for each thread of the lower in each of three turns.
#[test]
fn named_barriers_pair_up_across_statements_of_asm() {
    let body = r#"%lane = and i32 %t, 31
        %word = getelementptr i32, ptr addrspace(3) @tile, i32 %lane
        %makes = icmp uge i32 %t, 32
        br label %loop
      loop:
        %i = phi i32 [0, %entry], [%next, %join]
        %sum = phi i32 [0, %entry], [%r, %join]
        br i1 %makes, label %make, label %take
      make:
        %made = add i32 %t, %i
        store i32 %made, ptr addrspace(3) %word
        call void asm sideeffect "bar.arrive 1, 64;", ""()
        call void asm sideeffect "bar.sync 2, 64;", ""()
        br label %join
      take:
        call void asm sideeffect "bar.sync 1, 64;", ""()
        %taken = load i32, ptr addrspace(3) %word
        call void asm sideeffect "bar.arrive 2, 64;", ""()
        br label %join
      join:
        %term = phi i32 [0, %make], [%taken, %take]
        %r = add i32 %sum, %term
        %next = add i32 %i, 1
        %more = icmp ult i32 %next, 3
        br i1 %more, label %loop, label %done
      done:"#;
    let tile = "@tile = addrspace(3) global [32 x i32] undef";
    check(tile, body, |t, _| if t < 32 { 3 * (t + 32) + 3 } else { 0 });
}

#[test]
fn lanes_in_two_arms_meet_or_the_device_says_that_they_cannot() {
    let arm = |name: &str| {
        format!(
            "{name}:
            %{name}.v = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 16, i32 31)
            store atomic i32 %{name}.v, ptr %{name}.at monotonic, align 4
            br label %done\n"
        )
    };
    let start = "%low.at = getelementptr i32, ptr %in, i32 %t
        %high.at = getelementptr i32, ptr %out, i32 %t
        %is_low = icmp ult i32 %t, 16
        br i1 %is_low, label %low, label %high\n";
    let function = function(&cuda("", &format!("{start}{}{}done:", arm("low"), arm("high"))));
    for device in devices() {
        let grid = Grid::new([1, 1, 1], [32, 1, 1]);
        let mut halves = [vec![0u32; 32], vec![0; 32]];
        match launch(&device, &function, grid, &mut halves) {
            Ok(_) => {
                let swapped = [&halves[0][..16], &halves[1][16..]].concat();
                assert_eq!(swapped, Vec::from_iter((0..32).map(|t| t ^ 16)), "on {device}");
            }
            Err(why) => {
                assert_ne!(device.kind(), warpsmith::DeviceKind::Check, "{why}");
                assert!(why.to_string().contains("wait for each other"), "on {device}: {why}");
            }
        }
    }
}
