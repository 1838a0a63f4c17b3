//! A text that holds a layer, and the wording of the faults that are found in it.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::error::{Place, suggest};
use crate::layer::Layer;
use crate::{Invalid, PlanError};

const LARGEST_FILE: u64 = 1 << 20;

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Invalid {
    let advice = match error.kind() {
        io::ErrorKind::InvalidData => "save it as UTF-8",
        _ if path.to_string_lossy().contains("://") => {
            "it looks like a URL; `testrig load` takes one"
        }
        _ => "check the path",
    };
    Invalid::new(format!("cannot read {}: {error}", path.display()), advice)
}

/// The absolute path of a folder. An empty path is the current one.
pub(crate) fn whole(folder: &Path) -> Result<PathBuf, Invalid> {
    let folder = Path::new(".").join(folder);
    folder
        .canonicalize()
        .map_err(|error| unreadable(&folder, &error))
}

fn read_text(path: &Path) -> Result<String, Invalid> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text))
        .map_err(|error| unreadable(path, &error))?;
    if text.len() as u64 > LARGEST_FILE {
        let problem = format!("{} is too large", path.display());
        return Err(Invalid::new(problem, "keep it to 1 MiB or less"));
    }
    Ok(text)
}

/// Reads a PEM file. Only its certificates are kept: a private key beside them stays here.
pub(crate) fn read_certificates(path: &Path) -> Result<String, Invalid> {
    const END: &str = "-----END CERTIFICATE-----";
    let text = read_text(path)?;
    let blocks = text.split_inclusive(END).filter_map(|block| {
        let block = &block[block.rfind("-----BEGIN CERTIFICATE-----")?..];
        CertificateDer::from_pem_slice(block.as_bytes()).ok()?;
        Some(format!("{block}\n"))
    });
    let certificates: String = blocks.collect();
    if certificates.is_empty() {
        return Err(Invalid::new(
            format!("{} holds no certificate", path.display()),
            "give a PEM file, which starts with -----BEGIN CERTIFICATE-----",
        ));
    }
    Ok(certificates)
}

/// Reads a client's certificates and their key, which may be in the same file.
pub(crate) fn read_identity(chain: &Path, key: Option<&Path>) -> Result<(String, String), Invalid> {
    let (certificates, key_file) = (read_certificates(chain)?, key.unwrap_or(chain));
    let key = read_text(key_file)?;
    testrig_tls::Identity::from_pem(&certificates, &key).map_err(|why| {
        Invalid::new(
            format!(
                "{} has no key for {}: {why}",
                key_file.display(),
                chain.display()
            ),
            "name the certificate's key, in PEM and with no password, as tls.key or --key",
        )
    })?;
    Ok((certificates, key))
}

#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    /// What paths in the text are relative to.
    pub folder: PathBuf,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Invalid> {
        Ok(Self {
            name: path.display().to_string(),
            text: read_text(path)?,
            folder: path.parent().unwrap_or(Path::new("")).to_owned(),
        })
    }

    pub fn whole_folder(&self) -> Result<PathBuf, Invalid> {
        whole(&self.folder)
    }

    pub fn parse(&self) -> Result<Layer, PlanError> {
        let document = toml::Deserializer::parse(&self.text).map_err(|error| {
            let advice = if self.text.contains(['“', '”', '‘', '’']) {
                "use straight quotes (\") around text, not curly ones"
            } else if self.text.contains('\u{a0}') {
                "replace the no-break spaces, which come with text from web pages, by plain ones"
            } else {
                "this is TOML: write key = value, once for each key, with text and times in quotes"
            };
            let invalid = Invalid::new(error.message(), advice);
            self.fault(error.span().unwrap_or_default(), invalid)
        })?;
        serde::Deserialize::deserialize(document).map_err(|error: toml::de::Error| {
            self.fault(error.span().unwrap_or_default(), reword(error.message()))
        })
    }

    pub fn place(&self, span: Range<usize>) -> Place {
        Place {
            name: self.name.clone(),
            text: self.text.clone(),
            span: self.text.floor_char_boundary(span.start)..self.text.ceil_char_boundary(span.end),
        }
    }

    /// Where the first line that starts with `prefix` is.
    pub fn line_with(&self, prefix: &str) -> Range<usize> {
        let mut start = 0;
        for line in self.text.split_inclusive('\n') {
            if line.trim_start().starts_with(prefix) {
                return start..start + line.trim_end().len();
            }
            start += line.len();
        }
        0..0
    }

    /// Where a variable's placeholder first is from `start` on, or else before it.
    pub fn placeholder(&self, name: &str, start: usize) -> Option<Range<usize>> {
        let all = self.text.match_indices("{{").filter_map(|(at, _)| {
            let (inside, _) = self.text[at + 2..].split_once(['}', '|', '{'])?;
            (crate::variable_name(inside) == name).then(|| at..at + inside.len() + 4)
        });
        all.min_by_key(|span| span.start < start)
    }

    /// Where a threshold that starts with `text` is.
    pub fn quoted(&self, text: &str) -> Option<Range<usize>> {
        let list = self.text.find("thresholds")?;
        let start = list + self.text[list..].find(&format!("\"{text}"))? + 1;
        Some(start..start + text.len())
    }

    pub fn fault(&self, span: Range<usize>, invalid: Invalid) -> PlanError {
        PlanError::at(Some(self.place(span)), invalid)
    }
}

