//! What `y` copies. The terminal sets the clipboard, so it works over ssh.

use testrig_protocol::units;

use crate::Exit;
use crate::app::{App, Focus};
use crate::menu::Item;

/// Terminals ignore a longer text without a word. Its end is kept, where an error usually is.
const LONGEST: usize = 74_000;

/// What a text is, such as `the test's id`, and the text.
pub(crate) type Copyable = (&'static str, String);

/// Copies the only text that the screen offers, or asks which.
pub(crate) fn open(app: &mut App) -> Option<Exit> {
    let mut texts = Vec::new();
    if matches!(app.focus, Focus::Output | Focus::Text) {
        texts.push(("this text", app.pager.text()));
    }
    texts.extend((app.tab.copies)(app));
    if let Some(row) = app.selected().filter(|_| app.tab.lists_agents) {
        texts.push(("the agent's name", row.agent.name.to_string()));
    }
    if let Some(run) = app.shown_run() {
        let rig = match app.is_local() {
            true => "--local".to_owned(),
            false => format!("--hub {}", app.hub),
        };
        let command = format!("testrig runs attach {} {rig}", run.id);
        texts.extend([
            ("the run's id", run.id.to_string()),
            ("the command that shows the run", command),
        ]);
    }
    texts.retain(|(_, text)| !text.trim().is_empty());
    match texts.len() {
        0 => app.notice = Some(Err("there is nothing to copy here".to_owned())),
        1 => return copy(app, texts.pop()?),
        _ => {
            let item = |(what, text): Copyable| {
                let preview = format!("{:.200}", text.lines().next().unwrap_or_default());
                Item::new(what, preview, move |app| copy(app, (what, text)))
            };
            return app.open_menu("copy", texts.into_iter().map(item).collect());
        }
    }
    None
}

fn copy(app: &mut App, (what, text): Copyable) -> Option<Exit> {
    // An escape sequence would act on the terminal that the text is pasted into.
    let text = units::printable_lines(&text).join("\n");
    let start = text.ceil_char_boundary(text.len().saturating_sub(LONGEST));
    let part = if start > 0 { "the end of " } else { "" };
    app.notice = Some(Ok(format!("sent {part}{what} to the terminal's clipboard")));
    app.copied = Some(text[start..].to_owned());
    None
}
