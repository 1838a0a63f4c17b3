//! Scripts and plans from the files that teams already have.
//!
//! Each format has a reader that makes `Entry`s. A HAR file or a log has requests as they were sent. A
//! Postman collection, a `.http` file or a curl command has a `Template`, which is
//! filled in when its turn comes, because it may need a value from an earlier answer. A `Session` goes through
//! the entries and takes each answer from the file, or from the target, which is the only server that it
//! contacts. `recording` makes a script of those, and `plan` a load. The [`Report`] accounts for every entry.

mod branches;
mod captures;
mod curl;
mod dynamic;
mod entry;
mod files;
mod format;
mod har;
mod http_file;
mod json;
mod log;
mod multipart;
mod plan;
mod postman;
mod recording;
mod report;
mod session;
mod template;
#[cfg(test)]
mod tests;
mod variables;

use std::path::PathBuf;

use testrig_plan::Invalid;
use testrig_planfile::Supplied;

use self::entry::Entry;
use self::files::Input;
use self::format::Format;
pub use self::plan::Plan;
pub use self::report::Report;
use self::session::Session;
use self::variables::Variables;
use crate::{Line, Recording};

/// The most entries, which is as many as a script may have.
const MOST_ENTRIES: usize = 1_000_000;

#[derive(Default)]
pub struct Import {
    pub file: PathBuf,
    /// The hosts whose requests are kept. With none, the host that has the most is chosen.
    pub hosts: Vec<String>,
    /// Files of variables, or names of environments that are found beside the file.
    pub environments: Vec<String>,
    pub values: Vec<Supplied>,
    /// The known-good server, from which the answers are recorded.
    pub target: Option<Line>,
    pub allow_writes: bool,
    pub as_plan: bool,
    pub name: String,
    pub purpose: String,
}

pub enum Imported {
    Script(Box<Recording>),
    Plan(Plan),
}

#[derive(Debug)]
pub enum Error {
    Input(Invalid),
    /// The target could not be reached.
    Target(Invalid),
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Input(invalid)
    }
}

/// What to supply for a variable, if its name does not say so.
pub fn advice_on(variable: &str) -> Option<String> {
    let is_basic = variable.to_lowercase().starts_with("basic_auth");
    is_basic.then(|| {
        format!(
            "{variable} is the base64 of user:password, as from `printf %s user:password | base64`"
        )
    })
}

impl Import {
    /// `progress` hears how many entries are done, and of how many.
    pub async fn run(
        &self,
        report: &mut Report,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Imported, Error> {
        let mut input = Input::open(&self.file)?;
        let format = Format::of(&mut input)?;
        if let (Some(environment), Format::Har | Format::Log | Format::Curl) =
            (self.environments.first(), format)
        {
            let name = &input.name;
            let problem = format!("{name} has no use for the environment {environment}");
            let advice = "--env is for a Postman collection or a .http file";
            return Err(Invalid::new(problem, advice).into());
        }
        if format == Format::Log && self.as_plan {
            let mix = log::mix(input, self, report)?;
            return Ok(Imported::Plan(plan::of_mix(mix, self, report)?));
        }
        let mut variables = Variables::given(&self.values);
        let entries = self.entries(format, input, &mut variables, report)?;
        let session = Session::new(self, &entries, variables, report);
        let visit = session.go_through(entries, progress).await?;
        if visit.steps.is_empty() {
            return Err(self.nothing_kept(report).into());
        }
        // A file that people write may name production, where nobody asked to send a load.
        let names_target = self.target.is_some() || format == Format::Har;
        let origin = if names_target {
            visit.origin.as_str()
        } else {
            ""
        }
        .to_owned();
        let drawn = visit.drawn.clone();
        let recording = recording::of(visit, &self.name, &self.purpose);
        Ok(match self.as_plan {
            true => Imported::Plan(plan::of_journey(&recording, &origin, &drawn, self)?),
            false => Imported::Script(recording.into()),
        })
    }

    fn entries(
        &self,
        format: Format,
        mut input: Input,
        variables: &mut Variables,
        report: &mut Report,
    ) -> Result<Vec<Entry>, Invalid> {
        let entries = match format {
            Format::Log => log::entries(input, self, variables, report)?,
            Format::Har => har::entries(input, self, report)?,
            Format::Postman => postman::entries(input, self, variables, report)?,
            Format::HttpFile => http_file::entries(input, &self.environments, variables, report)?,
            Format::Curl => curl::entries(&input.text()?, &input.folder, report),
        };
        match entries.len() > MOST_ENTRIES {
            true => Err(self.too_many()),
            false => Ok(entries),
        }
    }

    fn too_many(&self) -> Invalid {
        let name = self.file.display();
        Invalid::new(
            format!("{name} has over 1,000,000 requests, which no script can hold"),
            "import a part of it, or a log's mix of requests with --as-plan",
        )
    }

    fn nothing_kept(&self, report: &Report) -> Invalid {
        let name = self.file.display();
        match report.has_dropped(session::NO_ANSWER) {
            true => Invalid::new(
                format!("{name} holds no answers"),
                "name the known-good server with --target, to record them from it",
            ),
            false => Invalid::new(
                format!("nothing of {name} can be replayed"),
                "see above for what was dropped, and choose a host with --host if it has several",
            ),
        }
    }
}
