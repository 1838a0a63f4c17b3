//! The axis of time that all charts of a load share, with its cursor, its events and the mouse.

use std::ops::Range;

use ratatui::layout::{Position, Rect};
use testrig_metrics::timeline::Span;
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, RunView};

use super::TAB;
use super::cursor::{Cursor, clock};
use crate::app::App;
use crate::mouse::Gesture;
use crate::widgets::axes::TimeMarks;

/// Lengths for the time axis, in seconds. Each has a round half.
const SPANS: [u32; 16] = [
    10, 20, 30, 60, 120, 180, 240, 360, 600, 960, 1200, 1800, 2400, 3600, 5400, 7200,
];

/// Something that happened in a load.
pub(super) struct Moment {
    pub second: f64,
    pub is_warning: bool,
    pub text: String,
}

/// The events of a load since its start, with its stages and the end of its warm-up, in their order.
pub(super) fn moments(app: &App, run: &RunView, load: &LoadView) -> Vec<Moment> {
    let events = app.load_tab().events.iter().filter_map(|event| {
        Some(Moment {
            second: event
                .at
                .since(run.started_at.filter(|&start| event.at > start)?)
                .as_secs_f64(),
            is_warning: event.warning,
            text: event.text.clone(),
        })
    });
    let planned = load.milestones().map(|(second, text)| Moment {
        second,
        is_warning: false,
        text,
    });
    let mut all = Vec::from_iter(events.chain(planned));
    all.sort_by(|a, b| a.second.total_cmp(&b.second));
    all
}

/// How several seconds become one point, once there are more of them than dots.
#[derive(Clone, Copy)]
pub(super) enum Blend {
    Mean,
    /// Percentiles cannot be averaged, and a spike should stay in sight.
    Worst,
}

impl Blend {
    /// One value for each `stride` of these seconds.
    pub fn bins(
        self,
        samples: impl Iterator<Item = (Span, Option<f64>)>,
        seconds: &Range<u32>,
        stride: u32,
    ) -> Vec<Option<f64>> {
        let count = seconds.len().div_ceil(stride as usize);
        // A second without a sample had no agent, and so no request.
        let mut bins = vec![matches!(self, Self::Mean).then_some(0.0); count];
        for (span, value) in samples.filter_map(|(span, value)| Some((span, value?))) {
            let (mut from, end) = (span.second.max(seconds.start), span.end().min(seconds.end));
            while from < end {
                let index = (from - seconds.start) / stride;
                let start = seconds.start + index * stride;
                let (bin, bin_end) = (&mut bins[index as usize], (start + stride).min(seconds.end));
                let to = end.min(bin_end);
                *bin = Some(match self {
                    Self::Mean => {
                        bin.unwrap_or(0.0)
                            + value * f64::from(to - from) / f64::from(bin_end - start)
                    }
                    Self::Worst => bin.map_or(value, |known| known.max(value)),
                });
                from = to;
            }
        }
        bins
    }
}

pub(super) struct TimeAxis {
    pub seconds: Range<u32>,
    pub marks: TimeMarks,
    is_zoomed: bool,
}

impl TimeAxis {
    /// Only the Load tab has a cursor. Elsewhere the charts are live.
    pub fn new(app: &App, run: &RunView, load: &LoadView) -> Self {
        let live = Cursor::default();
        let cursor = if *app.tab == TAB {
            &app.load_tab().cursor
        } else {
            &live
        };
        let seconds = cursor
            .zoom
            .clone()
            .unwrap_or(0..whole_span(run, load).max(1));
        let share = |second: f64| (second - f64::from(seconds.start)) / seconds.len() as f64;
        let chosen = (cursor.chosen.iter())
            .map(|one| one.start.max(seconds.start)..one.end.min(seconds.end));
        let events = moments(app, run, load)
            .into_iter()
            .map(|one| (share(one.second), one.is_warning));
        let mut events = Vec::from_iter(events.filter(|(at, _)| (0.0..=1.0).contains(at)));
        // A warning is drawn last, over any other event in its column.
        events.sort_by_key(|&(_, is_warning)| is_warning);
        let marks = TimeMarks {
            cursor: (chosen.filter(|one| !one.is_empty()))
                .map(|one| share(one.start.into())..share(one.end.into()))
                .next(),
            events,
        };
        Self {
            seconds,
            marks,
            is_zoomed: cursor.zoom.is_some(),
        }
    }

