//! What the dashboard asks before it acts.

use crate::app::{App, Focus};
use crate::tab::Tab;
use crate::tabs::{TABS, kind_of, number};
use crate::{Exit, WatchMode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Cancel,
    Stop,
    Detach,
    Yes,
    No,
}

type OnAnswer = Box<dyn FnOnce(&mut App, Choice) -> Option<Exit> + Send>;

pub(crate) struct Question {
    pub title: &'static str,
    pub lines: Vec<String>,
    /// The first choice is the default, and does no harm.
    pub choices: &'static [Choice],
    pub on_answer: OnAnswer,
}

impl Question {
    pub fn yes_or_no(
        title: &'static str,
        lines: Vec<String>,
        on_yes: impl FnOnce(&mut App) -> Option<Exit> + Send + 'static,
    ) -> Self {
        Self {
            title,
            lines,
            choices: &[Choice::No, Choice::Yes],
            on_answer: Box::new(|app, choice| (choice == Choice::Yes).then(|| on_yes(app))?),
        }
    }

    /// Asks what is to become of work that is still going, before the dashboard closes.
    pub fn on_leaving(title: &'static str, mut lines: Vec<String>, can_detach: bool) -> Self {
        lines.extend(can_detach.then(|| "Detach: leave it running on the hub.".to_owned()));
        Self {
            title,
            lines,
            choices: match can_detach {
                true => &[Choice::Cancel, Choice::Stop, Choice::Detach],
                false => &[Choice::Cancel, Choice::Stop],
            },
            on_answer: Box::new(|_, choice| match choice {
                Choice::Stop => Some(Exit::Stop),
                Choice::Detach => Some(Exit::Leave),
                _ => None,
            }),
        }
    }
}

impl App {
    pub fn ask(&mut self, question: Question) -> Option<Exit> {
        self.focus = Focus::Asking(question.choices[0]);
        self.question = Some(question);
        None
    }

    pub fn answer(&mut self, choice: Choice) -> Option<Exit> {
        self.focus = Focus::Tab;
        (self.question.take()?.on_answer)(self, choice)
    }

    /// Closes the dashboard, unless there is something to ask first.
    pub fn leave(&mut self) -> Option<Exit> {
        self.leave_after_asking(TABS)
    }

    /// Goes on leaving, once the question of `tab` has been answered.
    pub fn resume_leaving(&mut self, tab: &Tab) -> Option<Exit> {
        self.leave_after_asking(&TABS[..number(tab) - 1])
    }

    /// The last tab is asked first, and the question about the run comes last.
    fn leave_after_asking(&mut self, tabs: &[&Tab]) -> Option<Exit> {
        let question = tabs.iter().rev().find_map(|tab| (tab.before_leaving)(self));
        match question.or_else(|| self.question_about_run()) {
            Some(question) => self.ask(question),
            None => Some(Exit::Leave),
        }
    }

    fn question_about_run(&self) -> Option<Question> {
        let (principal, runs) = (&self.state.principal, &self.state.runs);
        let may_stop = principal
            .iter()
            .zip(runs)
            .any(|(principal, run)| principal.controls(&run.owner));
        let can_detach = match self.mode {
            WatchMode::Rig | WatchMode::Demo => return None,
            _ if self.state.finished().is_some() => return None,
            WatchMode::Attached if !may_stop => return None,
            WatchMode::Attached => true,
            WatchMode::Submitted => runs
                .iter()
                .filter_map(kind_of)
                .all(|kind| kind.can_detach()),
            WatchMode::Local => false,
        };
        let stop = "Stop: end the run now, and keep its results so far.".to_owned();
        Some(Question::on_leaving(
            "the run is still going",
            vec![stop],
            can_detach,
        ))
    }
}
