//! A setup or a cleanup: a script, a shell's text or a list of words, or a table of those by platform.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use testrig_files::text::{ReadError, without_bom};
use testrig_plan::{Hook, Invalid, OTHER_PLATFORMS, Written, is_shell};

use crate::deploy::{is_whole, resolve};

/// Linux takes no longer argument, and a mended script is passed as one.
const LONGEST_SCRIPT: u64 = 127 << 10;
const OF_UNIX: [&str; 3] = [".sh", ".bash", ".py"];
const OF_WINDOWS: [&str; 3] = [".cmd", ".bat", ".ps1"];
/// How the programs of Linux, Windows and macOS begin.
const PROGRAMS: [&[u8]; 4] = [b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

#[derive(Debug)]
pub(crate) enum HookKeys {
    ForAll(Written),
    ForEach(Platforms),
}

/// A command for each platform, as `deploy.setup` and `deploy.cleanup` take it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Platforms {
    /// The command on Linux. Text runs in `sh`.
    linux: Option<Written>,
    /// The command on macOS. Text runs in `sh`.
    macos: Option<Written>,
    /// The command on Windows. Text runs in `cmd`.
    windows: Option<Written>,
    /// The command on any other platform. `""` runs nothing. An agent that has no command is left
    /// out.
    default: Option<Written>,
}

impl HookKeys {
    /// A table changes only the platforms that it names.
    pub fn lay(
        self,
        folder: &Path,
        usual: &mut Option<Hook>,
        by_os: &mut BTreeMap<String, Option<Hook>>,
    ) -> Result<(), Invalid> {
        let platforms = match self {
            Self::ForEach(platforms) => platforms,
            Self::ForAll(written) => {
                by_os.clear();
                *usual = read(folder, written, ["sh", "-c"])?;
                return Ok(());
            }
        };
        for (os, written, shell) in [
            ("linux", platforms.linux, ["sh", "-c"]),
            ("macos", platforms.macos, ["sh", "-c"]),
            ("windows", platforms.windows, ["cmd", "/c"]),
        ] {
            if let Some(written) = written {
                by_os.insert(os.to_owned(), read(folder, written, shell)?);
            }
        }
        if let Some(written) = platforms.default {
            *usual = read(folder, written, ["sh", "-c"])?;
            by_os.insert(OTHER_PLATFORMS.to_owned(), None);
        }
        Ok(())
    }
}

/// Text is a script if it names one, and otherwise a shell's. Empty text is no hook.
fn read(
    folder: &Path,
    written: Written,
    [shell, flag]: [&str; 2],
) -> Result<Option<Hook>, Invalid> {
    let (words, script, is_line) = match written {
        Written::List(words) => (words.to_vec(), None, false),
        Written::Text(text) if text.trim().is_empty() => return Ok(None),
        Written::Text(text) => {
            let name = text.trim();
            let path = resolve(folder, name.replace('\\', "/").as_ref());
            // An absolute path is one on the agents.
            let is_relative =
                !is_whole(name) && !name.starts_with('~') && !name.contains(['$', '%']);
            let is_script = has_ending(name, &OF_UNIX) || has_ending(name, &OF_WINDOWS);
            let is_named_like_one = is_script && !name.contains(char::is_whitespace);
            let line = text.replace("\r\n", "\n");
            match is_relative && (is_named_like_one || path.is_file()) {
                true => (interpreter(&path)?, Some(path), false),
                false => (vec![shell.into(), flag.into(), line], None, true),
            }
        }
    };
    Ok(Some(Hook {
        words,
        script,
        is_line,
    }))
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

/// The words that run a script, whatever its mode.
fn interpreter(script: &Path) -> Result<Vec<String>, Invalid> {
    let mut bytes = Vec::new();
    let read =
        File::open(script).and_then(|file| file.take(LONGEST_SCRIPT).read_to_end(&mut bytes));
    read.map_err(|error| ReadError::Unreadable(script.to_owned(), error))?;
    // The agent knows how to start a program, and a script of Windows.
    let is_of_windows =
        has_ending(&script.to_string_lossy(), &OF_WINDOWS) && !bytes.starts_with(b"#!");
    if is_of_windows || PROGRAMS.iter().any(|start| bytes.starts_with(start)) {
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

impl<'de> Deserialize<'de> for HookKeys {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = HookKeys;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a command, as text in quotes or as a list of words")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<HookKeys, E> {
                Ok(HookKeys::ForAll(Written::Text(text.to_owned())))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<HookKeys, A::Error> {
                Written::deserialize(SeqAccessDeserializer::new(list)).map(HookKeys::ForAll)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<HookKeys, A::Error> {
                Platforms::deserialize(MapAccessDeserializer::new(map)).map(HookKeys::ForEach)
            }
        }

        from.deserialize_any(Either)
    }
}

impl JsonSchema for HookKeys {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Hook".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<Written>();
        json_schema!({ "anyOf": [one, generator.subschema_for::<Platforms>()] })
    }
}
