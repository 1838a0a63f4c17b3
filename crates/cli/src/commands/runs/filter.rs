//! The flags that choose among stored runs.

use testrig_plan::{Attribute, Attributes};
use testrig_protocol::Verdict;
use testrig_protocol::view::{Kind, RunSummary};

use crate::choices::one_of;

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Filter")]
pub struct Filter {
    /// Only runs whose name has this text
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// Only runs of this kind
    #[arg(long, ignore_case = true, value_parser = one_of(Kind::ALL))]
    kind: Option<Kind>,
    /// Only runs with one of these verdicts, with commas between
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = one_of(Verdict::ALL))]
    verdict: Vec<Verdict>,
    /// Only runs of this token
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// Only runs with this label; may be repeated
    #[arg(long, value_name = "K=V")]
    label: Vec<Attribute>,
    /// Only runs of this branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Only runs whose commit starts so
    #[arg(long, value_name = "HASH")]
    commit: Option<String>,
    /// Only runs whose work tree had changes or, with =false, had none
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    dirty: Option<bool>,
    /// Only runs whose CI build's link has this text
    #[arg(long, value_name = "TEXT")]
    build: Option<String>,
}

impl Filter {
    pub fn admits(&self, run: &RunSummary) -> bool {
        let (origin, git) = (&run.origin, run.origin.git.as_ref());
        let has = |text: &str, part: &str| text.to_lowercase().contains(&part.to_lowercase());
        self.name.iter().all(|part| has(&run.name, part))
            && self.kind.is_none_or(|kind| kind == run.kind)
            && (self.verdict.is_empty()
                || run.verdict.is_some_and(|own| self.verdict.contains(&own)))
            && self.owner.iter().all(|owner| *owner == run.owner)
            && self.label.iter().all(|label| {
                origin
                    .labels
                    .lacks(&Attributes::from_iter([label.clone()]))
                    .is_none()
            })
            && self
                .branch
                .iter()
                .all(|branch| origin.branch() == Some(branch))
            && self
                .commit
                .iter()
                .all(|start| git.is_some_and(|git| git.commit.starts_with(&start.to_lowercase())))
            && self
                .dirty
                .is_none_or(|dirty| git.is_some_and(|git| git.dirty == dirty))
            && self
                .build
                .iter()
                .all(|part| origin.build_url.iter().any(|url| has(url, part)))
    }
}
