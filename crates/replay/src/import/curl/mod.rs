//! curl commands, as browsers copy them and as people write them.

mod blocks;
mod body;
mod options;
#[cfg(test)]
mod tests;
mod words;

use regex::regex;

use self::blocks::{Blocks, is_harmless};
use self::body::Data;
use self::options::Argument;
use super::entry::{Cookies, Entry, Written};
use super::files::Folder;
use super::template::{FORM, Payload, Piece, Template, usual_headers};
use super::variables::{literal, missing};
use super::{Report, multipart};
use crate::script::remove_header;

const IN_A_BLOCK: &str =
    "it is within a condition, a loop or a function of the shell, which is not run";

/// What the options of one command add up to.
#[derive(Default)]
struct Transfer {
    template: Template,
    urls: Vec<String>,
    data: Data,
    /// The method that follows from options other than `-X`.
    implied: Option<&'static str>,
    /// The name of the file of `-T`.
    upload: Option<String>,
    /// Headers that are switched off.
    unwanted: Vec<String>,
    has_jar: bool,
    follows_redirects: bool,
    takes_urls_as_written: bool,
    left_behind: Vec<&'static str>,
}

fn is_curl(word: &[u8]) -> bool {
    let name = word.rsplit(|byte| b"/\\".contains(byte)).next();
    matches!(name, Some(b"curl" | b"curl.exe"))
}

fn text(word: &[u8]) -> String {
    testrig_http::text::of_header(word).into_owned()
}

pub(super) fn entries(file: &str, folder: &Folder, report: &mut Report) -> Vec<Entry> {
    let assignment = regex!(r"(?s)^([A-Za-z_]\w*)=(.*)$");
    let (mut entries, mut sets) = (Vec::new(), Vec::new());
    let mut blocks = Blocks::default();
    for command in words::commands(file, true) {
        let name = format!("line {}", command.line);
        let is_filler = |word: &&Vec<u8>| matches!(&word[..], b"$" | b"export" | b"set");
        let (words, runs_once) = blocks.enter(&command);
        let words = &words[words.iter().take_while(is_filler).count()..];
        let transfers = match (words.split_first(), command.fault) {
            (None, _) => continue,
            (Some((first, _)), _) if is_curl(first) && !runs_once => Err(IN_A_BLOCK.to_owned()),
            (Some((first, _)), Some(fault)) if is_curl(first) => Err(fault.to_owned()),
            (Some((first, arguments)), None) if is_curl(first) => transfers(arguments, folder),
            (Some((first, [])), None) if let Some(found) = assignment.captures(&text(first)) => {
                let value = if runs_once {
                    found[2].to_owned()
                } else {
                    missing(&found[1])
                };
                sets.push((found[1].to_owned(), value));
                continue;
            }
            _ => {
                report.leave_behind(&name, "a command other than curl");
                if !is_harmless(words) {
                    blocks.doubt();
                }
                continue;
            }
        };
        let mut leave_out = |report: &mut Report, why: &str| {
            report.drop(&name, why);
            blocks.doubt();
        };
        let transfers = transfers.inspect_err(|why| leave_out(report, why));
        for transfer in transfers.unwrap_or_default() {
            for option in &transfer.left_behind {
                let advice = "testrig has its own settings for the connection";
                report.leave_behind(&name, &format!("the option --{option}; {advice}"));
            }
            let cookies = if transfer.has_jar {
                Cookies::All
            } else {
                Cookies::Named
            };
            for url in &transfer.urls {
                match transfer.to(url) {
                    Err(why) => leave_out(report, &why),
                    Ok(template) => entries.push(Entry {
                        sets: std::mem::take(&mut sets),
                        follows_redirects: transfer.follows_redirects,
                        ..Entry::new(name.clone(), Written::Template(template.into()), cookies)
                    }),
                }
            }
        }
    }
    entries
}

/// The template of one command within a `.http` file.
pub(super) fn template(text: &str, folder: &Folder) -> Result<Template, String> {
    let mut commands = words::commands(text, false).into_iter();
    let command = commands.next().unwrap_or_default();
    command.fault.map_or(Ok(()), Err)?;
    match &transfers(command.words.get(1..).unwrap_or_default(), folder)?[..] {
        [transfer] if let [url] = &transfer.urls[..] => transfer.to(url),
        _ => Err("it has several URLs".into()),
    }
}

