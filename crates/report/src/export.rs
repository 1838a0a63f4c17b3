//! The forms in which a run can be written.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde_json::json;

use crate::page::Page;
use crate::{Results, html, junit, kinds, markdown};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Html,
    Json,
    Junit,
    Csv,
    Timeline,
    Markdown,
}

impl Format {
    pub const ALL: [Self; 6] = [
        Self::Html,
        Self::Json,
        Self::Junit,
        Self::Csv,
        Self::Timeline,
        Self::Markdown,
    ];

    pub fn of_file(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_ascii_lowercase().to_str()? {
            "html" | "htm" => Self::Html,
            "json" => Self::Json,
            "xml" => Self::Junit,
            "csv" => Self::Csv,
            "md" | "markdown" => Self::Markdown,
            _ => return None,
        })
    }

    pub fn write(self, results: &Results, to: &mut dyn Write) -> io::Result<()> {
        let mut to = BufWriter::with_capacity(64 << 10, to);
        match self {
            Self::Html => {
                let html = html::write(&Page::new(results)).map_err(io::Error::other)?;
                to.write_all(html.as_bytes())?
            }
            Self::Json => {
                serde_json::to_writer_pretty(&mut to, results)?;
                writeln!(to)?
            }
            Self::Junit => junit::write(results, &mut to)?,
            Self::Csv => {
                let kind = kinds::of(&results.run);
                to.write_all(&kind.map_or(Ok(Vec::new()), |kind| kind.csv(results))?)?
            }
            Self::Timeline => to.write_all(&kinds::timeline_csv(results)?)?,
            Self::Markdown => to.write_all(markdown::write(&Page::new(results)).as_bytes())?,
        }
        to.flush()
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What a webhook is sent. The field names are a promise.
pub fn announcement(results: &Results) -> String {
    let (run, page) = (&results.run, Page::new(results));
    let about = json!({
        "id": run.id, "name": run.name, "kind": run.kind, "owner": run.owner,
        "verdict": run.verdict, "reasons": run.reasons, "warnings": run.warnings,
        "submitted_at": run.submitted_at, "finished_at": run.finished_at,
        "git": run.origin.git, "build_url": run.origin.build_url, "labels": run.origin.labels,
    });
    json!({ "event": "run.finished", "title": page.title, "run": about, "markdown": markdown::write(&page) }).to_string()
}
