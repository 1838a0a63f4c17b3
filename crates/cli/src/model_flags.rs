//! The flags that say how a model is walked.

use testrig_planfile::ModelFlags;

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct WalkArgs {
    /// In place of each model's own, as in 'quick_random(edge_coverage(100))'
    #[arg(long, value_name = "G")]
    generator: Option<String>,
    /// Make only this walk: its edges by name or id, with commas between
    #[arg(
        long,
        value_name = "EDGES",
        value_delimiter = ',',
        allow_hyphen_values = true,
        conflicts_with = "generator"
    )]
    path: Vec<String>,
}

impl From<WalkArgs> for ModelFlags {
    fn from(WalkArgs { generator, path }: WalkArgs) -> Self {
        Self {
            generator,
            path,
            ..Self::default()
        }
    }
}

/// This command's words before and after its `--`, less those that a replay of one walk has no use for.
pub fn command_line() -> [Vec<String>; 2] {
    const WITH_VALUES: [&str; 4] = ["--generator", "--path", "--seed", "--out"];
    let mut words = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .peekable();
    let mut before = vec!["testrig".to_owned()];
    while let Some(word) = words.next_if(|word| word != "--") {
        match word.split_once('=').map_or(word.as_str(), |(flag, _)| flag) {
            flag if WITH_VALUES.contains(&flag) => _ = words.next_if(|_| flag == word),
            "--detach" => {}
            _ => before.push(word),
        }
    }
    [before, words.collect()]
}
