//! Each instruction form, on edge operands, against the reference.

use crate::answers::scratch;
use crate::harness::Route;
use crate::reference;
use std::collections::BTreeMap;
use std::process::Command;
use warpsmith_check::Arg;
use warpsmith_ir::{Type, float};
use warpsmith_testing::ptx_forms::{self, Class, Form, Row};
use warpsmith_testing::{have, output_of};

/// The first row on which a kernel and the reference differ.
fn compare(form: &Form, route: Route, ptx: &str, rows: &[Row]) -> Result<(), String> {
    let count = rows.len() as u32;
    let args = [Arg::buffer(rows), Arg::buffer(&vec![0u64; rows.len()]), Arg::value(count)];
    let ran = route.run(ptx, "form", count.div_ceil(256), 256, &args);
    let results = ran.map_err(|error| format!("{}: {error}", form.text))?.buffer::<u64>(1);
    let reference = reference::of(form);
    rows.iter().zip(results).try_for_each(|(&row, got)| match reference(row) {
        want if form.agrees(want, got) => Ok(()),
        want => Err(format!("{} on {row:x?}: {got:#x}, not {want:#x}", form.text)),
    })
}

fn check_all(check: impl Fn(&Form) -> Result<(), String>) {
    let failures: Vec<_> = ptx_forms::all().iter().filter_map(|form| check(form).err()).collect();
    assert!(failures.is_empty(), "{} forms fail:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn forms_compute_what_the_isa_says() {
    check_all(|form| compare(form, Route::Checker, &form.module(), &form.rows()));
}

#[test]
fn constant_operands_change_nothing() {
    check_all(|form| {
        let rows = form.rows();
        let sample = |step| rows.iter().step_by(rows.len() / step);
        sample(if form.sources.len() > 1 { 23 } else { 1 }).try_for_each(|&constants| {
            let [_, b, c, e] = constants;
            let rows: Vec<_> = sample(7).map(|row| [row[0], b, c, e]).collect();
            let ptx = ptx_forms::header(form.arch) + &form.entry("form", Some(constants));
            compare(form, Route::Checker, &ptx, &rows)
        })
    });
}

#[test]
fn forms_survive_the_round_trip() {
    check_all(|form| compare(form, Route::RoundTrip, &form.module(), &form.rows()));
}

#[test]
fn forms_run_on_the_cpu() {
    check_all(|form| compare(form, Route::Cpu, &form.module(), &form.rows()));
}

/// Whether some part of a value is so small that a Vulkan driver may flush it, or its last digit.
fn is_tiny(class: Class, bits: u64) -> bool {
    let Class::Float { element, count } = class else { return false };
    let least = if element == Type::F64 { 2f64.powi(-970) } else { 2f64.powi(-103) };
    let part = |index| float::decode(element, bits >> (index * element.bits()) & element.mask());
    (0..count).map(part).any(|it| it != 0.0 && it.abs() <= least)
}

#[test]
fn forms_run_on_vulkan() {
    if !warpsmith_testing::have_vulkan() {
        return;
    }
    check_all(|form| {
        let (mut rows, reference) = (form.rows(), reference::of(form));
        rows.retain(|&row| {
            !is_tiny(form.result, reference(row))
                && !form.sources.iter().zip(row).any(|(&class, bits)| is_tiny(class, bits))
        });
        compare(form, Route::Vulkan, &form.module(), &rows)
    });
}

#[test]
fn ptxas_takes_every_form() {
    if !have("ptxas") {
        return;
    }
    let mut files = BTreeMap::new();
    for (index, form) in ptx_forms::all().iter().enumerate() {
        let arch = form.arch.max(75);
        *files.entry(arch).or_insert_with(|| ptx_forms::header(arch)) +=
            &form.entry(&format!("form{index}"), None);
    }
    for (arch, text) in files {
        let path = scratch(&format!("forms-{arch}.ptx"));
        std::fs::write(&path, text).unwrap();
        // A virtual architecture has ptxas check the text and stop.
        let arch = format!("-arch=compute_{arch}{}", if arch < 100 { "" } else { "a" });
        output_of(Command::new("ptxas").arg(arch).arg(path));
    }
}
