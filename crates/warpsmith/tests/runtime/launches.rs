use crate::devices;
use warpsmith::prelude::*;
use warpsmith::{Error, ErrorKind, Result};

#[kernel]
fn add(from: &[u32], to: &mut [u32]) {
    let i = global_index();
    if i < to.len() {
        to[i] += from[i];
    }
}
const LINE_OF_THE_SUM: u32 = line!() - 3;

/// The error of a launch or of the wait after it, once the device has shown that it still works.
fn failure(device: &Device, launched: Result<()>) -> Error {
    let error = launched.and_then(|()| device.wait()).unwrap_err();
    let mut sums = device.upload(&[1, 2]).unwrap();
    add(device, Grid::over(2), &device.upload(&[10, 20]).unwrap(), &mut sums).unwrap();
    assert_eq!(sums.to_vec().unwrap(), [11, 22]);
    error
}

#[test]
fn launches_take_parts_at_any_offset() -> Result<()> {
    for device in devices() {
        let (from, mut to) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zeros(7)?);
        add(&device, Grid::over(3), &from, &mut to.slice_mut(..3)?)?;
        add(&device, Grid::over(4), &from.slice(1..)?, &mut to.slice_mut(2..6)?)?;
        assert_eq!(to.to_vec()?, [1, 2, 5, 3, 4, 5, 0]);
    }
    Ok(())
}

#[test]
fn an_empty_grid_runs_nothing() -> Result<()> {
    for device in devices() {
        let (empty, mut one) = (device.zeros(0)?, device.zeros(1)?);
        add(&device, Grid::over(0), &empty, &mut one)?;
        add(&device, Grid::new([5, 0, 1], [32, 1, 1]), &empty, &mut one)?;
        assert_eq!(one.to_vec()?, [0]);
    }
    Ok(())
}

#[test]
fn a_bad_index_names_the_kernel_the_line_and_the_index() -> Result<()> {
    for device in devices() {
        let launched = add(&device, Grid::over(38), &device.zeros(37)?, &mut device.zeros(38)?);
        let error = failure(&device, launched);
        let text = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Bounds);
        let place = format!("launches.rs:{LINE_OF_THE_SUM}");
        for part in ["error[bounds]", "`add`", "37", &place, "to[i] += from[i];"] {
            assert!(text.contains(part), "{device} left out {part}: {text}");
        }
    }
    Ok(())
}

#[kernel]
fn insist(value: u32) {
    assert!(value < 10, "{value} is too much");
}

#[test]
fn a_fault_is_blamed_on_its_own_kernel_and_stream() -> Result<()> {
    for (device, other) in devices().into_iter().zip(devices()) {
        let (from, mut to) = (device.zeros(4)?, device.zeros(4)?);
        add(&device, Grid::over(4), &from, &mut to)?;
        let launched = insist(&device, Grid::over(1), 12);
        insist(&other, Grid::over(1), 9)?;
        other.wait()?;
        let text = failure(&device, launched).to_string();
        assert!(text.contains("error[assert]") && text.contains("12 is too much"), "{text}");
    }
    Ok(())
}

#[test]
fn a_thread_hears_of_its_fault_though_another_waits_first() -> Result<()> {
    for device in devices() {
        let launched = insist(&device, Grid::over(1), 12);
        let other = std::thread::scope(|scope| scope.spawn(|| device.wait()).join().unwrap());
        assert_eq!(other.is_err(), launched.is_ok());
        assert!(failure(&device, launched).to_string().contains("12 is too much"));
    }
    Ok(())
}

#[kernel]
fn wait_for_a_faulted_thread(index: usize, flag: &mut [u32]) {
    if global_index() == 0 {
        atomic_store(&mut flag[index], 1);
    }
    while atomic_load(&flag[0]) == 0 {}
}

#[test]
fn a_launch_ends_though_threads_wait_for_one_that_faulted() -> Result<()> {
    for device in devices() {
        let launched =
            wait_for_a_faulted_thread(&device, Grid::over(512), 1, &mut device.zeros(1)?);
        assert_eq!(failure(&device, launched).kind(), ErrorKind::Bounds);
    }
    Ok(())
}

#[test]
fn a_launch_past_a_limit_is_refused() -> Result<()> {
    for device in devices() {
        let too_much = Grid::over(1).shared_bytes(device.max_shared_bytes() + 1);
        for (grid, cause) in [
            (Grid::new([1; 3], [1025, 1, 1]), "block is too large"),
            (Grid::new([1; 3], [1 << 16, 1 << 16, 1]), "block is too large"),
            (Grid::new([1; 3], [1, 1, 65]), "block is too large"),
            (Grid::new([1; 3], [8, 0, 1]), "no threads"),
            (Grid::new([1, 65_536, 1], [1; 3]), "grid is too large"),
            (Grid::over(usize::MAX), "grid is too large"),
            (too_much, "too much shared memory"),
        ] {
            let text = failure(&device, insist(&device, grid, 0)).to_string();
            assert!(text.contains(cause), "{text}");
        }
    }
    Ok(())
}

