//! What the dashboard asks before it acts, and what follows from each answer.

use testrig_protocol::units::counted;

use crate::app::{App, Focus};
use crate::chores::Chore;
use crate::console::Field;
use crate::{Exit, Tie};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Question {
    /// What is to become of the run.
    Leave,
    /// Whether to save the queue, on leaving.
    Save,
    /// The script, with whether the person is leaving.
    Overwrite(bool),
    /// The queue.
    Clear,
    /// The cause that was selected, or all.
    Accept,
    /// What Execute or Attach has started.
    StopExecuting,
    /// An action on the rig.
    Act,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Cancel,
    Stop,
    Detach,
    Yes,
    No,
}

impl App {
    /// The first is the default, and does no harm. With none, there is no need to ask.
    pub fn choices(&self, question: Question) -> &'static [Choice] {
        match (question, self.tie) {
            (Question::Save, _) => &[Choice::Cancel, Choice::Yes, Choice::No],
            (
                Question::Overwrite(_)
                | Question::Clear
                | Question::Accept
                | Question::Act
                | Question::StopExecuting,
                _,
            ) => &[Choice::No, Choice::Yes],
            _ if self.executing.is_some() => &[Choice::Cancel, Choice::Stop],
            (_, Tie::None | Tie::Demo) => &[],
            _ if self.state.finished().is_some() => &[],
            (_, Tie::Attached)
                if !self
                    .state
                    .pass
                    .iter()
                    .zip(&self.state.runs)
                    .any(|(pass, run)| pass.controls(&run.owner)) =>
            {
                &[]
            }
            (_, Tie::Submitted) if self.state.model().is_some_and(|(_, model)| model.driven) => {
                &[Choice::Cancel, Choice::Stop]
            }
            (_, Tie::Attached | Tie::Submitted) => &[Choice::Cancel, Choice::Stop, Choice::Detach],
            (_, Tie::Local) => &[Choice::Cancel, Choice::Stop],
        }
    }

    /// Its title and its lines.
    pub fn wording(&self, question: Question) -> (&'static str, Vec<String>) {
        let (script, cases) = (
            self.console.path(Field::Script).display(),
            counted(self.console.queue.len() as u64, "case"),
        );
        match question {
            Question::Leave if let Some(doing) = &self.executing => (
                "the execution is still going",
                vec![
                    format!("This dashboard is {doing:.40}."),
                    "Stop: end that now, and leave.".to_owned(),
                ],
            ),
            Question::Leave => {
                let detach = self
                    .choices(question)
                    .contains(&Choice::Detach)
                    .then_some("Detach: leave it running on the hub.");
                let lines = ["Stop: end the run now, and keep its results so far."]
                    .into_iter()
                    .chain(detach);
                ("the run is still going", lines.map(str::to_owned).collect())
            }
            Question::Save => (
                "the queue is not saved",
                vec![format!("Save its {cases} as {script}?")],
            ),
            Question::Overwrite(_) => ("the script exists", vec![format!("Overwrite {script}?")]),
            Question::Clear => (
                "the queue",
                vec![format!("Clear the queue of its {cases}?")],
            ),
            Question::StopExecuting => (
                "are you sure?",
                vec![
                    format!(
                        "This dashboard is {:.40}. End that?",
                        self.executing.as_deref().unwrap_or_default()
                    ),
                    "The results so far are kept.".to_owned(),
                ],
            ),
            Question::Act => (
                "are you sure?",
                self.pending
                    .iter()
                    .flat_map(|(lines, _)| lines.clone())
                    .collect(),
            ),
            Question::Accept => {
                let script = self
                    .state
                    .replay()
                    .map(|(_, replay)| replay.script.display().to_string());
                let what = self
                    .accepting
                    .clone()
                    .unwrap_or("Every mismatch of this run".to_owned());
                (
                    "accept as the new known good?",
                    vec![what, format!("This changes {}", script.unwrap_or_default())],
                )
            }
        }
    }

    pub fn ask(&mut self, question: Question) -> Option<Exit> {
        let Some(&default) = self.choices(question).first() else {
            return Some(Exit::Leave);
        };
        self.focus = Focus::Asking(question, default);
        None
    }

    pub fn leave(&mut self) -> Option<Exit> {
        self.ask(if self.console.is_unsaved {
            Question::Save
        } else {
            Question::Leave
        })
    }

    /// Writes the queue as a script, unless that would overwrite one.
    pub fn generate(&mut self, is_leaving: bool) -> Option<Exit> {
        match self.console.path(Field::Script).exists() {
            true => self.ask(Question::Overwrite(is_leaving)),
            false => self.answer(Question::Overwrite(is_leaving), Choice::Yes),
        }
    }

    pub fn answer(&mut self, question: Question, choice: Choice) -> Option<Exit> {
        self.focus = Focus::Tab;
        match (question, choice) {
            (_, Choice::Stop) => return Some(Exit::Stop),
            (_, Choice::Detach) => return Some(Exit::Leave),
            (Question::Save, Choice::Yes) => return self.generate(true),
            (Question::Save, Choice::No) => return self.ask(Question::Leave),
            (Question::Overwrite(is_leaving), Choice::Yes) => {
                let outcome = self.console.generate().map_err(|why| why.sentence());
                if self.told.insert(outcome).is_ok() {
                    return self.ask(if is_leaving {
                        Question::Leave
                    } else {
                        Question::Clear
                    });
                }
            }
            (Question::Act, Choice::Yes) => {
                return self
                    .pending
                    .take()
                    .and_then(|(_, action)| self.request(action));
            }
            (Question::StopExecuting, Choice::Yes) => self.chores.push(Chore::StopExecuting),
            (Question::Clear, Choice::Yes) => self.console.clear(),
            (Question::Accept, Choice::Yes) => {
                let run = self.state.replay().map(|(run, _)| Box::new(run.clone()));
                self.chores
                    .extend(run.map(|run| Chore::Accept(run, self.accepting.take())));
            }
            _ => {}
        }
        None
    }
}
