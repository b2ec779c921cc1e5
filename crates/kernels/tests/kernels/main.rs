//! Each kernel against an independent answer, on each device that is present.

mod examples;
mod lz4;
mod primitives;

use warpsmith_testing::devices;
