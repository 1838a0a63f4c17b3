//! What the Load tab knows of the load on show, and what the person has chosen in it.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use testrig_client::Update;
use testrig_protocol::view::{Event, LoadView, RunView};
use testrig_protocol::{RunId, Time};

use super::baseline::Baseline;
use super::charts::View;
use super::cursor::Cursor;
use super::digest::{Digest, Level, Query, Reading, Window};
use super::fetch::{self, Fetcher};
use super::lists::List;
use super::subject::{self, AllFigures, Subject};
use super::timeline::Timeline;
use super::{TAB, baseline};
use crate::app::App;
use crate::state::State;

/// What the pointer is on.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Selected {
    Subject(Subject),
    /// An index into the load's samples, which are only ever added to.
    Failure(usize),
}

#[derive(Default)]
pub(super) struct LoadTab {
    /// The run that all else here is about. An id alone may be given again by a hub that lost its data.
    pub run: Option<(RunId, Time)>,
    pub timeline: Timeline,
    /// The whole seconds of the last two snapshots, the newer first.
    announced: [u32; 2],
    /// The seconds whose points have come. A snapshot is ahead of the store, so this is one snapshot behind.
    stored_seconds: u32,
    /// The run's events, oldest first.
    pub events: Vec<Event>,
    /// The figures of the whole run, from its view.
    pub whole: AllFigures,
    pub baseline: Option<Baseline>,
    /// The baseline that is on its way, or that has come.
    pub wanted_baseline: Option<RunId>,
    pub fetcher: Fetcher,
    pub digest: Arc<Digest>,
    is_digesting: bool,

    pub cursor: Cursor,
    pub view: View,
    pub list: List,
    /// The list of agents, which is dear to sort in a large rig, until anything changes.
    pub agent_rows: RefCell<Option<Vec<Subject>>>,
    /// Until the person chooses, it is the first failure, or else all steps.
    pub selected: Option<Selected>,
    /// What the charts show until the person chooses.
    usual_subject: Subject,
    /// The part of a script's view that is open in place of a failure's sample.
    pub open_part: Option<super::script::Part>,
}

impl State {
    pub(super) fn load(&self) -> Option<(&RunView, &LoadView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.load.as_ref()?)))
    }
}

impl App {
    pub(super) fn load_tab(&self) -> &LoadTab {
        self.tab_state()
    }

    pub(super) fn load_tab_mut(&mut self) -> &mut LoadTab {
        self.tab_state_mut()
    }

    /// The whole seconds of the load on show.
    pub(super) fn load_seconds(&self) -> u32 {
        self.state
            .load()
            .map_or(0, |(run, load)| match run.verdict {
                Some(_) => load.whole_seconds,
                None => load.whole_seconds.min(self.load_tab().stored_seconds),
            })
    }
}

impl LoadTab {
    /// What the charts show.
    pub fn subject(&self) -> &Subject {
        match &self.selected {
            Some(Selected::Subject(subject)) => subject,
            Some(Selected::Failure(_)) => &Subject::All,
            None => &self.usual_subject,
        }
    }

    /// The figures of the chosen seconds, once they have been computed.
    pub fn window(&self) -> Option<&Window> {
        let is_chosen = self.cursor.chosen.is_some() && !self.timeline.intervals.is_empty();
        self.digest.window.as_ref().filter(|_| is_chosen)
    }

    /// The figures that tables show: those of the chosen seconds, or else of the whole run.
    pub fn figures(&self, subject: &Subject) -> Option<&subject::Figures> {
        let computed = self
            .digest
            .window
            .as_ref()
            .and_then(|window| window.figures[0].get(subject));
        match self.window() {
            Some(_) => computed,
            None => self.whole.get(subject).or(computed),
        }
    }

    /// The p95 that a subject's is held against: the baseline's, or else what is usual in this run.
    pub fn reference(&self, subject: &Subject) -> Option<f64> {
        let computed = self
            .digest
            .window
            .as_ref()
            .and_then(|window| window.figures[1].get(subject));
        match (&self.baseline, self.window()) {
            // A baseline that had ended by then stands with its whole run.
            (Some(baseline), Some(window)) if window.seconds.start >= baseline.seconds => {
                baseline.whole.get(subject)?.latency.p95
            }
            (Some(_), Some(_)) => computed?.latency.p95,
            (Some(baseline), None) => baseline.whole.get(subject).or(computed)?.latency.p95,
            (None, window) => window?.usual.get(subject).copied(),
        }
    }

