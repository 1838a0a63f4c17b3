//! What a load measures, in terms of no protocol.
//!
//! A series is a name and [`Tags`], and its [`Value`] is a counter, a rate, a gauge, a trend of times or a
//! distribution of any numbers. [`Metrics`] is a set of series over any stretch of time: one second of one thread, or a whole run. Sets are only
//! ever added together, so nothing is averaged. A [`Selection`] reads some of a set's series as one.
//! [`names`] lists the series that the judge and the reports know, and [`timeline`] says which old
//! seconds are merged.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod distribution;
mod histogram;
pub mod names;
mod selection;
mod series;
mod set;
mod sum;
pub mod timeline;

pub use distribution::{Distribution, DistributionRecorder};
pub use histogram::{Histogram, HistogramRecorder, PackedHistogram};
pub use selection::Selection;
pub use series::{Gauge, Statistic, Tags, Value, ValueKind};
pub use set::Metrics;
pub use sum::MetricsSum;
