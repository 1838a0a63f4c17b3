//! How latencies are spread: a heat map over time, a histogram, and latency against the rate.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testrig_protocol::units;

use super::charts::Charts;
use super::digest::{Reading, start_of};
use super::lines::LATENCY;
use crate::widgets::{axes, chart};
use crate::{theme, widgets};

/// A scale of latencies has at least this many bands, which is a factor of two.
const FEWEST_BANDS: usize = 8;
/// In a run with more seconds than this, a dot of the knee view stands for several.
const MOST_DOTS: u32 = 1000;

/// The bands from the lowest to the highest that these readings have.
fn bands_of(readings: &[Reading]) -> Option<Range<usize>> {
    let low = readings
        .iter()
        .filter_map(|one| Some(one.bands.first()?.0))
        .min()?;
    let high = readings
        .iter()
        .filter_map(|one| Some(one.bands.last()?.0))
        .max()?;
    Some(low.into()..usize::from(high).max(usize::from(low) + FEWEST_BANDS - 1) + 1)
}

fn label(bands: &Range<usize>, share: f64) -> String {
    let ms = start_of(bands.start as f64 + share * bands.len() as f64);
    // Two digits are all that a band is good for.
    let unit = 10_f64.powf(ms.log10().floor() - 1.0);
    units::latency(Some((ms / unit).round() * unit))
}

/// The samples of these readings in so many equal parts of `bands`. A band is shared among the parts that it lies in.
fn spread(readings: &[Reading], bands: &Range<usize>, parts: u16) -> Vec<f64> {
    let mut counts = vec![0; bands.len()];
    for &(band, count) in readings.iter().flat_map(|one| &*one.bands) {
        counts[usize::from(band).clamp(bands.start, bands.end - 1) - bands.start] += count;
    }
    let width = bands.len() as f64 / f64::from(parts);
    let part = |part: u16| {
        let (from, to) = (f64::from(part) * width, f64::from(part + 1) * width);
        let own = (0..)
            .zip(&counts)
            .take(to.ceil() as usize)
            .skip(from as usize);
        let overlap = |band: u32| to.min(f64::from(band + 1)) - from.max(band.into());
        own.filter(|&(band, _)| overlap(band) > 1e-6)
            .map(|(band, &count)| count as f64 * overlap(band))
            .sum()
    };
    (0..parts).map(part).collect()
}

