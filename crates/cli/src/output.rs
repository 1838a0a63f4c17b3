//! Results go to standard output, and all else to standard error. A closed pipe is no error.

use std::io::{self, ErrorKind, Write};

use serde::Serialize;
use testrig_protocol::units::printable;

use crate::failure::{Failure, Outcome};

/// Prints a result. Its styles are kept only on a terminal that wants them.
pub fn print(text: impl AsRef<str>) -> Outcome<()> {
    let mut stdout = anstream::stdout().lock();
    let text = text.as_ref().trim_end();
    match writeln!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if !is_gone(&error) => Err(Failure::incomplete(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}

/// Prints lines that came from another machine.
pub fn print_lines(text: &str) -> Outcome<()> {
    print(testrig_protocol::units::printable_lines(text).join("\n"))
}

/// A terminal that has hung up fails with EIO, which has no kind of its own.
fn is_gone(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe || testrig_os::terminal::has_hung_up()
}

pub fn print_json(value: &impl Serialize) -> Outcome<()> {
    let json = serde_json::to_string_pretty(value).expect("views are plain data");
    // JSON may leave these controls unescaped, but a terminal would act on them.
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    print(json.chars().map(escape).collect::<String>())
}

/// Says something to the person, whatever text is quoted in it.
pub fn tell(message: impl AsRef<str>) {
    let lines = message.as_ref().lines().map(|line| printable(line) + "\n");
    let _ = io::stderr().write_all(lines.collect::<String>().as_bytes());
}