#[kernel]
fn use_the_last_word(out: &mut [u32]) {
    let words = dynamic_shared::<u32>();
    let last = words.len() - 1;
    words[last] = last as u32;
    sync_threads();
    out[0] = words[last];
}

#[test]
fn a_block_can_have_all_the_shared_memory() -> Result<()> {
    for device in devices() {
        let (bytes, mut out) = (device.max_shared_bytes(), device.zeros(1)?);
        use_the_last_word(&device, Grid::new([1; 3], [1; 3]).shared_bytes(bytes), &mut out)?;
        assert_eq!(out.to_vec()?, [bytes as u32 / 4 - 1]);
    }
    Ok(())
}

#[test]
fn a_buffer_of_another_device_is_refused() -> Result<()> {
    for (device, other) in devices().into_iter().zip(devices()) {
        let launched = add(&device, Grid::over(1), &other.zeros(1)?, &mut device.zeros(1)?);
        assert!(failure(&device, launched).to_string().contains("another device"));
    }
    Ok(())
}

#[kernel]
fn say(scale: f32) {
    println!("{} of {:.1}", global_index(), scale);
}

#[test]
fn prints_arrive_by_the_next_wait() -> Result<()> {
    for device in devices() {
        let twice = || {
            [1.0, 2.5].into_iter().try_for_each(|it| say(&device, Grid::new([2, 1, 1], [1; 3]), it))
        };
        let printed = device.capture_prints(twice)?;
        let mut lines: Vec<_> = printed.lines().collect();
        lines.sort();
        assert_eq!(lines, ["0 of 1.0", "0 of 2.5", "1 of 1.0", "1 of 2.5"]);
    }
    Ok(())
}

#[test]
fn a_capture_that_fails_passes_its_prints_on_and_one_that_panics_ends() -> Result<()> {
    for device in devices() {
        let one = Grid::new([1; 3], [1; 3]);
        let printed = device.capture_prints(|| {
            let panics = || device.capture_prints(|| panic!("on purpose"));
            assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(panics)).is_err());
            let fails = || say(&device, one, 1.0).and_then(|()| insist(&device, one, 10));
            assert!(device.capture_prints(fails).is_err());
            say(&device, one, 2.0)
        })?;
        assert_eq!(printed, "0 of 1.0\n0 of 2.0\n");
    }
    Ok(())
}

#[test]
fn captures_that_overlap_each_keep_their_own_prints() {
    for device in devices() {
        let (one, step) = (Grid::new([1; 3], [1; 3]), std::sync::Barrier::new(2));
        // The first to open is the first to close.
        std::thread::scope(|scope| {
            let second = scope.spawn(|| {
                step.wait();
                device.capture_prints(|| {
                    step.wait();
                    step.wait();
                    say(&device, one, 2.0)
                })
            });
            let first = device.capture_prints(|| {
                step.wait();
                step.wait();
                say(&device, one, 1.0)
            });
            step.wait();
            assert_eq!(first.unwrap(), "0 of 1.0\n");
            assert_eq!(second.join().unwrap().unwrap(), "0 of 1.0\n0 of 2.0\n");
        });
    }
}

#[test]
fn timing_waits_and_returns_a_fault() -> Result<()> {
    for device in devices() {
        let (from, mut to) = (device.upload(&[3; 1000])?, device.zeros(1000)?);
        assert!(!device.time(|| add(&device, Grid::over(1000), &from, &mut to))?.is_zero());
        assert_eq!(to.to_vec()?, [3; 1000]);
        let timed = device.time(|| insist(&device, Grid::over(1), 10));
        assert_eq!(timed.unwrap_err().kind(), ErrorKind::Assert);
    }
    Ok(())
}

#[test]
fn threads_share_a_device_and_drop_buffers_in_flight() {
    for device in devices() {
        let work = |number: u32| {
            let mut sums = device.zeros(600)?;
            for _ in 0..10 {
                add(&device, Grid::over(600), &device.upload(&[number; 600])?, &mut sums)?;
            }
            sums.to_vec()
        };
        std::thread::scope(|scope| {
            for number in 1..5 {
                scope.spawn(move || assert_eq!(work(number).unwrap(), [10 * number; 600]));
            }
        });
    }
}
