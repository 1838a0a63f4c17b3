//! The Console tab, where a person sends requests by hand and captures them as a script.

mod guide;
mod panels;
mod requests;
mod state;

use crossterm::event::KeyCode::{self, BackTab, Char};
use testrig_planfile::PlanError;
use testrig_protocol::units::counted;
use tokio::sync::oneshot;

use self::state::{Console, Field, Shown};
use crate::Exit;
use crate::app::{App, Focus, moved, rotate};
use crate::keymap::{Binding, CTRL_U, Help, PAGE, sideways};
use crate::questions::{Choice, Question};
use crate::tab::{KeyAction, Tab};
use crate::tasks::{Context, Outcome};

pub(super) static TAB: Tab = Tab {
    name: "Console",
    state: || {
        let mut console = Console::default();
        console.read_config();
        Box::new(console)
    },
    draw: panels::draw,
    badge: |app| app.console().queue.len(),
    needs_hub: false,
    keys: KEYS,
    copies: |app| vec![("the response", app.pager.text())],
    enter: ENTER,
    escape: ESCAPE,
    type_key,
    items: |_| Field::ALL.len(),
    move_selection: |app, by| match by.unsigned_abs() == PAGE.unsigned_abs() {
        true => app.scroll.update(|line| line.saturating_add_signed(by)),
        false => {
            let field = &mut app.console_mut().field;
            *field = Field::ALL[moved(*field as usize, by, Field::ALL.len())];
        }
    },
    stays_open: |app| *app.tab == TAB || app.console().is_unsaved,
    before_leaving: ask_to_save,
    ..Tab::DEFAULT
};

const ENTER: KeyAction = KeyAction {
    word: |app| match app.focus {
        Focus::Editing if app.console().field.has_lines() => Some("new line"),
        Focus::Editing => Some("done"),
        _ => Some("edit"),
    },
    act: |app| match app.focus {
        Focus::Editing if app.console().field.has_lines() => {
            type_key(app, Char('\n'));
            None
        }
        Focus::Editing => finish_editing(app),
        _ => app.focus_on(Focus::Editing),
    },
};

const ESCAPE: KeyAction = KeyAction {
    word: |app| match app.focus {
        Focus::Editing => Some("done"),
        Focus::Tab if app.console().running.is_some() => Some("cancel"),
        _ => None,
    },
    act: |app| {
        if app.focus == Focus::Editing {
            return finish_editing(app);
        }
        app.console_mut().running = None;
        app.notice = Some(Err("cancelled; what was sent may have arrived".to_owned()));
        None
    },
};

const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('s')],
        help: Help::of("s", "send the request"),
        word: |app| is_idle(app).then_some("send"),
        act: |app, _| {
            let request = app.console().request();
            start(app, request, |(draft, request), context| {
                requests::send(draft, request, context)
            })
        },
    },
    Binding {
        keys: &[Char('c')],
        help: Help::of("c", "capture the exchange"),
        word: |app| (app.focus == Focus::Tab && app.console().can_capture()).then_some("capture"),
        act: |app, _| {
            app.notice = Some(Ok(app.console_mut().capture()));
            None
        },
    },
    Binding {
        keys: &[Char('g')],
        help: Help::of("g", "generate a script from the queue"),
        word: |app| {
            (app.focus == Focus::Tab && !app.console().queue.is_empty()).then_some("generate")
        },
        act: |app, _| generate(app, false),
    },
    Binding {
        keys: &[Char('r')],
        help: Help::of("r", "run the script"),
        word: |app| is_idle(app).then_some("run"),
        act: |app, _| {
            let console = app.console();
            let (script, config) = (console.path(Field::Script), console.config());
            let flags = console.flags().map_err(PlanError::from);
            start(app, flags, |flags, context| {
                requests::run(script, config, flags, context)
            })
        },
    },
    Binding {
        keys: &[Char('w')],
        help: Help::of("w", "save the servers"),
        word: |app| (app.focus == Focus::Tab).then_some("save"),
        act: |app, _| {
            app.notice = Some(app.console().save_config().map_err(|why| why.sentence()));
            None
        },
    },
    Binding {
        keys: &[KeyCode::Tab, BackTab],
        help: None,
        word: |app| (app.focus == Focus::Editing).then_some("next field"),
        act: |app, key| {
            let console = app.console_mut();
            console.finish_editing();
            console.field = rotate(&Field::ALL, console.field, sideways(key));
            None
        },
    },
    Binding {
        keys: &[CTRL_U],
        help: None,
        word: |app| (app.focus == Focus::Editing).then_some("erase"),
        act: |app, key| {
            type_key(app, key);
            None
        },
    },
    Binding {
        keys: &[Char('x')],
        help: Help::of("x", "clear the queue"),
        word: |app| (app.focus == Focus::Tab && !app.console().queue.is_empty()).then_some("clear"),
        act: |app, _| ask_to_clear(app),
    },
];