    /// The label of a share of the axis.
    pub fn label(&self, share: f64) -> String {
        let second = f64::from(self.seconds.start) + share * self.seconds.len() as f64;
        match self.is_zoomed {
            true => clock(second as u32),
            false => units::seconds(second),
        }
    }

    /// The seconds of the axis that lie before `end`.
    pub fn until(&self, end: u32) -> Range<u32> {
        self.seconds.start..end.clamp(self.seconds.start, self.seconds.end)
    }

    /// The seconds that one dot of `plot` stands for.
    pub fn stride(&self, plot: Rect) -> u32 {
        (self.seconds.len() as u32).div_ceil(u32::from(plot.width).max(1) * 2)
    }

    /// The points of a line in `plot`, for samples that reach up to the second `end`.
    pub fn line(
        &self,
        samples: impl Iterator<Item = (Span, Option<f64>)>,
        end: u32,
        blend: Blend,
        plot: Rect,
    ) -> Vec<(f64, f64)> {
        let stride = self.stride(plot);
        let (seconds, mut line) = (self.until(end), Vec::new());
        let mut last_end = 0.0;
        for (index, value) in (0..).zip(blend.bins(samples, &seconds, stride)) {
            let Some(value) = value else { continue };
            let [from, to] =
                [index, index + 1].map(|bin| f64::from((bin * stride).min(seconds.len() as u32)));
            line.extend(line.is_empty().then_some((from, value)));
            line.push((from.midpoint(to), value));
            last_end = to;
        }
        line.extend(line.last().map(|&(_, value)| (last_end, value)));
        line
    }

    /// A click chooses the seconds under it, a drag a window, and the wheel zooms.
    pub fn take_gestures(&self, app: &App, plot: Rect) {
        let axis = self.seconds.clone();
        let under = move |at: Position| {
            let column = u64::from(
                at.x.saturating_sub(plot.x)
                    .min(plot.width.saturating_sub(1)),
            );
            let second = |column| {
                axis.start + (column * axis.len() as u64 / u64::from(plot.width.max(1))) as u32
            };
            second(column)..second(column + 1).max(second(column) + 1)
        };
        app.on_gesture(plot, move |app, gesture| {
            if *app.tab != TAB {
                if !matches!(gesture, Gesture::Click(_)) {
                    return false;
                }
                app.switch_to(&TAB);
            }
            let seconds = app.load_seconds();
            let cursor = &mut app.load_tab_mut().cursor;
            let [one, other] = match gesture {
                Gesture::Click(at) => [at; 2].map(&under),
                Gesture::Drag(from, to) => [from, to].map(&under),
                Gesture::Wheel(at, by) => {
                    cursor.zoom_by(2_f64.powi(by as i32), under(at).start, seconds);
                    return true;
                }
            };
            let (start, end) = (
                one.start.min(other.start),
                one.end.max(other.end).min(seconds),
            );
            cursor.choose(start.into(), end.saturating_sub(start), seconds);
            true
        });
    }
}

/// The axis grows in steps, so that the lines stay still, and ends where the load will.
fn whole_span(run: &RunView, load: &LoadView) -> u32 {
    let seconds = load.whole_seconds;
    if run.verdict.is_some() {
        return seconds;
    }
    let step = SPANS.into_iter().find(|&span| span >= seconds);
    let step = step.unwrap_or(seconds.next_multiple_of(3600));
    let planned = load.asked.seconds.map_or(u32::MAX, |all| all as u32);
    step.min(planned).max(seconds)
}
