//! NVVM's intrinsics for mbarriers, clusters and bulk copies, with the heap and the clocks.

use crate::harness::{launch, load, with_declarations};
use std::process::Command;
use warpsmith::{Device, Grid, Module, RawArg};
use warpsmith_ir::Element;
use warpsmith_lower::{Swizzle, TensorMap};
use warpsmith_testing::{have, output_of};

/// A kernel with `%in` and `%out`, its thread's number `%t`, that in the grid `%g`, its word `%own` of
/// `@tile`, and its word `%at` of `%out`. `nvvm.` stands for `@llvm.nvvm.`, and `SHARED` and `CLUSTER` for pointers.
/// A semicolon ends a line.
fn module(params: &str, attributes: &str, body: &str) -> String {
    let text = format!(
        "target triple = \"nvptx64-nvidia-cuda\"
        @tile = internal addrspace(3) global [64 x i32] undef, align 128
        @bar = internal addrspace(3) global i64 undef, align 8
        declare ptr @malloc(i64)
        declare void @free(ptr)
        define ptx_kernel void @test(ptr %in, ptr %out {params}) {attributes} {{
        entry:
          %t = call i32 nvvm.read.ptx.sreg.tid.x()
          %block = call i32 nvvm.read.ptx.sreg.ctaid.x()
          %before = mul i32 %block, 64
          %g = add i32 %before, %t
          %first = icmp eq i32 %t, 0
          %own = getelementptr i32, SHARED @tile, i32 %t
          %at = getelementptr i32, ptr %out, i32 %g
          {body}
          ret void
        }}\n"
    );
    let text = text.replace("SHARED", "ptr addrspace(3)").replace("CLUSTER", "ptr addrspace(7)");
    text.replace(" nvvm.", " @llvm.nvvm.").replace("; ", "\n")
}

/// The module as it stands, and as the PTX that LLVM makes of it, which holds us to LLVM's meaning.
fn forms(text: &str) -> Vec<Module> {
    let mut modules = vec![load(".ll", with_declarations(text.into())).unwrap()];
    if have("llc-22") && have("llvm-as-22") {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k.ll"), text).unwrap();
        let run = |tool: &str, flags: &str| {
            output_of(Command::new(tool).args(flags.split(' ')).current_dir(&folder))
        };
        run("llvm-as-22", "k.ll");
        let bitcode = std::fs::read(folder.path().join("k.bc")).unwrap();
        modules.push(load(".bc", bitcode).unwrap());
        modules.push(
            Module::from_ptx(&run("llc-22", "-mcpu=sm_90a -mattr=+ptx87 k.ll -o -")).unwrap(),
        );
    }
    modules
}

fn devices() -> impl Iterator<Item = Device> {
    ["check", "cpu"].into_iter().flat_map(Device::open)
}

/// Runs two blocks of 64 threads. Word `i` of `%in` is `1000 + i`.
#[track_caller]
fn check(attributes: &str, body: &str, expected: impl Fn(u32) -> u32) {
    for (form, module) in forms(&module("", attributes, body)).iter().enumerate() {
        for device in devices() {
            let mut buffers = [Vec::from_iter(1000..1128), vec![0; 128]];
            let grid = Grid::new([2, 1, 1], [64, 1, 1]);
            let ran =
                module.function("test").and_then(|it| launch(&device, &it, grid, &mut buffers));
            ran.unwrap_or_else(|error| panic!("form {form} on {}: {error}", device.name()));
            assert_eq!(buffers[1], Vec::from_iter((0..128).map(&expected)), "form {form}");
        }
    }
}

/// Code that only thread 0 runs.
fn alone(label: &str, code: &str) -> String {
    format!(
        "\nbr i1 %first, label %{label}, label %{label}.end\n{label}: {code}\nbr label %{label}.end\n{label}.end:\n"
    )
}

fn init(count: u32) -> String {
    let init = format!(
        "call void nvvm.mbarrier.init.shared(SHARED @bar, i32 {count})
        call void nvvm.fence.mbarrier_init.release.cluster()
        call void nvvm.fence.proxy.async.shared_cta()"
    );
    alone("init", &init) + BARRIER
}

const BARRIER: &str = "\ncall void nvvm.barrier.cta.sync.aligned.all(i32 0)\n";
const MEET: &str =
    "\ncall void nvvm.barrier.cluster.arrive(); call void nvvm.barrier.cluster.wait.aligned()\n";
const PAIRS: &str = "\"nvvm.cluster_dim\"=\"2,1,1\"";
const EXPECT: &str =
    "\ncall i64 nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta(SHARED @bar, i32 256)\n";
const WAIT: &str = "\nbr label %spin
    spin: %over = call i1 nvvm.mbarrier.try.wait.parity.scope.cluster.space.cta(SHARED @bar, i32 0)
    br i1 %over, label %landed, label %spin
    landed:\n";
const GIVE: &str = "\n%word = load i32, SHARED %own; store i32 %word, ptr %at\n";
const FINISH: &str = "\ncall void nvvm.cp.async.bulk.commit.group(); call void nvvm.cp.async.bulk.wait.group(i32 0)\n";

