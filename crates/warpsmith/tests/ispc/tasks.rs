//! Launches, and what only some devices can do.

use crate::{call, devices, load, run};
use warpsmith::{Device, DeviceKind, ErrorKind, Result};

#[test]
fn a_launch_has_a_task_for_each_point_of_its_grid() -> Result<()> {
    let module = load(
        "task void mark(uniform int out[]) {
             out[taskIndex] = taskIndex0 + 10 * taskIndex1 + 100 * taskIndex2 + 1000 * taskCount;
         }
         export void f(uniform int out[]) {
             launch[4, 3, 2] mark(out);
             launch[0] mark(NULL);
         }",
    )?;
    let wanted =
        Vec::from_iter((0..24).map(|i| i % 4 + 10 * (i / 4 % 3) + 100 * (i / 12) + 24_000));
    devices().iter().try_for_each(|device| {
        assert_eq!(run(&module, device, 24)?, wanted, "on {device}");
        Ok(())
    })
}

#[test]
fn an_export_uses_its_buffers_between_launches() -> Result<()> {
    let module = load(
        "task void sum(uniform int values[], uniform int totals[]) {
             int own = 0;
             foreach (i = 50 * taskIndex ... 50 * taskIndex + 50)
                 own += values[i];
             totals[taskIndex] = reduce_add(own);
         }
         task void raise(uniform int values[], uniform int totals[]) {
             foreach (i = 50 * taskIndex ... 50 * taskIndex + 50)
                 values[i] += totals[taskIndex];
         }
         export void f(uniform int out[]) {
             uniform int totals[4];
             uniform int *uniform before = uniform new uniform int[4];
             foreach (i = 0 ... 200)
                 out[i] = i;
             launch[4] sum(out, totals);
             sync;
             for (uniform int i = 0; i < 4; ++i)
                 before[i] = i == 0 ? 0 : before[i - 1] + totals[i - 1];
             launch[4] raise(out, before);
             sync;
             out[199] = -out[199];
             delete before;
         }",
    )?;
    let mut wanted = Vec::from_iter((0..200).map(|i| i + (0..i / 50 * 50).sum::<i32>()));
    wanted[199] *= -1;
    devices().iter().try_for_each(|device| {
        assert_eq!(run(&module, device, 200)?, wanted, "on {device}");
        Ok(())
    })
}

#[test]
fn a_task_gets_varying_arguments_and_runs_all_instances_whatever_the_mask() -> Result<()> {
    let module = load(
        "task void put(uniform int out[], int value) { out[programIndex] = value; }
         export void f(uniform int out[]) {
             if (programIndex == 1 || programIndex == 3)
                 launch put(out, 10 * programIndex);
         }",
    )?;
    devices().iter().try_for_each(|device| {
        assert_eq!(run(&module, device, 32)?[..5], [0, 10, 20, 30, 40], "on {device}");
        Ok(())
    })
}

#[test]
fn variables_last_from_call_to_call_on_each_device() -> Result<()> {
    let module = load(
        "static uniform int count = 40;
         task void bump() { atomic_add_global(&count, 1); }
         export void more(uniform int tasks) { launch[tasks] bump(); }
         export void f(uniform int out[]) { out[0] = count++; }",
    )?;
    devices().iter().try_for_each(|device| {
        call(&module, "more", device, &[3.into()])?;
        assert_eq!(
            [run(&module, device, 1)?, run(&module, device, 1)?],
            [[43], [44]],
            "on {device}"
        );
        Ok(())
    })
}

#[test]
fn the_host_writes_and_reads_globals() -> Result<()> {
    let module = load(
        "uniform int steps[2] = {1, 2};
         uniform int *uniform last = &steps[1];
         static uniform int own;
         export void f(uniform int out[]) { out[0] = steps[0] + own; *last += 10; }",
    )?;
    for device in devices() {
        assert_eq!(module.read_variable::<i32>(&device, "steps")?, [1, 2]);
        module.write_variable(&device, "steps", &[7])?;
        assert_eq!(run(&module, &device, 1)?, [7], "on {device}");
        assert_eq!(module.read_variable::<i32>(&device, "steps")?, [7, 12]);
        let refusal = module.write_variable(&device, "own", &[1]).unwrap_err();
        assert!(refusal.to_string().contains("has no variable `own`"), "{refusal}");
    }
    Ok(())
}

#[test]
fn prints_show_idle_instances_and_a_failed_assertion_names_its_line() -> Result<()> {
    let module = load(
        r#"task void say(uniform int n) { if (programIndex != 1) print("% %\n", n, programIndex); }
           export void show() { launch say(7); }
           task void insist() { assert(programIndex < 2); }
           export void fail() { launch insist(); }"#,
    )?;
    for device in devices() {
        if device.kind() != DeviceKind::Vulkan {
            let printed = device.capture_prints(|| call(&module, "show", &device, &[]))?;
            assert!(printed.starts_with("7 [0,((1)),2,3,"), "{printed} on {device}");
        }
        let error = call(&module, "fail", &device, &[]).unwrap_err().to_string();
        assert!(error.contains("programIndex < 2") && error.contains("test.ispc:3"), "{error}");
    }
    Ok(())
}

#[test]
fn the_checker_finds_faults_in_tasks_and_in_the_export() -> Result<()> {
    let fault = |task: &str, export: &str| {
        let text = format!(
            "task void t(uniform int out[]) {{ {task} }}
             export void f(uniform int out[]) {{ launch[2] t(out); sync; {export} }}"
        );
        Ok(run(&load(text)?, &Device::open("check")?, 8).unwrap_err().kind())
    };
    assert_eq!(fault("out[0] = taskIndex + 1;", "")?, ErrorKind::Race);
    assert_eq!(fault("out[8 + taskIndex] = 1;", "")?, ErrorKind::Bounds);
    assert_eq!(fault("", "out[8] = 1;")?, ErrorKind::Bounds);
    Ok(())
}

#[test]
fn what_a_gpu_cannot_do_is_refused_by_name() -> Result<()> {
    for (body, name) in [
        (
            "uniform int (*uniform g)(uniform int) = depth; out[0] = g(3);",
            "a pointer to a function",
        ),
        ("uniform int *uniform p = uniform new uniform int(3); out[0] = *p;", "`new`"),
        ("launch three(out);", "a launch from a task"),
    ] {
        let module = load(format!(
            "static uniform int depth(uniform int n) {{ return n ? depth(n - 1) + 1 : 0; }}
             task void three(uniform int out[]) {{ out[0] = 3; }}
             task void t(uniform int out[]) {{ {body} }}
             export void f(uniform int out[]) {{ launch t(out); }}"
        ))?;
        for device in devices() {
            let outcome = run(&module, &device, 2);
            if device.kind() == DeviceKind::Cpu {
                assert_eq!(outcome?, [3, 0]);
                continue;
            }
            let error = outcome.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            let text = error.to_string();
            assert!(text.contains(name) && text.contains("test.ispc:"), "{text}");
        }
    }
    Ok(())
}