/// One transfer, and another after each `--next`. Returns why the command is dropped, if it cannot be sent.
fn transfers(words: &[Vec<u8>], folder: &Folder) -> Result<Vec<Transfer>, String> {
    let mut all = Vec::new();
    for arguments in options::read(words)?.split(|argument| argument.name == "next") {
        let transfer = all.push_mut(Transfer::default());
        transfer.template.defaults = usual_headers();
        arguments
            .iter()
            .try_for_each(|argument| transfer.take(argument, folder))?;
        if transfer.urls.is_empty() {
            return Err("it has no URL".into());
        }
    }
    Ok(all)
}

impl Transfer {
    fn take(&mut self, argument: &Argument<'_>, folder: &Folder) -> Result<(), String> {
        let (template, value) = (&mut self.template, text(argument.value));
        let mut set = |name: &str, value: String| template.headers.push((name.to_owned(), value));
        match argument.name {
            "url" => self.urls.push(value),
            "request" => template.method = value,
            "header" => match value.strip_prefix('@') {
                Some(path) => literal(&text(&folder.body(path)?))
                    .lines()
                    .for_each(|line| self.header(line)),
                None => self.header(&value),
            },
            "user-agent" => self.header(&format!("User-Agent: {value}")),
            "referer" => self.header(&format!("Referer: {}", value.trim_end_matches(";auto"))),
            "range" if !value.contains('-') => set("Range", format!("bytes={value}-")),
            "range" => set("Range", format!("bytes={value}")),
            "oauth2-bearer" => set("Authorization", format!("Bearer {value}")),
            "cookie" if value.contains('=') || value.starts_with("{{") => set("Cookie", value),
            "cookie" | "cookie-jar" => self.has_jar = true,
            "user" if value.contains(':') || value.starts_with("{{") => {
                template.basic_auth = Some(value)
            }
            // curl would ask for the password.
            "user" => template.basic_auth = Some(format!("{value}:{{{{password}}}}")),
            "compressed" => template
                .defaults
                .push(("Accept-Encoding", "deflate, gzip, br, zstd".to_owned())),
            "location" | "location-trusted" => self.follows_redirects = true,
            "globoff" => self.takes_urls_as_written = true,
            "head" => self.implied = Some("HEAD"),
            "get" => self.data.is_query = true,
            "url-query" => body::add(&mut template.query, body::to_encode(&value, folder)?),
            "upload-file" => {
                template.body = Payload::Pieces(vec![Piece::Bytes(folder.body(&value)?)]);
                (self.implied, self.upload) = (Some("PUT"), Some(multipart::file_name(&value)));
            }
            "digest" | "ntlm" | "negotiate" | "anyauth" | "aws-sigv4" => {
                return Err(format!(
                    "its --{} is worked out for each request, which a script cannot do",
                    argument.name
                ));
            }
            "config" | "request-target" => {
                return Err(format!("its --{} is not read", argument.name));
            }
            name if argument.is_of_connection => self.left_behind.push(name),
            name => self.data.take(name, argument.value, folder)?,
        }
        Ok(())
    }

    fn header(&mut self, line: &str) {
        let headers = &mut self.template.headers;
        match (line.split_once(':'), line.trim().strip_suffix(';')) {
            // A pseudo-header of HTTP/2.
            (Some(("", _)), _) | (None, None) => {}
            (Some((name, value)), _) if value.trim().is_empty() => {
                self.unwanted.push(name.to_owned())
            }
            (Some((name, value)), _) => headers.push((name.to_owned(), value.to_owned())),
            (None, Some(name)) => headers.push((name.to_owned(), String::new())),
        }
    }

    fn to(&self, url: &str) -> Result<Template, String> {
        let escaped = regex!(r"\\([\[\]{}])");
        let range = regex!(r"[^\\](?:\[\w+-\w+(?::\d+)?\]|\{[^{}\\:]*,[^{}\\:]*\})");
        let mut template = self.template.clone();
        template.url = match self.takes_urls_as_written {
            true => url.to_owned(),
            false if range.is_match(url) => return Err("its URL stands for a range of URLs".into()),
            false => escaped.replace_all(url, "$1").into_owned(),
        };
        if let Some(name) = self.upload.as_ref().filter(|_| url.ends_with('/')) {
            template.url += name;
        }
        let has_body = self.data.add_to(&mut template)?;
        if template.method.is_empty() {
            let usual = if has_body { "POST" } else { "GET" };
            template.method = self.implied.unwrap_or(usual).to_owned();
        }
        if has_body && matches!(template.body, Payload::Pieces(_)) {
            template.defaults.push(("Content-Type", FORM.to_owned()));
        }
        for name in &self.unwanted {
            remove_header(&mut template.headers, name);
            let defaults = &mut template.defaults;
            defaults.retain(|(own, _)| !own.eq_ignore_ascii_case(name));
        }
        Ok(template)
    }
}
