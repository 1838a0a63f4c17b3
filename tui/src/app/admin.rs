//! What the person asks of the hub, and how its answers are shown.

use testrig_protocol::client::Action;
use testrig_protocol::token::Principal;

use super::{App, Focus};
use crate::Exit;
use crate::questions::Question;
use crate::tasks::{self, Context};

impl App {
    /// Who the person is, while a key could act on the rig.
    pub fn acting(&self) -> Option<&Principal> {
        let is_open = self.state.lost.is_none() && matches!(self.focus, Focus::Tab | Focus::Detail);
        self.state.principal.as_ref().filter(|_| is_open)
    }

    /// Starts a task once the key has been handled.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        task: impl FnOnce(Context) -> F + Send + 'static,
    ) {
        self.tasks.push(Box::new(|context| Box::pin(task(context))));
    }

    /// Does `work` on another thread, so that keys do not wait for it, and then applies its result.
    pub fn compute<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        apply: impl FnOnce(&mut App, T) + Send + 'static,
    ) {
        self.computations.push(Box::new(|| {
            let result = work();
            Box::new(|app| apply(app, result))
        }));
    }

    pub fn request(&mut self, action: Action) -> Option<Exit> {
        self.spawn(|context| tasks::act(context, action));
        self.notice = Some(Ok("asking the hub".to_owned()));
        None
    }

    pub fn confirm(&mut self, question: String, note: &str, action: Action) -> Option<Exit> {
        let lines = vec![question, note.to_owned()];
        self.ask(Question::yes_or_no("are you sure?", lines, |app| {
            app.request(action)
        }))
    }

    pub fn show(&mut self, title: String, text: String) {
        (self.text, self.beneath) = ((title, text), self.focus);
        self.focus_on(Focus::Text);
        self.scroll.set(0);
    }

    /// Shows a task's answer, without interrupting a person who has gone on to type or to answer.
    pub fn show_answer(&mut self, title: String, text: String) {
        if matches!(self.focus, Focus::Tab | Focus::Detail) {
            self.notice = None;
            self.show(title, text);
        } else {
            self.notice = Some(Ok(text));
        }
    }
}