impl Charts<'_> {
    fn title(&self, name: &str) -> String {
        [name, &self.name_of(self.subject)]
            .join(": ")
            .trim_end_matches(": ")
            .to_owned()
    }

    fn draw_nothing(&self, name: &str, area: Rect, buffer: &mut Buffer) {
        let advice =
            match self.run.verdict.is_some() && self.app.load_tab().timeline.intervals.is_empty() {
                true => "No series of this run have come. Runs from version 0.1.0 have none.",
                false => "No times were measured here.",
            };
        widgets::empty(theme::panel(self.title(name)), advice, area, buffer);
    }

    /// Each column is shaded by its own requests, so that a stall with few of them still shows.
    pub fn draw_heat_map(&self, area: Rect, buffer: &mut Buffer) {
        let (tab, axis, plot) = (self.app.load_tab(), &self.axis, axes::plot_of(area));
        let shown = axis.until(self.app.load_seconds());
        let Some(bands) = bands_of(tab.readings(0, &shown)) else {
            return self.draw_nothing("latency heat map", area, buffer);
        };
        let shades = [0.0, 0.3, 0.6, 1.0].map(theme::shade);
        let shades = shades.map(|(mark, style)| Span::styled(mark.to_string(), style));
        let legend = [" few ".into()]
            .into_iter()
            .chain(shades)
            .chain([" most ".into()]);
        let block = theme::panel(self.title("latency heat map"))
            .title_bottom(Line::from_iter(legend).right_aligned());
        axes::draw(
            block,
            |share| axis.label(share),
            |share| label(&bands, share),
            area,
            buffer,
        );
        for column in 0..plot.width {
            let second = |column: u16| {
                shown.start
                    + (u64::from(column) * axis.seconds.len() as u64 / u64::from(plot.width)) as u32
            };
            let seconds = second(column)..second(column + 1).max(second(column) + 1).min(shown.end);
            let readings = if seconds.is_empty() {
                &[]
            } else {
                tab.readings(0, &seconds)
            };
            let counts = spread(readings, &bands, plot.height);
            let most = counts.iter().copied().fold(0.0, f64::max);
            for (row, count) in (1..).zip(counts).filter(|&(_, count)| count > 0.0) {
                let (mark, style) = theme::shade((count / most).sqrt());
                buffer[(plot.x + column, plot.bottom() - row)]
                    .set_char(mark)
                    .set_style(style);
            }
        }
        axis.marks.draw(plot, buffer);
    }

    /// The histogram is of the chosen seconds, on the scale of all that are on show.
    pub fn draw_histogram(&self, area: Rect, buffer: &mut Buffer) {
        let (tab, plot) = (self.app.load_tab(), axes::plot_of(area));
        let shown = self.axis.until(self.app.load_seconds());
        let readings = tab.readings(0, self.chosen.as_ref().unwrap_or(&shown));
        let scales = [tab.readings(0, &shown), readings].map(bands_of);
        let [Some(all), Some(own)] = scales else {
            return self.draw_nothing("latency histogram", area, buffer);
        };
        let bands = all.start.min(own.start)..all.end.max(own.end);
        let counts = spread(readings, &bands, plot.width);
        let (total, most) = (
            counts.iter().sum::<f64>(),
            counts.iter().copied().fold(0.0, f64::max),
        );
        let top = axes::round_up(100.0 * most / total.max(1.0)).min(100.0);
        let samples = format!(" {} ", units::counted(total.round() as u64, "sample"));
        let block = theme::panel(self.title("latency histogram"))
            .title_bottom(Line::raw(samples).right_aligned());
        axes::draw(
            block,
            |share| label(&bands, share),
            |share| units::percent(top * share),
            area,
            buffer,
        );
        for (x, count) in (plot.x..).zip(counts).filter(|&(_, count)| count > 0.0) {
            let height = 100.0 * count / total / top * f64::from(plot.height);
            for row in 0..(height.ceil() as u16).clamp(1, plot.height) {
                let bar = theme::level((height - f64::from(row)).min(1.0));
                buffer[(x, plot.bottom() - 1 - row)]
                    .set_char(bar)
                    .set_style(theme::SECOND);
            }
        }
    }

    /// Each second is a dot. Where the dots turn upwards, more load only makes a queue.
    pub fn draw_knee(&self, area: Rect, buffer: &mut Buffer) {
        let (tab, plot) = (self.app.load_tab(), axes::plot_of(area));
        let shown = self.axis.until(self.app.load_seconds());
        let dots = |run, seconds: Range<u32>, percentile: usize| {
            let stride = (seconds.len().max(shown.len()) as u32)
                .div_ceil(MOST_DOTS)
                .max(1);
            let levels = tab.levels(self.subject, run, seconds, stride).into_iter();
            Vec::from_iter(
                levels.filter_map(|level| Some((level.rate, level.latency[percentile]?))),
            )
        };
        // Each has its mark and its name, and lies over those before it.
        let mut sets: Vec<(char, String, Style, _)> = Vec::new();
        sets.extend(tab.baseline.as_ref().map(|one| {
            let name = format!("run {} p95", one.id);
            ('×', name, theme::BEHIND, dots(1, 0..one.seconds, 1))
        }));
        sets.push((
            '○',
            "p50".to_owned(),
            theme::GOOD,
            dots(0, shown.clone(), 0),
        ));
        sets.push((
            '●',
            "p95".to_owned(),
            theme::SECOND,
            dots(0, shown.clone(), 1),
        ));
        let all = || sets.iter().flat_map(|set| &set.3);
        if all().next().is_none() {
            return self.draw_nothing("latency against the rate", area, buffer);
        }
        let ends = [
            all().map(|dot| dot.0).fold(0.0, f64::max),
            all().map(|dot| dot.1).fold(0.0, f64::max),
        ];
        let [right, top] = ends.map(axes::round_up);
        sets.extend(
            self.chosen
                .clone()
                .map(|chosen| ('◆', "chosen".to_owned(), theme::NOTABLE, dots(0, chosen, 1))),
        );
        let legend = (sets.iter())
            .map(|(mark, name, style, _)| Span::styled(format!(" {mark} {name} "), *style));
        let block = theme::panel(self.title("latency against the rate"))
            .title_bottom(Line::from_iter(legend).right_aligned());
        let up = |share| match share {
            0.0 => "0".to_owned(),
            _ => units::latency(Some(top * share)),
        };
        axes::draw(block, |share| units::rate(right * share), up, area, buffer);
        for (mark, _, style, dots) in sets.iter().filter(|_| !plot.is_empty()) {
            for (rate, ms) in dots {
                let at = (
                    axes::column_of(rate / right, plot),
                    axes::row_of(ms / top, plot),
                );
                buffer[at].set_char(*mark).set_style(*style);
            }
        }
        chart::draw_limits(&LATENCY.limits(self.subject, self.load), top, plot, buffer);
    }
}
