//! The `[deploy]` table: what reaches each agent, and what runs there before and after the work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_files::text::{ReadError, without_bom};
use testrig_plan::{Deploy, Hook, Invalid, Scalar, Written, is_shell, written_as_text};

use crate::PlanError;
use crate::draft::replace;
use crate::keys::Spanned;
use crate::source::{Source, whole};

/// Linux takes no longer argument, and a mended script is passed as one.
const LONGEST_SCRIPT: u64 = 127 << 10;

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
    /// Files, folders and patterns.
    files: Option<Vec<Spanned<String>>>,
    /// Runs on each agent before the work.
    setup: Option<Spanned<Written>>,
    /// Lock files. An agent reuses what the setup has made until they change.
    keyed_by: Option<Vec<Spanned<String>>>,
    /// Programs without which an agent is left out of the run, before its setup.
    needs: Option<Vec<Spanned<String>>>,
    /// Runs on each agent after the work.
    cleanup: Option<Spanned<Written>>,
    /// Variables for every command.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    env: BTreeMap<String, Spanned<toml::Value>>,
    /// The most that may be shipped.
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
        let hooks = [&mut deploy.setup, &mut deploy.cleanup];
        for (hook, written) in hooks.into_iter().zip([self.setup, self.cleanup]) {
            if let Some(written) = written {
                let span = written.span();
                *hook = read_hook(&folder, written.into_inner())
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
    match deploy.setup.is_none() && !deploy.keyed_by.is_empty() {
        true => Err(Invalid::new(
            "deploy.keyed_by is for a setup, and there is none",
            "add deploy.setup, or remove it",
        )),
        false => Ok(()),
    }
}

fn program(name: &str) -> Result<String, Invalid> {
    let is_odd = |letter: char| letter.is_control() || " <>=".contains(letter);
    match name.starts_with('/') || !name.is_empty() && !name.contains('/') && !name.contains(is_odd)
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
fn resolve(folder: &Path, path: &Path) -> PathBuf {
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

/// Text is a script if it names one, and otherwise a shell command. Empty text is no hook.
fn read_hook(folder: &Path, written: Written) -> Result<Option<Hook>, Invalid> {
    let (words, script) = match written {
        Written::List(words) => (words.to_vec(), None),
        Written::Text(text) if text.trim().is_empty() => return Ok(None),
        Written::Text(text) => {
            let (name, path) = (text.trim(), resolve(folder, text.trim().as_ref()));
            // An absolute path is one on the agents.
            let relative = !name.starts_with(['/', '~']) && !name.contains('$');
            let has_ending = [".sh", ".bash", ".py"]
                .iter()
                .any(|end| name.ends_with(end));
            let named_like_one = has_ending && !name.contains(char::is_whitespace);
            let line = text.replace("\r\n", "\n");
            match relative && (named_like_one || path.is_file()) {
                true => (interpreter(&path)?, Some(path)),
                false => (vec!["sh".into(), "-c".into(), line], None),
            }
        }
    };
    Ok(Some(Hook { words, script }))
}

/// The words that run a script, whatever its mode.
fn interpreter(script: &Path) -> Result<Vec<String>, Invalid> {
    let mut bytes = Vec::new();
    let read =
        File::open(script).and_then(|file| file.take(LONGEST_SCRIPT).read_to_end(&mut bytes));
    read.map_err(|error| ReadError::Unreadable(script.to_owned(), error))?;
    if bytes.starts_with(b"\x7fELF") {
        return Ok(Vec::new());
    }
    let text = String::from_utf8_lossy(&bytes);
    if text.contains('\0') {
        let problem = format!("{} is not a script", script.display());
        return Err(Invalid::new(problem, "save it as UTF-8"));
    }
    let clean = without_bom(&text).replace("\r\n", "\n");
    let usual = match script.extension().and_then(|end| end.to_str()) {
        Some("py") => "python3",
        Some("bash") => "bash",
        _ => "sh",
    };
    let first = clean.trim_start().lines().next().unwrap_or_default();
    let line = first.strip_prefix("#!").unwrap_or(usual);
    let mut words: Vec<String> = line.split_whitespace().map(Into::into).collect();
    // A shell chokes on a BOM and on CRLF, so it gets the clean text, and the path as its `$0`.
    if clean != text && words.iter().any(|word| is_shell(word)) {
        if bytes.len() as u64 == LONGEST_SCRIPT {
            let name = script.display();
            let problem = format!("{name} is long, and has a BOM or CRLF line ends");
            return Err(Invalid::new(problem, "save it without them"));
        }
        words.extend(["-c".to_owned(), clean]);
    }
    Ok(words)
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
