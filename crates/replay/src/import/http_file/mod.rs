//! `.http` files, as VS Code's REST Client and the JetBrains IDEs read them.

mod environment;
mod request;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use regex::regex;
use testrig_plan::Invalid;

use super::captures::{self, Capture};
use super::entry::{Cookies, Entry, Written};
use super::files::{Folder, Input};
use super::variables::{Variables, names_in};
use super::{Report, curl};

/// A request, with the comments and the scripts around it.
#[derive(Default)]
struct Block<'a> {
    /// The name from `# @name`.
    name: Option<&'a str>,
    /// Settings such as `no-redirect`.
    settings: Vec<&'a str>,
    /// The request, from its first line on.
    lines: Vec<&'a str>,
    first_line: usize,
    captures: Vec<Capture>,
}

struct Reader<'a> {
    folder: &'a Folder,
    report: &'a mut Report,
    /// Variables that get a value before the next request, and those that do after it.
    sets: [Vec<(String, String)>; 2],
    entries: Vec<Entry>,
    /// The numbers of the entries that have a name.
    named: HashMap<&'a str, usize>,
}

pub(super) fn entries(
    mut input: Input,
    environments: &[String],
    variables: &mut Variables,
    report: &mut Report,
) -> Result<Vec<Entry>, Invalid> {
    let text = input.text()?;
    environment::load(&input, &text, environments, variables)?;
    let lines = Vec::from_iter((1..).zip(text.lines()));
    let mut reader = Reader {
        folder: &input.folder,
        report,
        sets: Default::default(),
        entries: Vec::new(),
        named: HashMap::new(),
    };
    for section in lines.split(|(_, line)| line.trim_start().starts_with("###")) {
        for lines in requests_in(section) {
            let block = reader.block(lines);
            reader.add(block);
        }
    }
    // VS Code lets a variable be defined below its use.
    for (name, text) in &reader.sets[0] {
        variables.define(name, text, false);
    }
    BTreeSet::from_iter(names_in(&text))
        .into_iter()
        .for_each(|name| reader.refer(name));
    Ok(reader.entries)
}

fn comment(line: &str) -> Option<&str> {
    let line = line.trim();
    line.strip_prefix('#')
        .or(line.strip_prefix("//"))
        .map(str::trim)
}

/// The name and the text of `@name = text`.
fn definition(line: &str) -> Option<(String, String)> {
    let (name, text) = line.trim().strip_prefix('@')?.split_once('=')?;
    let name = Some(name.trim_end()).filter(|name| !name.is_empty() && !name.contains(' '))?;
    Some((name.to_owned(), text.trim().to_owned()))
}

/// A block has one request, unless a `###` was left out. The next request must not become the body of the one before it.
fn requests_in<'l, 'a>(mut lines: &'l [(usize, &'a str)]) -> Vec<&'l [(usize, &'a str)]> {
    let request = regex!(r"^(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +(?:https?://|/|\{\{)");
    let may_quote_one =
        regex!(r"(?i)^\s*content-type:\s*(?:multipart|message|text|application/http)");
    let (mut all, mut at, mut has_begun) = (Vec::new(), 0, false);
    while let Some((_, line)) = lines.get(at)
        && !may_quote_one.is_match(line)
    {
        if request.is_match(line) && std::mem::replace(&mut has_begun, true) {
            let is_its_own = |line: &str| {
                line.trim().is_empty() || line.starts_with('@') || comment(line).is_some()
            };
            let last = lines[..at].iter().rposition(|(_, line)| !is_its_own(line));
            let start = last.map_or(at, |last| last + 1);
            all.push(&lines[..start]);
            (lines, at) = (&lines[start..], at - start);
        }
        at += 1;
    }
    all.push(lines);
    all
}