/// Turns serde's wording, which speaks of Rust, into a problem and advice.
pub(crate) fn reword(message: &str) -> Invalid {
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown field") {
        let key = quoted.next().unwrap_or_default();
        let known: Vec<_> = quoted.collect();
        let advice = match (home_of(key), table_of(key)) {
            _ if known.contains(&"equals") => {
                format!("{}; a JSONPath is one key, in quotes", suggest(key, &known))
            }
            _ if known.contains(&"over") => {
                "write a stage like { users = 5, over = \"30s\" }".to_owned()
            }
            (Some(home), _) => home.to_owned(),
            (_, Some(table)) => format!("move it under [{table}]"),
            _ => suggest(key, &known),
        };
        return Invalid::new(format!("unknown key `{key}`"), advice);
    }
    if message.starts_with("unknown variant") {
        let word = quoted.next().unwrap_or_default();
        let advice = suggest(word, &quoted.collect::<Vec<_>>());
        return Invalid::new(format!("`{word}` is not a choice here"), advice);
    }
    if message.starts_with("missing field") {
        let key = quoted.next().unwrap_or_default();
        let advice = format!("add a line that starts with `{key} =`");
        return Invalid::new(format!("the key `{key}` is missing"), advice);
    }
    if let Some((problem, advice)) = message.rsplit_once('\n') {
        return Invalid::new(problem, advice);
    }
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return Invalid::new(message, "correct this value");
    };
    let expected = match expected {
        "i64" | "u32" | "u64" => "a whole number, without quotes",
        "a nonzero u32" | "a nonzero u64" => "a whole number of 1 or more, without quotes",
        "u8" => "a whole number from 0 to 255, without quotes",
        "f64" => "a number, without quotes",
        "a string" | "path string" => "text in quotes",
        "a boolean" => "true or false",
        "a map" => "a table, such as { name = \"value\" }",
        "a sequence" => {
            "a list: [\"a\", \"b\"] for values, double brackets for tables, as in [[load.scenario]]"
        }
        other => other,
    };
    let found = match found.split_once(": ").map_or(found, |(_, found)| found) {
        "map" => "a table",
        "sequence" => "a list",
        other => other,
    };
    Invalid::new(
        format!("{found} does not fit here"),
        format!("write {expected}"),
    )
}

/// The table that a key belongs to, if people are apt to leave that out.
pub(crate) fn table_of(key: &str) -> Option<&'static str> {
    Some(match key {
        "users" | "rate" | "stages" | "duration" | "iterations" | "think" | "thresholds"
        | "warmup" | "arrivals" | "max_users" | "seed" | "find_capacity" => "load",
        "version" | "cookies" | "compression" | "new_connections" | "other_servers" | "resolve" => {
            "http"
        }
        "command" | "adapter" | "schedule" | "bucket_size" | "slots" | "retries" | "fail_fast"
        | "diagnose" | "coverage" => "tests",
        "script" | "configfile" | "testname" | "testnumber" | "ignorecontent" | "numthreads"
        | "numiterations" => "replay",
        "generator" | "executors" | "protocol" | "shrink_walks" | "shrink_time" => "model",
        "files" | "setup" | "cleanup" | "env" => "deploy",
        "select" | "matrix" | "monitor" | "processes" => "agents",
        "insecure" | "cacert" | "cert" | "key" => "tls",
        _ => return None,
    })
}

/// Advice for a key that people put in the wrong table, or know by another name.
fn home_of(key: &str) -> Option<&'static str> {
    Some(match key {
        "target" | "secondary" | "hub" => "move it to the top of the file, above every table",
        "timeout" => "use `request` or `test`, under [timeouts]",
        "think" => "move it under [load] or [[load.scenario]]",
        "step" | "steps" => "start a step with [[load.scenario.step]], after [[load.scenario]]",
        "vus" | "connections" => "use `users`, under [load]",
        "requests" => "for a number of requests, use `iterations` under [load]",
        "check" | "checks" | "assert" | "status" => {
            "write it in a step, as in expect = { status = 200 }"
        }
        "sleep" | "wait_time" => "use `think`",
        "pacing" => "use `pace`, under [[load.scenario]]",
        "when" | "condition" => "use `if`, in a step",
        "url" | "method" => "write both in a step, as in request = \"GET /items\"",
        _ => return None,
    })
}
