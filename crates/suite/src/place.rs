//! Where a suite is built and run.

use std::path::{Path, PathBuf};

use testrig_os::guard::Program;
use testrig_plan::{Tests, Words};
use testrig_secrets::Mask;

#[derive(Clone)]
pub struct Place {
    /// A program with the folder and the variables that every command gets.
    pub base: Program,
    /// The root folder of the sources.
    pub root: PathBuf,
    /// A folder for this run and this agent alone.
    pub scratch: PathBuf,
    pub mask: Mask,
}

impl Place {
    /// Where shipped binaries are to be unpacked.
    pub fn products(&self) -> PathBuf {
        self.scratch.join("built")
    }

    /// Where test processes leave what the conclusion needs. Workers that share a project's folder share this too.
    pub fn evidence(&self, tests: &Tests) -> PathBuf {
        tests
            .common
            .as_ref()
            .unwrap_or(&self.scratch)
            .join("evidence")
    }

    /// The command, in which a path in the submitter's project has become the one in this copy.
    pub(crate) fn command(&self, tests: &Tests) -> Words {
        let command = &tests.framework.command;
        let words = command
            .iter()
            .map(|word| moved(word, &tests.root, &self.root));
        Words::new(words.collect()).unwrap_or_else(|_| command.clone())
    }
}

/// What is there only under `from`, such as a virtualenv that was not deployed, stays.
fn moved(word: &str, from: &Path, to: &Path) -> String {
    let moved = crate::reports::paths_in(word).find_map(|path| {
        let inside = Path::new(path).strip_prefix(from).ok();
        let new = to.join(inside.filter(|_| from.file_name().is_some())?);
        let flag = &word[..word.len() - path.len()];
        (new.exists() || !Path::new(path).exists()).then(|| format!("{flag}{}", new.display()))
    });
    moved
        .filter(|_| from != to)
        .unwrap_or_else(|| word.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_in_the_submitters_project_is_moved() {
        for (word, expected) in [
            (
                "--junitxml=/no/shop/out/a.xml",
                "--junitxml=/agent/out/a.xml",
            ),
            ("xml:/no/shop/c.xml", "xml:/agent/c.xml"),
            ("/no/shop/test_a.py::test_b", "/agent/test_a.py::test_b"),
            ("/no/shopping", "/no/shopping"),
            ("tests", "tests"),
        ] {
            assert_eq!(
                moved(word, Path::new("/no/shop"), Path::new("/agent")),
                expected
            );
        }
    }
}
