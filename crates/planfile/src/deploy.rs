//! The `[deploy]` table: what reaches each agent, and what runs there before and after the work.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{Deploy, Invalid, Scalar, written_as_text};

use crate::PlanError;
use crate::draft::replace;
use crate::hook::HookKeys;
use crate::keys::Spanned;
use crate::source::{Source, whole};

/// What the submitter is to ship.
#[derive(Clone, Default)]
pub struct Sources {
    /// The plan's folder. All paths here are absolute.
    pub folder: PathBuf,
    /// Whether any layer has a `[deploy]`.
    pub declared: bool,
    pub files: Option<Vec<PathBuf>>,
    pub max_size: Size,
    /// The client's key in PEM, which travels with the secrets.
    pub client_key: Option<String>,
    /// The values of a script's variables, which travel as secrets too.
    pub values: BTreeMap<String, String>,
    /// The plan's file and its run configurations.
    pub(crate) layers: Vec<PathBuf>,
    /// The files that attachments were made from, with the attachments' numbers.
    pub(crate) attached: Vec<(PathBuf, usize)>,
    /// The files that are known to hold a secret.
    pub secret_files: BTreeSet<PathBuf>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [deploy]")]
#[schemars(inline)]
pub(crate) struct DeployKeys {
    /// Files, folders and patterns to send, even if git ignores them. A link is sent only if it is
    /// relative and stays among them. Default: the project for a suite, and none for a load.
    files: Option<Vec<Spanned<String>>>,
    /// Runs on each agent before the work. It is a script, which is sent too, a shell command, or a
    /// list of words. A table has one for each platform.
    setup: Option<Spanned<HookKeys>>,
    /// Lock files, folders and patterns. An agent reuses what the setup has made until they change,
    /// and keeps 8 setups for two weeks. On a `noatime` disk, name all that the installer reads.
    /// Give no key to a setup that fills a database.
    keyed_by: Option<Vec<Spanned<String>>>,
    /// Programs that an agent must have on its `PATH`. An agent without them is left out of the
    /// run.
    needs: Option<Vec<Spanned<String>>>,
    /// Runs on each agent after the work, also after a failure or a stop. It is written like
    /// `setup`.
    cleanup: Option<Spanned<HookKeys>>,
    /// Environment variables for the setup, the tests and the cleanup. Write a secret as
    /// `"{{ env.NAME }}"`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    env: BTreeMap<String, Spanned<toml::Value>>,
    /// The most that may be sent, such as `"2GiB"`. Test binaries do not count. Default: 500MB.
    #[schemars(with = "Option<String>", example = &"2GiB")]
    max_size: Option<Size>,
}

impl DeployKeys {
    pub fn lay(
        self,
        source: &Source,
        deploy: &mut Deploy,
        sources: &mut Sources,
    ) -> Result<(), PlanError> {
        let folder = whole(&source.folder)?;
        sources.declared = true;
        replace(&mut sources.max_size, self.max_size);
        let find_all = |patterns: Vec<Spanned<String>>| {
            let mut files = Vec::new();
            for pattern in patterns {
                let found = find(&folder, pattern.get_ref());
                files.extend(found.map_err(|why| source.fault(pattern.span(), why))?);
            }
            Ok::<_, PlanError>(files)
        };
        if let Some(patterns) = self.files {
            sources.files = Some(find_all(patterns)?);
        }
        if let Some(patterns) = self.keyed_by {
            // They are absolute until they are shipped.
            deploy.keyed_by = find_all(patterns)?;
        }
        if let Some(names) = self.needs {
            let read = |name: &Spanned<String>| {
                program(name.get_ref()).map_err(|why| source.fault(name.span(), why))
            };
            deploy.needs = names.iter().map(read).collect::<Result<_, _>>()?;
        }
        let hooks = [
            (&mut deploy.setup, &mut deploy.setup_by_os),
            (&mut deploy.cleanup, &mut deploy.cleanup_by_os),
        ];
        for ((usual, by_os), written) in hooks.into_iter().zip([self.setup, self.cleanup]) {
            if let Some(written) = written {
                let span = written.span();
                written
                    .into_inner()
                    .lay(&folder, usual, by_os)
                    .map_err(|why| source.fault(span, why))?;
            }
        }
        for (name, value) in self.env {
            let text =
                variable(&name, value.get_ref()).map_err(|why| source.fault(value.span(), why))?;
            deploy.env.insert(name, text);
        }
        Ok(())
    }
}

/// Checks what only all layers together can show.
pub(crate) fn check(deploy: &Deploy) -> Result<(), Invalid> {
    match !deploy.has_setup() && !deploy.keyed_by.is_empty() {
        true => Err(Invalid::new(
            "deploy.keyed_by is for a setup, and there is none",
            "add deploy.setup, or remove it",
        )),
        false => Ok(()),
    }
}

/// Whether a path starts at a root, on any platform.
pub(crate) fn is_whole(path: &str) -> bool {
    matches!(
        path.as_bytes(),
        [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]
    )
}

fn program(name: &str) -> Result<String, Invalid> {
    let is_odd = |letter: char| letter.is_control() || " <>=".contains(letter);
    match is_whole(name)
        || !name.is_empty() && !name.contains(['/', '\\']) && !name.contains(is_odd)
    {
        true => Ok(name.to_owned()),
        false => Err(Invalid::new(
            format!("{name:?} is not a program of an agent"),
            "give a name alone or a whole path, like needs = [\"uv\", \"/opt/bin/tool\"]",
        )),
    }
}

fn variable(name: &str, value: &toml::Value) -> Result<String, Invalid> {
    let text = match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Integer(_) | toml::Value::Boolean(_) => value.to_string(),
        _ => {
            return Err(Invalid::new(
                format!("the value of {name} is not text"),
                "put it in quotes; in a shell, like --set 'deploy.env.SHARE=\"0.5\"'",
            ));
        }
    };
    if name.is_empty() || name.contains(['=', '\0']) || text.contains('\0') {
        let advice = "write it like env = { STAGE = \"qa\" }";
        let problem = format!("{name:?} cannot be a variable");
        return Err(Invalid::new(problem, advice));
    }
    Ok(text)
}

