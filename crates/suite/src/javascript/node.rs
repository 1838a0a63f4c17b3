//! `node --test`. Its plugin is `plugin/node.cjs`.

use super::{Tool, is_named};

pub(crate) static NODE: Tool = Tool {
    name: "node",
    arguments,
    refused: &[
        ("--watch --watch-path", "needs a person at a terminal"),
        ("--inspect --inspect-brk --inspect-wait", "needs a debugger"),
        (
            "--test-rerun-failures",
            "needs a file that one process keeps; use --only-failed",
        ),
    ],
    variables: &["CI", "NODE_ENV", "NODE_OPTIONS"],
    files: &[
        ("measuring.cjs", include_str!("plugin/measuring.cjs")),
        ("node.cjs", include_str!("plugin/node.cjs")),
        ("node-probe.cjs", include_str!("plugin/node-probe.cjs")),
        ("node-worker.cjs", include_str!("plugin/node-worker.cjs")),
    ],
};

/// `tsx --test` starts `node --test`.
fn arguments(words: &[String]) -> Option<&[String]> {
    let (program, rest) = words.split_first()?;
    let at = rest.iter().position(|word| word == "--test")?;
    // A word that is no flag and follows none is a script, and any `--test` after it is the script's.
    let is_plain = |word: &String| !word.starts_with('-');
    let has_script = (words[..=at].windows(2)).any(|pair| pair.iter().all(is_plain));
    (!has_script && is_named(program, &["node", "nodejs", "tsx"])).then_some(rest)
}