impl App {
    fn console(&self) -> &Console {
        self.tab_state()
    }

    fn console_mut(&mut self) -> &mut Console {
        self.tab_state_mut()
    }
}

fn is_idle(app: &App) -> bool {
    app.focus == Focus::Tab && app.console().running.is_none()
}

fn type_key(app: &mut App, key: KeyCode) {
    let console = app.console_mut();
    console.fields[console.field as usize].press(key);
}

fn finish_editing(app: &mut App) -> Option<Exit> {
    app.console_mut().finish_editing();
    app.focus_on(Focus::Tab)
}

/// Starts a task that Esc can cancel, or says why its `input` is wrong.
fn start<T: Send + 'static, F: Future<Output = Outcome> + Send>(
    app: &mut App,
    input: Result<T, PlanError>,
    task: impl FnOnce(T, Context) -> F + Send + 'static,
) -> Option<Exit> {
    let input = input
        .map_err(|why| app.notice = Some(Err(why.sentence())))
        .ok()?;
    let ((cancel, cancelled), console) = (oneshot::channel(), app.console_mut());
    (console.running, console.shown) = (Some(cancel), Shown::Nothing);
    app.scroll.set(0);
    app.spawn(async move |context| {
        let outcome = tokio::select! {
            biased;
            _ = cancelled => return,
            outcome = task(input, context.clone()) => outcome,
        };
        let end = |app: &mut App| (app.console_mut().running, app.notice) = (None, Some(outcome));
        context.update(end).await;
    });
    None
}

fn queued_cases(app: &App) -> String {
    counted(app.console().queue.len() as u64, "case")
}

fn ask_to_clear(app: &mut App) -> Option<Exit> {
    let lines = vec![format!("Clear the queue of its {}?", queued_cases(app))];
    app.ask(Question::yes_or_no("the queue", lines, |app| {
        app.console_mut().clear();
        None
    }))
}

fn ask_to_save(app: &App) -> Option<Question> {
    let (cases, script) = (queued_cases(app), app.console().path(Field::Script));
    app.console().is_unsaved.then(|| Question {
        title: "the queue is not saved",
        lines: vec![format!("Save its {cases} as {}?", script.display())],
        choices: &[Choice::Cancel, Choice::Yes, Choice::No],
        on_answer: Box::new(|app, choice| match choice {
            Choice::Yes => generate(app, true),
            Choice::No => app.resume_leaving(&TAB),
            _ => None,
        }),
    })
}

/// Writes the queue as a script, and asks first if that would overwrite one.
fn generate(app: &mut App, is_leaving: bool) -> Option<Exit> {
    let write = move |app: &mut App| {
        let outcome = app.console_mut().generate().map_err(|why| why.sentence());
        match app.notice.insert(outcome) {
            Ok(_) if is_leaving => app.resume_leaving(&TAB),
            Ok(_) => ask_to_clear(app),
            Err(_) => None,
        }
    };
    let script = app.console().path(Field::Script);
    let lines = vec![format!("Overwrite {}?", script.display())];
    match script.exists() {
        true => app.ask(Question::yes_or_no("the script exists", lines, write)),
        false => write(app),
    }
}