impl<'a> Reader<'a> {
    fn block(&mut self, lines: &[(usize, &'a str)]) -> Block<'a> {
        let script = regex!(r"^([<>])\s*(?:\{%|\S+\.m?js\s*$)");
        let (output, mut block) = (regex!(r"^(?:>>!?|<>)\s+\S"), Block::default());
        let mut lines = lines.iter().copied();
        while let Some((number, line)) = lines.next() {
            let is_before = block.lines.is_empty();
            let found = script.captures(line);
            if found.is_some_and(|found| &found[1] == ">" || is_before || line.contains("{%")) {
                let mut text = line[1..].trim().to_owned();
                let mut is_open = text.starts_with("{%") && !text.contains("%}");
                while is_open && let Some((_, line)) = lines.next() {
                    text.extend(["\n", line]);
                    is_open = !line.contains("%}");
                }
                self.script(&text, number, &mut block);
            } else if output.is_match(line) {
                // Such a line saves the answer, or names one that was saved.
            } else if line.starts_with("?? ") {
                self.report
                    .leave_behind(&format!("line {number}"), "an assertion");
            } else if !is_before {
                block.lines.push(line);
            } else if let Some(definition) = definition(line) {
                self.sets[0].push(definition);
            } else if let Some(setting) =
                comment(line).map(|text| text.strip_prefix('@').unwrap_or_default())
            {
                let rest = setting.strip_prefix("name");
                match rest.filter(|rest| rest.starts_with([' ', '=', '\t'])) {
                    Some(name) => block.name = Some(name.trim_start_matches([' ', '=', '\t'])),
                    None => block.settings.push(setting),
                }
            } else if line.starts_with("import ") || line.starts_with("run ") {
                self.report
                    .leave_behind(&format!("line {number}"), "a line that runs other requests");
            } else if !line.trim().is_empty() {
                (block.lines, block.first_line) = (vec![line], number);
            }
        }
        let is_below = |line: &&&str| {
            line.trim().is_empty() || comment(line).is_some() || definition(line).is_some()
        };
        let below = block.lines.iter().rev().take_while(is_below).count();
        let below = &block.lines[block.lines.len() - below..];
        self.sets[1].extend(below.iter().filter_map(|line| definition(line)));
        block
    }

    /// `written` is a script within `{% %}`, or the name of its file.
    fn script(&mut self, written: &str, line: usize, block: &mut Block<'_>) {
        let text = match written.strip_prefix("{%") {
            Some(text) => text.trim_end().trim_end_matches("%}").to_owned(),
            None => {
                String::from_utf8_lossy(&self.folder.read(written).unwrap_or_default()).into_owned()
            }
        };
        let is_after = !block.lines.is_empty();
        let found = captures::assignments(&text, is_after);
        let what = ["a pre-request script", "a response handler"][usize::from(is_after)];
        let what = match found.captures.is_empty() && found.constants.is_empty() {
            true => what.to_owned(),
            false => format!("{what}, but for the variables that it plainly sets"),
        };
        self.report.leave_behind(&format!("line {line}"), &what);
        self.sets[usize::from(is_after)].extend(found.sets());
        block.captures.extend(found.captures);
    }

    fn add(&mut self, block: Block<'a>) {
        let Some(first) = block.lines.first() else {
            return;
        };
        let place = format!("line {}", block.first_line);
        let name = block.name.map_or(place, str::to_owned);
        let has = |setting| block.settings.contains(&setting);
        let template = match first.trim_start().starts_with("curl ") {
            _ if has("disabled") => Err("it is disabled".to_owned()),
            true => curl::template(&block.lines.join("\n"), self.folder),
            false => request::read(&block.lines, self.folder),
        };
        let template = match template {
            Ok(template) => template,
            Err(why) => {
                let [before, after] = &mut self.sets;
                before.append(after);
                before.extend(captures::unset(&block.captures));
                return self.report.drop(&name, &why);
            }
        };
        let cookies = Cookies::all_unless(has("no-cookie-jar"));
        self.named
            .extend(block.name.map(|name| (name, self.entries.len())));
        let after = std::mem::take(&mut self.sets[1]);
        self.entries.push(Entry {
            sets: std::mem::replace(&mut self.sets[0], after),
            follows_redirects: !has("no-redirect"),
            captures: block.captures,
            ..Entry::new(name, Written::Template(template.into()), cookies)
        });
    }

    /// If `variable` is a way into the answer of a named request, has that request set it.
    fn refer(&mut self, variable: &str) {
        let variable = variable.trim_start_matches('%');
        let Some((request, way)) = variable.split_once(".response.") else {
            return;
        };
        let source = match way.split_once('.') {
            Some(("headers", name)) => Some(captures::in_header(name)),
            Some(("body", "*")) => Some(captures::whole_body()),
            Some(("body", path)) if path.starts_with('$') => captures::in_json(path),
            Some(("body", path)) if !path.starts_with('/') => {
                captures::in_json(&format!("$.{path}"))
            }
            _ => None,
        };
        if let (Some(source), Some(&number)) = (source, self.named.get(request)) {
            self.entries[number].captures.push(Capture {
                name: variable.to_owned(),
                source,
                is_shared: false,
                is_conditional: false,
            });
        }
    }
}
