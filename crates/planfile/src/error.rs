//! What is wrong with a plan, where, and what to do about it.

use std::fmt;
use std::ops::Range;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report,
};
use testrig_plan::Invalid;
use testrig_secrets::blot;

/// A fault in a plan, with the text that it is in.
#[derive(Debug)]
pub struct PlanError {
    invalid: Invalid,
    place: Option<Box<Place>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub name: String,
    pub text: String,
    pub span: Range<usize>,
}

impl PlanError {
    /// An error at `span` in the `text` of a file. Of a long file, only the line's number is kept.
    pub fn in_text(name: &str, text: &str, span: Range<usize>, invalid: Invalid) -> Self {
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        if text.len() > 1 << 20 {
            let line = text[..span.start].matches('\n').count() + 1;
            let problem = format!("{name}:{line}: {}", invalid.problem);
            return Invalid::new(problem, invalid.advice).into();
        }
        let (name, text) = (name.to_owned(), text.to_owned());
        Self::at(Some(Place { name, text, span }), invalid)
    }

    /// The error on one line.
    pub fn sentence(&self) -> String {
        let place = self.place.iter().map(|place| {
            let line = place.text[..place.span.start].matches('\n').count() + 1;
            format!("{}:{line}: ", place.name)
        });
        String::from_iter(place) + &self.invalid.sentence()
    }

    pub(crate) fn at(place: Option<Place>, invalid: Invalid) -> Self {
        Self {
            invalid,
            place: place.map(Box::new),
        }
    }
}

impl From<Invalid> for PlanError {
    fn from(invalid: Invalid) -> Self {
        Self::at(None, invalid)
    }
}

/// A longer line is named but not shown: it would bury the message.
const LONGEST_SHOWN_LINE: usize = 500;

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(place) = &self.place else {
            return f.write_str(&self.invalid.sentence());
        };
        let Place { name, text, span } = &**place;
        let text = &blot(text);
        let line = text[..span.start].matches('\n').count();
        let mut shown = text.lines().skip(line.saturating_sub(1)).take(3);
        if shown.any(|line| line.len() > LONGEST_SHOWN_LINE) {
            return write!(f, "{name}:{}: {}", line + 1, self.invalid.sentence());
        }
        let diagnostic = MietteDiagnostic::new(&self.invalid.problem)
            .with_label(LabeledSpan::underline(span.clone()))
            .with_help(&self.invalid.advice);
        let report = Report::new(diagnostic).with_source_code(NamedSource::new(name, text.clone()));
        let mut drawn = String::new();
        GraphicalReportHandler::new_themed(GraphicalTheme::none())
            .with_wrap_lines(false)
            .render_report(&mut drawn, &*report)?;
        f.write_str(drawn.trim().trim_start_matches("x "))
    }
}

impl std::error::Error for PlanError {}
