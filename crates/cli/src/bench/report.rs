//! The figures, as a table that grows or as JSON at the end.

use crate::output::show;
use serde_json::{Value, json};
use std::time::Duration;
use warpsmith::{Device, Result};

/// What one run does.
#[derive(Clone, Copy)]
pub enum Work {
    /// The least that must be read and written.
    Bytes(usize),
    Flops(usize),
}

pub struct Report {
    device: String,
    is_json: bool,
    /// The yardstick's, in GB/s.
    copy_speed: Option<f64>,
    pub results: Vec<Value>,
}

impl Report {
    pub fn new(device: &Device, is_json: bool) -> Result<Self> {
        show((!is_json).then_some(device))?;
        Ok(Self { device: device.to_string(), is_json, copy_speed: None, results: Vec::new() })
    }

    pub fn add_yardstick(&mut self, name: &str, time: Duration, bytes: usize) -> Result<()> {
        self.copy_speed = Some(bytes as f64 / time.as_secs_f64() / 1e9);
        self.add(name, time, Work::Bytes(bytes), "")
    }

    pub fn add(&mut self, name: &str, time: Duration, work: Work, note: &str) -> Result<()> {
        let (count, unit) = match work {
            Work::Bytes(bytes) => (bytes, "GB/s"),
            Work::Flops(flops) => (flops, "GFLOP/s"),
        };
        let (milliseconds, speed) =
            (time.as_secs_f64() * 1e3, count as f64 / time.as_secs_f64() / 1e9);
        let yardstick = self.copy_speed.filter(|_| matches!(work, Work::Bytes(_)));
        let share = yardstick.map(|copy_speed| speed / copy_speed);
        self.results.push(json!({
            "name": name, "milliseconds": milliseconds, "throughput": speed, "unit": unit,
            "share_of_copy": share, "note": note,
        }));
        let share = share.map_or(String::new(), |share| format!("{:.0}% of copy", 100.0 * share));
        let row =
            format!("{name:<32}{milliseconds:>10.3} ms{speed:>11.2} {unit:<7}{share:>14}   {note}");
        show((!self.is_json).then_some(row.trim_end()))
    }

    pub fn finish(self) -> Result<()> {
        show(
            self.is_json.then(|| {
                format!("{:#}", json!({ "device": self.device, "results": self.results }))
            }),
        )
    }
}
