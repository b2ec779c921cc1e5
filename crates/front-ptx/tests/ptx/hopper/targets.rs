//! Which card a kernel's PTX is for, and what the other targets refuse.

use super::launches::HEAP;
use super::{FORMS, Route, assemble, grid, kernel, kernel_with};
use crate::harness::import;
use warpsmith::{ErrorKind, Function, Module, Target};
use warpsmith_ir::{Kernel, Op};

const REPLACE: &str = "tensormap.replace.tile.rank.global.b1024.b32 [%out], 1;";

fn function(directives: &str, body: &str) -> Function {
    Module::from_ptx(&kernel_with(HEAP, "", directives, body)).unwrap().function("k").unwrap()
}

#[test]
fn with_no_architecture_ptx_is_for_the_oldest_that_has_its_instructions() {
    for (directives, body, arch) in [
        ("", "mbarrier.arrive.shared.b64 _, [%t];", "sm_80"),
        ("", "mbarrier.arrive.shared.b64 _, [%t], 2;", "sm_90"),
        ("", "cp.async.bulk.commit_group;", "sm_90"),
        ("", "mov.u32 %r1, %cluster_nctarank; st.u32 [%at], %r1;", "sm_90"),
        (".reqnctapercluster 2", "", "sm_90"),
        ("", REPLACE, "sm_90a"),
        ("", "wgmma.fence.sync.aligned;", "sm_90a"),
    ] {
        let ptx = function(directives, body).listing(&Target::ptx()).unwrap();
        assert!(ptx.contains(&format!(".target {arch}\n")), "{ptx}");
        assemble(&ptx, arch);
    }
}

#[test]
fn each_form_survives_as_ptx_and_as_the_text_of_ir() {
    let kernel = import(FORMS, "k").unwrap();
    let text = format!("{kernel:#}");
    assert_eq!(format!("{:#}", text.parse::<Kernel>().unwrap()), text);

    let written = Module::from_ptx(FORMS).unwrap().build(&Target::ptx()).unwrap();
    let written = String::from_utf8(written).unwrap();
    assemble(FORMS, "sm_90a");
    assemble(&written, "sm_90a");
    let steps = |kernel: &Kernel| {
        let mut steps = Vec::new();
        kernel.body.walk(kernel.body.body, &mut |_, inst| {
            if matches!(
                inst.op,
                Op::Bulk(_) | Op::Mbarrier(_) | Op::Allocate | Op::Free | Op::Clock(_)
            ) {
                steps.push(inst.op);
            }
        });
        steps
    };
    let again = import(&written, "k").unwrap();
    assert_eq!((steps(&again), again.cluster), (steps(&kernel), Some([2, 2, 1])));
}

#[test]
fn every_fence_is_written_again() {
    for fence in [
        "fence.acq_rel.cluster;",
        "fence.mbarrier_init.release.cluster;",
        "fence.proxy.alias;",
        "fence.proxy.async;",
        "fence.proxy.async.global;",
        "fence.proxy.async.shared::cta;",
        "fence.proxy.tensormap::generic.release.sys;",
    ] {
        let ptx = function("", fence).listing(&Target::ptx_for(90)).unwrap();
        assert!(ptx.contains(fence), "{ptx}");
        assemble(&ptx, "sm_90");
    }
}

#[test]
fn a_card_refuses_what_it_cannot_emulate() {
    for (arch, directives, body, words) in [
        (80, ".reqnctapercluster 2", "", "clusters, which sm_80"),
        (89, "", "barrier.cluster.arrive;", "clusters, which sm_89"),
        (90, "", REPLACE, "sm_90a"),
    ] {
        let error = function(directives, body).listing(&Target::ptx_for(arch)).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.to_string().contains(words),
            "{error}"
        );
    }
}

#[test]
fn vulkan_names_what_it_cannot_do() {
    for (body, words) in [
        ("barrier.cluster.arrive;", "clusters"),
        ("mbarrier.init.shared.b64 [%t], 1;", "`mbarrier`"),
        ("cp.async.bulk.global.shared::cta.bulk_group [%out], [%t], 16;", "bulk copies"),
        ("mov.u32 %r1, %envreg1;", "synchronises its grid"),
        ("call (%rd1), malloc, (8);", "`malloc`"),
        ("mov.u32 %r1, %clock;", "clock"),
    ] {
        let built = function("", body).build(&Target::spirv()).map(drop);
        let route = Route::new("vulkan", &kernel_with(HEAP, "", "", body), "the source");
        let ran = route.map(|route| route.run(grid(1, 32)).map(drop));
        for error in [built].into_iter().chain(ran).map(Result::unwrap_err) {
            let text = error.to_string();
            let is_named = text.contains(words) && text.contains(":10:");
            assert!(error.kind() == ErrorKind::Unsupported && is_named, "{error}");
        }
    }
    let clustered = function(".reqnctapercluster 2", "").build(&Target::spirv());
    assert!(clustered.unwrap_err().to_string().contains("clusters"));
}

#[test]
fn with_no_clusters_each_block_is_one() {
    let body = ".shared .align 4 .b32 words[32]; mov.u32 %r1, words; mad.lo.u32 %r2, %t, 4, %r1;
        mov.u32 %r3, %clusterid.x; mov.u32 %r4, %cluster_nctarank; mad.lo.u32 %r3, %r3, 100, %r4;
        add.u32 %r3, %r3, %t; mov.pred %p1, %is_explicit_cluster; @%p1 mov.u32 %r3, 0;
        st.shared::cluster.u32 [%r2], %r3; fence.proxy.async; fence.acq_rel.cluster; bar.sync 0;
        mapa.shared::cluster.u32 %r5, %r1, 0; ld.relaxed.cluster.shared::cluster.u32 %r3, [%r5+20];
        st.global.u32 [%at], %r3;";
    let ptx = kernel("", body);
    for route in
        Route::all(&ptx, &["sm_75"]).into_iter().chain(Route::new("vulkan", &ptx, "the source"))
    {
        let out = route.run(grid(3, 32)).unwrap_or_else(|error| panic!("{}: {error}", route.name));
        assert_eq!(out[..96], Vec::from_iter((0..96).map(|g| g / 32 * 100 + 6)), "{}", route.name);
    }
}
