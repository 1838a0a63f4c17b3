//! Why work with other programs cannot go on.

use super::Finished;

/// Why work cannot go on, with the output that may explain it.
#[derive(Debug)]
pub struct Fault {
    pub why: String,
    pub output: String,
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl Fault {
    pub fn new(why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            output: String::new(),
        }
    }

    /// Describes a program, called `what`, that did not succeed.
    pub fn of(what: &str, finished: Finished) -> Self {
        let output = finished.output + &finished.aside;
        let end = finished
            .exit
            .map_or("ran out of time".to_owned(), |exit| exit.to_string());
        let why = match telling_line(&output) {
            "" => format!("{what} {end}"),
            line => format!("{what} {end}: {line}"),
        };
        Self { why, output }
    }
}

/// The line near the end of an output that is likeliest to say what went wrong.
pub fn telling_line(output: &str) -> &str {
    let last = || {
        output
            .lines()
            .rev()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .take(10)
    };
    let error = last().find(|line| line.to_lowercase().contains("error:"));
    error.or(last().next()).unwrap_or_default()
}