/// `path` from `folder`, without `.` and `..`.
pub(crate) fn resolve(folder: &Path, path: &Path) -> PathBuf {
    let mut whole = folder.to_owned();
    for step in path.components() {
        match step {
            Component::CurDir => {}
            Component::ParentDir => _ = whole.pop(),
            _ => whole.push(step),
        }
    }
    whole
}

fn find(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, Invalid> {
    let path = resolve(folder, pattern.as_ref());
    if path.symlink_metadata().is_ok() {
        return Ok(vec![path]);
    }
    let whole = glob::Pattern::escape(&folder.to_string_lossy()) + "/" + pattern;
    let found = glob::glob(&whole).into_iter().flatten().flatten();
    let found: Vec<_> = found.map(|path| resolve(folder, &path)).collect();
    if found.is_empty() {
        let problem = format!("there is no `{pattern}` in {}", folder.display());
        let advice = "paths are relative to the file that names them";
        return Err(Invalid::new(problem, advice));
    }
    Ok(found)
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl Default for Size {
    fn default() -> Self {
        Self(500_000_000)
    }
}

impl FromStr for Size {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let lower = text.trim().to_lowercase();
        let number = lower.trim_end_matches(char::is_alphabetic);
        let unit = &lower[number.len()..];
        let power = ["", "k", "m", "g", "t"]
            .iter()
            .position(|prefix| *prefix == unit.trim_end_matches(['i', 'b']));
        let base: f64 = if unit.contains('i') { 1024.0 } else { 1000.0 };
        match (number.trim().parse::<f64>(), power) {
            (Ok(number), Some(power)) if number > 0.0 => {
                Ok(Self((number * base.powi(power as i32)) as u64))
            }
            _ => Err(Invalid::new(
                format!("`{text}` is not a size"),
                "write it like \"200MB\" or \"2GB\"",
            )),
        }
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}B", self.0)
    }
}

written_as_text!(Size, "a size in quotes, such as \"2GB\"");