    /// The readings of the subject on show in these seconds, of the run (0) or of its baseline (1).
    pub fn readings(&self, run: usize, seconds: &Range<u32>) -> &[Reading] {
        let all = &self.digest.readings[run];
        let end = all.partition_point(|one| one.level.span.second < seconds.end);
        let first = all[..end].partition_point(|one| one.level.span.end() <= seconds.start);
        match self.digest.query.subject == *self.subject() {
            true => &all[first..end],
            false => &[],
        }
    }

    /// The levels of a subject in these seconds: one for each interval or, of all steps, for each `stride`.
    pub fn levels(
        &self,
        subject: &Subject,
        run: usize,
        seconds: Range<u32>,
        stride: u32,
    ) -> Vec<Level> {
        let baseline = self.baseline.as_ref().map(|one| &one.timeline);
        match (subject, [Some(&self.timeline), baseline][run]) {
            (_, None) => Vec::new(),
            (Subject::All, Some(timeline)) => timeline.points.levels(seconds, stride),
            _ => Vec::from_iter(self.readings(run, &seconds).iter().map(|one| one.level)),
        }
    }

    pub fn add_events<'a>(&mut self, events: impl Iterator<Item = &'a Event>) {
        for new in events {
            let mut known = self.events.iter().rev();
            if !known.any(|old| (old.at, &old.text) == (new.at, &new.text)) {
                self.events.push(new.clone());
            }
        }
        self.events.sort_by_key(|event| event.at);
    }
}

pub(super) fn on_update(app: &mut App, update: &mut Update) {
    let tab = app.load_tab_mut();
    match update {
        Update::State(rig, runs) => {
            let load = runs.iter().find_map(|run| Some((run, run.load.as_ref()?)));
            let shown = load.map(|(run, _)| (run.id, run.submitted_at));
            if tab.run != shown {
                *tab = LoadTab {
                    run: shown,
                    announced: [load.map_or(0, |(_, load)| load.whole_seconds); 2],
                    view: tab.view,
                    ..LoadTab::default()
                };
            }
            tab.fetcher.has_failed = false;
            if let Some((run, load)) = load {
                tab.announced = [load.whole_seconds, tab.announced[0]];
                tab.whole = subject::figures_of(run, load);
                tab.usual_subject = (load.series_of_long_streams())
                    .map_or(Subject::All, |name| Subject::Series(name.to_owned(), None));
                tab.add_events(rig.events.iter().filter(|event| event.run == Some(run.id)));
            }
        }
        Update::Points(new) => {
            tab.timeline.points.add(new);
            tab.stored_seconds = tab.announced[1];
            tab.fetcher.outdate(new.iter().map(|point| point.second));
        }
        _ => {}
    }
}

/// Fetches and computes what is on show, and no more.
pub(super) fn refresh(app: &mut App) {
    let Some((run, load)) = app
        .state
        .load()
        .filter(|_| app.shown_run().is_some_and(|run| run.load.is_some()))
    else {
        return;
    };
    let (seconds, warmup, named) = (load.whole_seconds, load.warmup_seconds, run.baseline);
    if let Some(id) = named.filter(|_| app.load_tab().wanted_baseline.is_none()) {
        baseline::choose(app, id);
    }
    fetch::refresh(app, *app.tab == TAB);
    let tab = app.load_tab();
    let whole = (tab.list.needs_series() && warmup < seconds).then_some(warmup..seconds);
    let baseline = tab.baseline.as_ref().map(|one| &one.timeline);
    let query = Query {
        revisions: [
            tab.timeline.intervals.revision,
            tab.fetcher.baseline_revision,
        ],
        subject: tab.subject().clone(),
        window: tab.cursor.chosen.clone().or(whole),
    };
    if *app.tab != TAB || tab.is_digesting || query == tab.digest.query {
        return;
    }
    let intervals = [Some(&tab.timeline), baseline].map(|one| {
        one.map(|one| one.intervals.within(0..u32::MAX))
            .unwrap_or_default()
    });
    let (old, run) = (tab.digest.clone(), tab.run);
    app.load_tab_mut().is_digesting = true;
    app.compute(
        move || Digest::new(query, intervals, &old),
        move |app, digest| {
            if let tab = app.load_tab_mut()
                && tab.run == run
            {
                (tab.digest, tab.is_digesting) = (digest.into(), false);
            }
        },
    );
}
