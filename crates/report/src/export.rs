//! The forms in which a run can be written.

use std::io;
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

    pub fn write(self, results: &Results) -> io::Result<Vec<u8>> {
        Ok(match self {
            Self::Html => html::write(&Page::new(results))
                .map_err(io::Error::other)?
                .into(),
            Self::Json => [serde_json::to_vec_pretty(results)?, b"\n".to_vec()].concat(),
            Self::Junit => junit::write(results)?,
            Self::Csv => {
                kinds::of(&results.run).map_or(Ok(Vec::new()), |kind| kind.csv(results))?
            }
            Self::Timeline => kinds::timeline_csv(results)?,
            Self::Markdown => markdown::write(&Page::new(results)).into(),
        })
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
