//! The flags that choose among stored runs.

use testrig_plan::{Attribute, Attributes};
use testrig_protocol::view::Kind;
use testrig_protocol::{RunFilter, Verdict};

use crate::choices::one_of;

#[derive(Clone, Default, PartialEq, clap::Args)]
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

impl From<Filter> for RunFilter {
    fn from(flags: Filter) -> Self {
        let labels = flags.label.into_iter();
        Self {
            name_part: flags.name,
            kind: flags.kind,
            verdicts: flags.verdict,
            owner: flags.owner,
            labels: labels.map(|one| Attributes::from_iter([one])).collect(),
            branch: flags.branch,
            commit_start: flags.commit,
            dirty: flags.dirty,
            build_part: flags.build,
            ..Self::brief()
        }
    }
}
