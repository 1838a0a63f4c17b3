//! Tells a file's format by how it starts.

use regex::regex;
use testrig_plan::Invalid;

use super::files::Input;
use super::log;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Har,
    Postman,
    HttpFile,
    Curl,
    Log,
}

impl Format {
    pub fn of(input: &mut Input) -> Result<Self, Invalid> {
        let json = regex!(
            r#"\A\s*\{(?s:.*?)"(?:(log)"\s*:\s*\{|(item)"\s*:\s*\[|(_postman_id)"|(values|requests)"\s*:\s*\[)"#
        );
        let request = regex!(
            r"(?m)^(?:###|@[\w.-]+ *=|(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|GRAPHQL) +(?:https?://|/|\{\{))"
        );
        let curl = regex!(r"(?m)^[ \t]*(?:\$ +)?curl(?:\.exe)?\s");
        let other_copy =
            regex!(r"(?m)^\s*(?:Invoke-WebRequest|Invoke-RestMethod|(?:await )?fetch\()");
        let (url, nothing) = (regex!(r"\A\s*https?://"), regex!(r"\A\s*\z"));
        let (name, start) = (&input.name, String::from_utf8_lossy(&input.start));
        let refuse = |problem: &str, advice| Err(Invalid::new(format!("{name} {problem}"), advice));
        let key = json.captures(&start);
        let key = key.and_then(|found| found.iter().skip(1).flatten().next());
        let is_json = start.trim_start().starts_with('{');
        let has_log_line = || {
            let lines = input.start.split(|&byte| byte == b'\n');
            let mut lines = lines.take(if key.is_some() { 1 } else { 1000 });
            lines.any(|line| log::is_line(line.trim_ascii()))
        };
        let [first_request, first_curl] = [request, curl].map(|sign| sign.find(&start));
        let is_curl = first_curl.is_some_and(|curl| {
            first_request.is_none_or(|one| one.as_str() == "###" || curl.start() < one.start())
        });
        match (input.ending.as_str(), key.map(|key| key.as_str())) {
            _ if nothing.is_match(&start) => refuse("is empty", "export it again"),
            ("har" | "zip", _) if is_json => Ok(Self::Har),
            (_, None) if start.contains('\r') && !start.contains('\n') => refuse(
                "has lines that end in a carriage return alone",
                "save it with LF or CRLF",
            ),
            ("http" | "rest", _) => Ok(Self::HttpFile),
            _ if has_log_line() => Ok(Self::Log),
            (_, Some("log")) => Ok(Self::Har),
            (_, Some("item" | "_postman_id")) => Ok(Self::Postman),
            (_, Some("values")) => refuse(
                "is a Postman environment",
                "import the collection, and name this file with --env",
            ),
            (_, Some(_)) => refuse(
                "is a Postman collection of version 1",
                "export it again, as version 2.1",
            ),
            _ if is_curl => Ok(Self::Curl),
            _ if first_request.is_some() || url.is_match(&start) => Ok(Self::HttpFile),
            _ if other_copy.is_match(&start) => refuse(
                "has requests in PowerShell or JavaScript",
                "copy them as cURL, or save them as a HAR file",
            ),
            _ => refuse(
                "is not a HAR file, a Postman collection, a .http file, curl commands or an access log",
                "export it again; a log must be in the common, combined or JSON form",
            ),
        }
    }
}