#[test]
fn threads_meet_at_an_mbarrier() {
    let body = format!(
        "{} %mirror = xor i32 %t, 63; %other = getelementptr i32, SHARED @tile, i32 %mirror
        store i32 %g, SHARED %other
        %state = call i64 nvvm.mbarrier.arrive.shared(SHARED @bar); br label %spin
        spin: %over = call i1 nvvm.mbarrier.test.wait.shared(SHARED @bar, i64 %state)
        br i1 %over, label %met, label %spin
        met: {GIVE}",
        init(64)
    );
    check("", &body, |g| g ^ 63);
}

#[test]
fn a_block_writes_into_its_neighbour() {
    let rank = "%rank = call i32 nvvm.read.ptx.sreg.cluster.ctarank(); %next = xor i32 %rank, 1";
    let by_generic = format!(
        "{rank} {MEET} %generic = addrspacecast SHARED %own to ptr
        %there = call ptr nvvm.mapa(ptr %generic, i32 %next); store i32 %g, ptr %there; {MEET} {GIVE}"
    );
    let by_cluster = format!(
        "{rank} {} {MEET} %there = call CLUSTER nvvm.mapa.shared.cluster(SHARED %own, i32 %next)
        %signal = call CLUSTER nvvm.mapa.shared.cluster(SHARED @bar, i32 %next)
        %number = ptrtoint CLUSTER %there to i32
        call void asm sideeffect \"st.shared::cluster.u32 [$0], $1;\", \"r,r,~{{memory}}\"(i32 %number, i32 %g)
        call void nvvm.mbarrier.arrive.scope.cluster.space.cluster(CLUSTER %signal, i32 1)
        {WAIT} {GIVE} {MEET}",
        init(64)
    );
    for body in [by_generic, by_cluster] {
        check(PAIRS, &body, |g| g ^ 64);
    }
}

#[test]
fn bulk_copies_go_in_and_out() {
    let places = "%from = addrspacecast ptr %in to ptr addrspace(1); %to = addrspacecast ptr %at to ptr addrspace(1)
        %wide = addrspacecast SHARED @tile to CLUSTER";
    let load = "call void nvvm.cp.async.bulk.global.to.shared.cluster(CLUSTER %wide, SHARED @bar, \
        ptr addrspace(1) %from, i32 256, i16 %mask, i64 0, i1 true, i1 false)";
    let store = "call void nvvm.cp.async.bulk.shared.cta.to.global(ptr addrspace(1) %to, SHARED @tile, i32 256, i64 0, i1 false)";
    let body = format!(
        "{places}; %other = lshr i32 2, %block; %mask = trunc i32 %other to i16
        {} {MEET} {} {WAIT} {} {MEET}",
        init(1),
        alone("load", &format!("{EXPECT} {load}")),
        alone("store", &format!("{store} {FINISH}"))
    );
    check(PAIRS, &body, |g| 1000 + g % 64);
}

#[test]
fn a_grid_constant_holds_a_tensor_map() {
    let params = ", ptr byval([128 x i8]) align 64 \"nvvm.grid_constant\" %map";
    let load = "call void nvvm.cp.async.bulk.tensor.g2s.cta.tile.2d(SHARED @tile, SHARED @bar, ptr %map, i32 8, i32 1, i64 0, i1 false)";
    let add = "call void nvvm.cp.async.bulk.tensor.reduce.add.tile.2d(SHARED @tile, ptr %map, i32 0, i32 0, i64 0, i1 false)";
    let body = format!(
        "{} {} {WAIT} {}",
        init(1),
        alone("load", &format!("{EXPECT} {load}")),
        alone("add", &format!("{add} {FINISH}"))
    );
    let added = |at: u32| if at % 16 < 8 && at < 112 { at + 24 } else { 0 };
    for module in forms(&module(params, "", &body)) {
        for device in devices() {
            let mut words = device.upload(&Vec::from_iter(0..128u32)).unwrap();
            let map = TensorMap {
                address: words.address(),
                element: Element::U32,
                sizes: &[16, 8],
                strides: &[64],
                box_sizes: &[8, 8],
                steps: &[1, 1],
                swizzle: Swizzle::None,
                fills_with_nan: false,
            };
            let (map, unused) = (map.encode().unwrap(), device.zeros::<u32>(64).unwrap());
            let args = [(&mut words).into(), (&unused).into(), RawArg::bytes(&map)];
            let (function, grid) =
                (module.function("test").unwrap(), Grid::new([1; 3], [64, 1, 1]));
            // SAFETY: the checker runs it first.
            unsafe { function.launch(&device, grid, &args) }.unwrap();
            assert_eq!(words.to_vec().unwrap(), Vec::from_iter((0..128).map(|at| at + added(at))));
        }
    }
}

#[test]
fn threads_use_the_heap_and_the_clocks() {
    let body = "%start = call i64 nvvm.read.ptx.sreg.clock64(); %heap = call ptr @malloc(i64 8)
        store volatile i32 %g, ptr %heap; %kept = load volatile i32, ptr %heap; call void @free(ptr %heap)
        %end = call i64 nvvm.read.ptx.sreg.clock64(); %rose = icmp uge i64 %end, %start
        %word = select i1 %rose, i32 %kept, i32 -1; store i32 %word, ptr %at";
    check("", body, |g| g);
}
