//! What the person does to agents and runs: whom it is for, and whether their token allows it.

use testrig_protocol::client::Action;
use testrig_protocol::token::Pass;

use super::{App, Focus};
use crate::chores::Chore;
use crate::form::{Form, Purpose};
use crate::questions::Question;
use crate::{Exit, Tie};

impl App {
    /// The person's pass, while a key could act on the rig.
    pub fn acting(&self) -> Option<&Pass> {
        let is_open = self.state.lost.is_none() && matches!(self.focus, Focus::Tab | Focus::Detail);
        self.state.pass.as_ref().filter(|_| is_open)
    }

    pub fn request(&mut self, action: Action) -> Option<Exit> {
        self.chores.push(Chore::Act(action));
        self.told = Some(Ok("asking the hub".to_owned()));
        None
    }

    pub fn confirm(&mut self, question: String, note: &str, action: Action) -> Option<Exit> {
        self.pending = Some((vec![question, note.to_owned()], action));
        self.ask(Question::Act)
    }

    pub fn show(&mut self, title: String, text: String) {
        (self.text, self.beneath) = (
            (title, text),
            std::mem::replace(&mut self.focus, Focus::Text),
        );
        self.scroll.set(0);
    }

    pub fn form(&self) -> Option<&Form> {
        self.form.as_ref().filter(|_| self.focus == Focus::Form)
    }

    pub fn open_form(&mut self, purpose: Purpose) -> Option<Exit> {
        let (mut agents, targets) = (
            self.state.snapshot.iter().flat_map(|rig| &rig.agents),
            self.targets(),
        );
        let only = agents.find(|agent| targets == [agent.name.clone()]);
        self.form = Some(Form::new(purpose, &self.targets_in_words(), only));
        self.focus = Focus::Form;
        None
    }

    pub fn apply_form(&mut self) -> Option<Exit> {
        let form = self.form.as_mut()?;
        let chore = form.check()?;
        if let Chore::Execute(doing, _) = &chore {
            self.last_execution = [0, 1].map(|at| form.fields[at].editor.text().to_owned());
            (self.executing, self.opened) = (Some(doing.clone()), None);
        }
        let is_brief = !matches!(chore, Chore::Execute(..));
        self.chores.push(chore);
        (self.focus, self.told) = (
            Focus::Tab,
            is_brief.then(|| Ok("asking the hub".to_owned())),
        );
        None
    }

    /// Whether Execute and Attach can be used.
    pub fn may_execute(&self) -> bool {
        self.tie == Tie::None
            && self.executing.is_none()
            && self.state.lost.is_none()
            && self.state.pass.as_ref().is_some_and(Pass::may_submit)
    }
}
