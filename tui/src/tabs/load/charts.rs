//! Which charts a load has, and where each goes.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use testrig_protocol::pace::SMALL_RIG;
use testrig_protocol::view::{LoadView, RunView};

use super::axis::TimeAxis;
use super::subject::Subject;
use super::{TAB, lines};
use crate::app::App;
use crate::widgets::axes;
use crate::{theme, widgets};

/// Two rows of charts need this height.
const TALL: u16 = 18;
const LEAST_WIDTH: u16 = 38;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Chart {
    Latency,
    Rate,
    HeatMap,
    Histogram,
    Errors,
    Failed,
    Users,
    Cpu,
    Memory,
    Knee,
}

/// The sets of charts that `v` goes through.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum View {
    #[default]
    OverTime,
    Distribution,
    Knee,
}

impl View {
    pub const ALL: [Self; 3] = [Self::OverTime, Self::Distribution, Self::Knee];

    pub fn name(self) -> &'static str {
        match self {
            Self::OverTime => "charts",
            Self::Distribution => "heat map",
            Self::Knee => "knee",
        }
    }

    /// The rows of charts that fit `area`, each chart with its share of the width.
    fn rows(self, has_monitors: bool, area: Rect) -> Vec<Vec<(Chart, u16)>> {
        use Chart::*;
        let across = usize::from(area.width / LEAST_WIDTH).clamp(2, 4);
        // The machines are right under the latency, on the same axis.
        let rows = match (self, area.height >= TALL, has_monitors) {
            (Self::Distribution, ..) => return vec![vec![(HeatMap, 3), (Histogram, 2)]],
            (Self::Knee, ..) => return vec![vec![(Knee, 2), (Rate, 1)]],
            (_, false, false) => vec![vec![Rate, Latency, HeatMap, Failed]],
            (_, false, true) => {
                return vec![
                    [Rate, Latency, Cpu, HeatMap].map(|one| (one, 1))[..across.max(3)].to_vec(),
                ];
            }
            (_, true, false) => vec![vec![Rate, Latency, HeatMap], vec![Users, Failed, Histogram]],
            (_, true, true) => vec![
                vec![Rate, Latency, HeatMap, Histogram],
                vec![Failed, Cpu, Memory, Users],
            ],
        };
        let row = |row: Vec<Chart>| {
            row.into_iter()
                .take(across)
                .map(|chart| (chart, 1))
                .collect()
        };
        rows.into_iter().map(row).collect()
    }
}

/// What all charts of one frame share.
pub(super) struct Charts<'a> {
    pub app: &'a App,
    pub run: &'a RunView,
    pub load: &'a LoadView,
    pub subject: &'a Subject,
    pub chosen: Option<Range<u32>>,
    pub axis: TimeAxis,
}

impl<'a> Charts<'a> {
    /// Only the Load tab has a subject and a cursor.
    pub fn new(app: &'a App, run: &'a RunView, load: &'a LoadView) -> Self {
        let tab = Some(app.load_tab()).filter(|_| *app.tab == TAB);
        Self {
            app,
            run,
            load,
            subject: tab.map_or(&Subject::All, |tab| tab.subject()),
            chosen: tab.and_then(|tab| tab.cursor.chosen.clone()),
            axis: TimeAxis::new(app, run, load),
        }
    }

    /// The name that a chart's title has, unless the chart is of the whole load.
    pub fn name_of(&self, subject: &Subject) -> String {
        let name = String::from_iter((*subject != Subject::All).then(|| subject.label(self.load)));
        let is_one_of_many =
            matches!(subject, Subject::Agent(_)) && self.run.agents.len() > SMALL_RIG;
        let lacks_series = || {
            let first = self.app.load_tab().timeline.intervals.within(0..1);
            (first.iter()).any(|one| subject.select(&one.series).iter().next().is_none())
        };
        match is_one_of_many && lacks_series() {
            true => format!("{name} (not charted)"),
            false => name,
        }
    }

    /// The second up to which a subject's levels are known. Series come a little after the whole load's figures.
    pub fn end_of(&self, subject: &Subject) -> u32 {
        let (seconds, tab) = (self.app.load_seconds(), self.app.load_tab());
        let last = tab.readings(0, &(0..seconds)).last();
        match subject {
            Subject::All => seconds,
            _ => last.map_or(0, |last| last.level.span.end().min(seconds)),
        }
    }

    /// Draws the charts of a view. The others are there for `z`.
    pub fn draw_view(&self, view: View, area: Rect, buffer: &mut Buffer) {
        use Chart::*;
        let has_monitors = !self.load.monitors.is_empty();
        let rows = view.rows(has_monitors, area);
        let mut places = Vec::new();
        for (row, &area) in rows
            .iter()
            .zip(&*Layout::vertical(vec![Fill(1); rows.len()]).split(area))
        {
            let areas = Layout::horizontal(row.iter().map(|&(_, share)| Fill(share))).split(area);
            places.extend(
                row.iter()
                    .map(|&(chart, _)| chart)
                    .zip(areas.iter().copied()),
            );
        }
        let monitors = [Cpu, Memory].into_iter().filter(|_| has_monitors);
        let mut all = Vec::from_iter(
            [Latency, Rate, HeatMap, Histogram, Failed, Errors, Users]
                .into_iter()
                .chain(monitors)
                .chain([Knee]),
        );
        // `z` starts with the view's own charts.
        all.sort_by_key(|&chart| {
            view == View::OverTime || places.iter().all(|place| place.0 != chart)
        });
        all.sort_by_key(|&chart| view != View::Knee || chart != Knee);
        for chart in all {
            let place = places.iter().find(|place| place.0 == chart);
            self.draw(chart, place.map_or(Rect::ZERO, |place| place.1), buffer);
        }
    }

    pub fn draw(&self, chart: Chart, area: Rect, buffer: &mut Buffer) {
        self.app.panel(area, buffer, |area, buffer| {
            if self.app.load_seconds() == 0 {
                let advice = match self.run.verdict {
                    None => "Fills after the first second.",
                    Some(_) => "The run had no whole second.",
                };
                return widgets::empty(theme::panel("chart"), advice, area, buffer);
            }
            match chart {
                Chart::Histogram => return self.draw_histogram(area, buffer),
                Chart::Knee => return self.draw_knee(area, buffer),
                Chart::HeatMap => self.draw_heat_map(area, buffer),
                Chart::Latency => lines::LATENCY.draw(self, area, buffer),
                Chart::Rate => lines::RATE.draw(self, area, buffer),
                Chart::Errors => lines::ERRORS.draw(self, area, buffer),
                Chart::Failed => lines::FAILED.draw(self, area, buffer),
                Chart::Users => lines::USERS.draw(self, area, buffer),
                Chart::Cpu | Chart::Memory => self.draw_monitors(chart, area, buffer),
            }
            self.axis.take_gestures(self.app, axes::plot_of(area));
        });
    }
}
