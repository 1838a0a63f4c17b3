//! What ended a call, and where in the user's source.

use std::fmt::{self, Write};

use rquickjs::{Ctx, Error, Value};

use crate::api::format_value;
use crate::http::credentials::mask_for;
use crate::memory::Shortage;
use crate::modules::COMMONJS_PREFIX;
use crate::quickjs::take_backtrace;
use crate::sources::is_library;
use crate::supervisor::Stop;
use crate::user::User;
use crate::values::{NATIVE_ERROR, caught, text};
use crate::{Location, ModuleKind, Script};

const LONGEST_KIND: usize = 40;
const LONGEST_MESSAGE: usize = 4_000;

/// Secrets are masked in all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exception {
    /// The kind and the place, such as "TypeError at checkout.js:12". Exceptions are grouped by it.
    pub cause: String,
    /// Such as "TypeError: not a function".
    pub message: String,
    /// The innermost place in the user's own files, or else in a library.
    pub location: Option<Box<Location>>,
    /// One line for each call, from the innermost.
    pub stack: String,
    /// Whether the script has called `exec.test.abort`, which the meter has been told.
    pub is_abort: bool,
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.location {
            Some(place) => write!(f, " ({}:{}:{})", place.file, place.line, place.column),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Exception {}

/// A value that was thrown, or that a promise was rejected with.
pub struct Thrown<'js> {
    pub value: Value<'js>,
    /// Where that happened, if the value is no error and so cannot tell.
    backtrace: Option<String>,
}

impl<'js> Thrown<'js> {
    pub fn new(value: Value<'js>) -> Self {
        let (ctx, backtrace) = (value.ctx(), take_backtrace(value.ctx()));
        let backtrace =
            (!value.is_error()).then(|| backtrace.unwrap_or_else(|| current_stack(ctx)));
        Self { value, backtrace }
    }

    pub fn caught(ctx: &Ctx<'js>, error: Error) -> Self {
        Self::new(caught(ctx, error))
    }

    pub fn backtrace_bytes(&self) -> usize {
        self.backtrace.as_ref().map_or(0, String::len)
    }

    /// A property that is a string. A getter that throws counts as none.
    fn property(&self, name: &str) -> Option<String> {
        let value: Value = self.value.as_object()?.get(name).ok()?;
        value.is_string().then(|| text(&value).ok())?
    }

    fn stack(&self) -> String {
        let stack = self.property("stack").or_else(|| self.backtrace.clone());
        stack.unwrap_or_default()
    }

    fn kind_and_message(&self) -> (String, String) {
        if let (Some(name), Some(message)) = (self.property("name"), self.property("message")) {
            let name = if name == NATIVE_ERROR { "Error" } else { &name };
            let separator = if message.is_empty() { "" } else { ": " };
            return (name.to_owned(), format!("{name}{separator}{message}"));
        }
        let shown = format_value(&self.value).unwrap_or_else(|_| self.value.type_name().to_owned());
        ("exception".to_owned(), shown)
    }
}

/// The stack of the script that is running.
pub fn current_stack(ctx: &Ctx) -> String {
    let error = rquickjs::Exception::from_message(ctx.clone(), "");
    let stack = error.ok().and_then(|error| error.stack());
    take_backtrace(ctx);
    stack.unwrap_or_default()
}

impl Exception {
    /// A stop is the true reason, whatever it has made the script throw.
    pub(crate) fn of(user: &User, thrown: Option<&Thrown>, stop: Option<&Stop>) -> Self {
        let (kind, message) = match stop {
            Some(stop) => describe(stop),
            None => thrown.map(Thrown::kind_and_message).unwrap_or_default(),
        };
        let stack = thrown.map(Thrown::stack).unwrap_or_default();
        Self {
            is_abort: matches!(stop, Some(Stop::Aborted(_))),
            ..Self::new(user, &kind, &message, &stack)
        }
    }

    /// `stack` is in the form of QuickJS.
    pub(crate) fn new(user: &User, kind: &str, message: &str, stack: &str) -> Self {
        let script = &*user.script;
        let mask = mask_for(user, message, &script.settings.mask);
        let frames = Vec::from_iter(stack.lines().filter_map(|line| Frame::parse(script, line)));
        let own = frames.iter().find(|frame| !frame.is_in_library);
        let mut location = own
            .or(frames.first())
            .map(|frame| Box::new(frame.location.clone()));
        let mut cause = script.name_mask.excerpt(kind, LONGEST_KIND);
        if let Some(place) = &mut location {
            mask.apply(&mut place.file);
            mask.apply(&mut place.text);
            _ = write!(cause, " at {}:{}", place.file, place.line);
        }
        let lines = Vec::from_iter(frames.iter().map(Frame::to_string));
        Self {
            cause,
            message: mask.excerpt(message, LONGEST_MESSAGE),
            location,
            stack: mask.applied(&lines.join("\n")),
            is_abort: false,
        }
    }
}

fn describe(stop: &Stop) -> (String, String) {
    let (kind, message) = match stop {
        Stop::Interrupted => ("interrupted", "the script was interrupted".to_owned()),
        Stop::Aborted(reason) => ("aborted", reason.clone()),
        Stop::Cpu(limit) => (
            "endless computation",
            format!(
                "the script computed for {limit:?} without waiting for anything; look for a loop that never ends"
            ),
        ),
        Stop::Memory(Shortage::User(limit)) => (
            "out of memory",
            format!(
                "one user needs more than {} MiB of memory; keep large data in a SharedArray",
                limit >> 20
            ),
        ),
        Stop::Memory(Shortage::Total(limit)) => (
            "out of memory",
            format!(
                "the users of this worker need more than {} MiB of memory together; keep large data in a SharedArray, or add agents",
                limit >> 20
            ),
        ),
        Stop::Panic(reason) => (
            "internal error",
            format!("testrig has a bug, please report it: {reason}"),
        ),
    };
    (kind.to_owned(), message)
}

struct Frame<'a> {
    function: Option<&'a str>,
    location: Location,
    is_in_library: bool,
}

impl<'a> Frame<'a> {
    /// Reads "at function (id:line:column)" or "at id:line:column".
    fn parse(script: &Script, line: &'a str) -> Option<Self> {
        let line = line.strip_prefix("    at ")?;
        let (function, place) = match line.strip_suffix(')') {
            Some(line) => line.split_once(" (")?,
            None => ("<anonymous>", line),
        };
        let mut parts = place.rsplitn(3, ':');
        let (mut column, line): (u32, u32) =
            (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let id = parts.next().filter(|id| !id.starts_with('<'))?;
        if line == 1 && script.sources.module(id).ok()?.kind == ModuleKind::CommonJs {
            column = column.saturating_sub(COMMONJS_PREFIX.len() as u32);
        }
        Some(Self {
            function: Some(function).filter(|&name| name != "<anonymous>"),
            location: script.sources.locate(id, line, column.max(1))?,
            is_in_library: is_library(id),
        })
    }
}

impl fmt::Display for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Location {
            file, line, column, ..
        } = &self.location;
        match self.function {
            Some(function) => write!(f, "at {function} ({file}:{line}:{column})"),
            None => write!(f, "at {file}:{line}:{column}"),
        }
    }
}
