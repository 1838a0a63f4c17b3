//! One request of a `.http` file.

use regex::regex;

use super::{comment, definition};
use crate::import::entry::NOT_HTTP;
use crate::import::files::Folder;
use crate::import::template::{Payload, Piece, Template, usual_headers};
use crate::script::{content_type, header, remove_header};

/// `lines` start with the request line. Returns why it is dropped, if it cannot be sent.
pub(super) fn read(lines: &[&str], folder: &Folder) -> Result<Template, String> {
    let request_line = regex!(
        r"^(?:([A-Z-]+|(?i:get|head|post|put|patch|delete|options)|\{\{\w*(?i:method|verb)\}\})\s+)?(\S.*?)(?:\s+HTTP/[\d.]+(?: \(Prior Knowledge\))?)?$"
    );
    let start_of_url = regex!(
        r"^(?:\w+://|/(?:[^*]|$)|\{\{.|[\w-]+(?:\.[\w-]+)+(?:[:/?]|$)|[\w-]+(?::[\d{]|/)|localhost|\[)"
    );
    let end = lines.iter().position(|line| line.trim().is_empty());
    let (head, body) = lines.split_at(end.unwrap_or(lines.len()));
    let mut head = head
        .iter()
        .filter(|line| comment(line).is_none())
        .peekable();
    let mut line = head.next().map_or("", |line| line.trim()).to_owned();
    let goes_on = |line: &&&str| {
        line.trim_start().starts_with(['?', '&'])
            || line.starts_with([' ', '\t']) && line.trim_start().starts_with('/')
    };
    while let Some(more) = head.next_if(goes_on) {
        line += more.trim();
    }
    let found = request_line
        .captures(&line)
        .filter(|found| start_of_url.is_match(&found[2]));
    let found = found.ok_or("it does not start with a method and a URL")?;
    let method = found.get(1).map_or("GET", |method| method.as_str());
    let mut template = Template {
        method: method.to_owned(),
        url: found[2].to_owned(),
        defaults: usual_headers(),
        ..Template::default()
    };
    for line in head {
        let (name, value) = line
            .split_once(':')
            .ok_or("one of its headers has no colon, or no empty line is before its body")?;
        let header = (name.trim().to_owned(), value.trim().to_owned());
        template.headers.push(header);
    }
    if let Some(host) = header(&template.headers, "host").filter(|_| template.url.starts_with('/'))
    {
        let is_secure = host.ends_with(":443") || host.ends_with(":8443");
        let scheme = if is_secure { "https://" } else { "" };
        template.url = format!("{scheme}{host}{}", template.url);
    }
    let is_graphql = template.method == "GRAPHQL"
        || header(&template.headers, "x-request-type")
            .is_some_and(|kind| kind.eq_ignore_ascii_case("graphql"));
    let body = trimmed(body);
    template.body = match template.method.as_str() {
        "WEBSOCKET" | "GRPC" => return Err(NOT_HTTP.into()),
        "GET" | "HEAD"
            if !body.is_empty() && header(&template.headers, "content-type").is_none() =>
        {
            return Err("the text below it would be sent as its body; put ### between them".into());
        }
        _ if is_graphql => {
            remove_header(&mut template.headers, "x-request-type");
            template.method = template.method.replace("GRAPHQL", "POST");
            graphql(body)
        }
        _ => payload(body, content_type(&template.headers), folder)?,
    };
    authorize(&mut template)?;
    Ok(template)
}

/// A request's lines without the empty lines, the comments and the definitions around it.
fn trimmed<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    let end = lines.iter().rposition(|line| {
        !line.trim().is_empty() && comment(line).is_none() && definition(line).is_none()
    });
    let lines = &lines[..end.map_or(0, |end| end + 1)];
    let start = lines.iter().position(|line| !line.trim().is_empty());
    &lines[start.unwrap_or(0)..]
}

/// A query's variables are the JSON after an empty line, if there is any.
fn graphql(lines: &[&str]) -> Payload {
    let starts_json = |&at: &usize| {
        let is_after_gap = lines[at - 1].trim().is_empty() && lines[at].starts_with('{');
        is_after_gap
            && lines[at..].iter().take(3).copied().collect::<String>()[1..]
                .trim_start()
                .starts_with(['"', '}'])
    };
    let (query, variables) =
        lines.split_at((1..lines.len()).rfind(starts_json).unwrap_or(lines.len()));
    Payload::GraphQl {
        query: query.join("\n").trim_end().to_owned(),
        variables: variables.join("\n"),
    }
}

fn payload(lines: &[&str], kind: &str, folder: &Folder) -> Result<Payload, String> {
    let file = regex!(r"^<(@\w*)?\s+(\S.*?)\s*$");
    let kind = kind.to_lowercase();
    let (is_form, is_multipart) = (kind.contains("urlencoded"), kind.starts_with("multipart/"));
    let line_end = Piece::Text(if is_multipart { "\r\n" } else { "\n" }.to_owned());
    // JSON and forms have no line that starts as a comment does.
    let may_have_comments = is_form || kind.contains("json");
    let mut pieces = Vec::new();
    let is_sent = |line: &&&str| !may_have_comments || comment(line).is_none();
    for line in lines.iter().filter(is_sent) {
        pieces.extend((!pieces.is_empty() && !is_form).then(|| line_end.clone()));
        pieces.push(match file.captures(line) {
            Some(found) => match (String::from_utf8(folder.body(&found[2])?), found.get(1)) {
                (Ok(text), Some(_)) => Piece::Text(text),
                (Ok(text), None) => Piece::Bytes(text.into()),
                (Err(error), _) => Piece::Bytes(error.into_bytes()),
            },
            // JetBrains lets a form be laid out as `name = value &`.
            None if is_form => {
                let line = line.trim().replace(" = ", "=");
                Piece::Url(line.replace(" &", "&").replace("& ", "&"))
            }
            None => Piece::Text((*line).to_owned()),
        });
    }
    pieces.extend(
        (!pieces.is_empty() && (is_multipart || kind.contains("ndjson"))).then_some(line_end),
    );
    Ok(Payload::Pieces(pieces))
}

/// Both clients encode `Basic user password` themselves.
fn authorize(template: &mut Template) -> Result<(), String> {
    let word_pattern = regex!(r"(?:\{\{.*?\}\}|\S)+");
    let written = header(&template.headers, "authorization").unwrap_or_default();
    let words = Vec::from_iter(word_pattern.find_iter(written).map(|word| word.as_str()));
    let Some((scheme, rest)) = words.split_first() else {
        return Ok(());
    };
    template.basic_auth = match (scheme.to_lowercase().as_str(), rest) {
        ("basic", [user, password @ ..]) if !password.is_empty() => {
            let user = user.trim_end_matches(':');
            Some(format!("{user}:{}", password.join(" ")))
        }
        ("basic", [pair]) if pair.contains(':') => Some((*pair).to_owned()),
        ("digest" | "aws" | "cognito" | "ntlm" | "negotiate", [first, _, ..])
            if !first.contains('=') =>
        {
            return Err(format!(
                "its {scheme} authentication is worked out for each request, which a script cannot do"
            ));
        }
        _ => return Ok(()),
    };
    remove_header(&mut template.headers, "authorization");
    Ok(())
}
