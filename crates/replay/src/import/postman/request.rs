//! One request of a collection, as Postman would send it.

use serde_json::Value;

use super::enabled;
use crate::import::files::Folder;
use crate::import::json::{items, text, without_comments};
use crate::import::multipart::{self, Part};
use crate::import::template::{FORM, Payload, Piece, Template, usual_headers};
use crate::import::variables::Variables;
use crate::script::{Headers, header, remove_header};

/// Postman sends these methods without their body, unless it is told otherwise.
const WITHOUT_BODY: [&str; 5] = ["GET", "HEAD", "COPY", "PURGE", "UNLOCK"];

/// A list, or in old collections one text with a line for each.
pub(super) fn headers(written: &Value) -> Headers {
    let of_line = |line: &str| {
        let (name, value) = line.split_once(':').filter(|_| !line.starts_with("//"))?;
        Some((name.trim().to_owned(), value.trim().to_owned()))
    };
    let lines = written.as_str().unwrap_or_default().lines();
    let listed = enabled(written).filter_map(|one| match one {
        Value::String(line) => of_line(line),
        _ => Some((text(&one["key"]), text(&one["value"]))),
    });
    let all = lines.filter_map(of_line).chain(listed);
    all.filter(|(name, _)| !name.trim().is_empty()).collect()
}

/// Reads a request, or returns why it is dropped if it cannot be sent.
pub(super) fn read(
    request: &Value,
    auth: Option<&Value>,
    keeps_body: bool,
    folder: &Folder,
    variables: &mut Variables,
) -> Result<Template, String> {
    let written = if request.is_string() {
        request
    } else {
        &request["url"]
    };
    let mut template = Template {
        method: request["method"].as_str().unwrap_or("GET").to_uppercase(),
        url: url(written),
        headers: headers(&request["header"]),
        defaults: usual_headers(),
        ..Template::default()
    };
    if template.url.trim().is_empty() {
        return Err("it has no URL".into());
    }
    let body = &request["body"];
    if body["disabled"] != true && (keeps_body || !WITHOUT_BODY.contains(&&*template.method)) {
        add_body(body, &mut template, folder)?;
    }
    auth.map_or(Ok(()), |auth| authorize(auth, &mut template, variables))?;
    Ok(template)
}

/// A URL's parts count, if it has them. `raw` is only what the editor shows.
fn url(url: &Value) -> String {
    let joined = |parts: &Value, joint| match parts {
        Value::Array(parts) => {
            let part = |part: &Value| text(part.get("value").unwrap_or(part));
            Vec::from_iter(parts.iter().map(part)).join(joint)
        }
        whole => text(whole),
    };
    let mut written = match url {
        Value::Object(_) if url["host"].is_null() && url["path"].is_null() => text(&url["raw"]),
        Value::Object(_) => {
            let around = |before: &str, key: &str, after: &str| match text(&url[key]) {
                part if part.is_empty() => part,
                part => format!("{before}{part}{after}"),
            };
            let user = match text(&url["auth"]["user"]) {
                user if user.is_empty() => user,
                user => format!("{user}:{}@", text(&url["auth"]["password"])),
            };
            let path = match joined(&url["path"], "/") {
                path if path.is_empty() && items(&url["path"]).is_empty() => path,
                path if url["path"].is_string() && path.starts_with('/') => path,
                path => format!("/{path}"),
            };
            let (host, query) = (joined(&url["host"], "."), query(&url["query"]));
            let (scheme, port) = (around("", "protocol", "://"), around(":", "port", ""));
            format!("{scheme}{user}{host}{port}{path}{query}")
        }
        other => text(other),
    };
    let query = written.split_off(written.find('?').unwrap_or(written.len()));
    let segments = written.split('/').map(|segment| {
        let Some(all) = segment.strip_prefix(':') else {
            return segment.to_owned();
        };
        let (name, rest) = all.split_at(all.find('.').unwrap_or(all.len()));
        let is_it = |one: &&Value| one["key"] == name || one["id"] == name;
        let variable = items(&url["variable"]).iter().find(is_it);
        match variable.map(|one| text(&one["value"])) {
            // A collection that was made from a specification has only the type.
            Some(value) if value.is_empty() || value.starts_with('<') && value.ends_with('>') => {
                format!("{{{{{name}}}}}{rest}")
            }
            Some(value) => value + rest,
            None => segment.to_owned(),
        }
    });
    Vec::from_iter(segments).join("/") + &query
}

fn query(parameters: &Value) -> String {
    let escaped = |part: &Value| text(part).replace('&', "%26").replace('#', "%23");
    let pairs = enabled(parameters).map(|one| {
        match (escaped(&one["key"]).replace('=', "%3D"), &one["value"]) {
            (key, Value::Null) => key,
            (key, value) => format!("{key}={}", escaped(value)),
        }
    });
    match Vec::from_iter(pairs).join("&") {
        query if query.is_empty() => query,
        query => format!("?{query}"),
    }
}

fn add_body(body: &Value, template: &mut Template, folder: &Folder) -> Result<(), String> {
    let (payload, kind) = match body["mode"].as_str().unwrap_or_default() {
        "raw" if !text(&body["raw"]).is_empty() => {
            let kind = match text(&body["options"]["raw"]["language"]).as_str() {
                "json" => "application/json",
                "xml" => "application/xml",
                "html" => "text/html",
                "javascript" => "application/javascript",
                _ => "text/plain",
            };
            let mut raw = text(&body["raw"]);
            let named = header(&template.headers, "content-type");
            if named.unwrap_or(kind).contains("json") {
                raw = without_comments(&raw).into_owned();
            }
            (Payload::Pieces(vec![Piece::Text(raw)]), kind.to_owned())
        }
        "urlencoded" if enabled(&body["urlencoded"]).next().is_some() => {
            let pieces = enabled(&body["urlencoded"]).flat_map(|field| {
                let [key, value] = ["key", "value"].map(|part| Piece::Encoded(text(&field[part])));
                [Piece::Text("&".into()), key, Piece::Text("=".into()), value]
            });
            (Payload::Pieces(pieces.skip(1).collect()), FORM.to_owned())
        }
        "formdata" if enabled(&body["formdata"]).next().is_some() => {
            let parts = enabled(&body["formdata"]).map(|field| parts(field, folder));
            let parts = Result::<Vec<_>, _>::from_iter(parts)?.concat();
            (Payload::Multipart(parts), String::new())
        }
        "file" => {
            let (piece, kind) = match ["src", "content"].map(|key| text(&body["file"][key])) {
                [_, content] if !content.is_empty() => {
                    (Piece::Text(content), "text/plain".to_owned())
                }
                [path, _] if path.is_empty() => return Err(NO_FILE.into()),
                [path, _] => (
                    Piece::Bytes(file(&path, folder)?),
                    multipart::type_of(&path),
                ),
            };
            (Payload::Pieces(vec![piece]), kind)
        }
        "graphql" => {
            let [query, variables] = ["query", "variables"].map(|key| text(&body["graphql"][key]));
            (Payload::GraphQl { query, variables }, String::new())
        }
        _ => return Ok(()),
    };
    template.body = payload;
    template.defaults.push(("Content-Type", kind));
    Ok(())
}

const NO_FILE: &str = "it uploads a file, and the collection does not say which";

/// A collection has the path on its author's machine, so a file of that name beside it will do.
fn file(path: &str, folder: &Folder) -> Result<Vec<u8>, String> {
    folder
        .body(path)
        .or_else(|why| folder.read(&multipart::file_name(path)).map_err(|_| why))
}

/// One part for each of a field's files.
fn parts(field: &Value, folder: &Folder) -> Result<Vec<Part<Piece>>, String> {
    let name = text(&field["key"]);
    let content_type = Some(text(&field["contentType"])).filter(|kind| !kind.is_empty());
    if field["type"] != "file" {
        let part = Part::field(&name, &text(&field["value"]));
        return Ok(vec![Part {
            content_type,
            ..part
        }]);
    }
    let paths = field["src"]
        .as_array()
        .map_or(std::slice::from_ref(&field["src"]), Vec::as_slice);
    let paths = Vec::from_iter(paths.iter().map(text).filter(|path| !path.is_empty()));
    if paths.is_empty() {
        return Err(NO_FILE.into());
    }
    let filename = field["fileName"].as_str();
    let part = |path: &String| {
        Ok(Part {
            name: name.clone(),
            filename: Some(filename.map_or_else(|| multipart::file_name(path), str::to_owned)),
            content_type: content_type.clone().or(Some(multipart::type_of(path))),
            content: Piece::Bytes(file(path, folder)?),
        })
    };
    paths.iter().map(part).collect()
}

fn authorize(
    auth: &Value,
    template: &mut Template,
    variables: &mut Variables,
) -> Result<(), String> {
    let kind = text(&auth["type"]);
    // Version 2.1 has a list of keys and values, where 2.0 has an object.
    let setting = |key: &str| match &auth[&kind] {
        Value::Array(all) => Some(text(&all.iter().find(|one| one["key"] == key)?["value"])),
        all => all.get(key).map(text),
    };
    let or_missing = |key: &str, name: &str| {
        setting(key)
            .filter(|value| !value.is_empty())
            .unwrap_or(format!("{{{{{name}}}}}"))
    };
    let (name, value, is_in_query) = match kind.as_str() {
        "noauth" => return Ok(()),
        "basic" => {
            let [user, password] =
                ["username", "password"].map(|key| setting(key).unwrap_or_default());
            remove_header(&mut template.headers, "authorization");
            template.basic_auth = Some(format!("{user}:{password}"));
            return Ok(());
        }
        "bearer" => {
            let token = variables.credential("token", &or_missing("token", "token"));
            ("Authorization".to_owned(), format!("Bearer {token}"), false)
        }
        "apikey" => {
            let key = variables.credential("api_key", &or_missing("value", "api_key"));
            let is_in_query = setting("in").as_deref() == Some("query");
            (setting("key").unwrap_or_default(), key, is_in_query)
        }
        "oauth2" => {
            let token =
                variables.credential("access_token", &or_missing("accessToken", "access_token"));
            let prefix = setting("headerPrefix").unwrap_or("Bearer".to_owned());
            let credentials = format!("{} {token}", prefix.trim());
            match setting("addTokenTo").as_deref() {
                Some("queryParams") => ("access_token".to_owned(), token, true),
                _ => ("Authorization".to_owned(), credentials, false),
            }
        }
        _ => {
            return Err(format!(
                "its {kind:.20} authentication is worked out for each request, which a script cannot do"
            ));
        }
    };
    if is_in_query {
        template.query = vec![
            Piece::Encoded(name),
            Piece::Text("=".into()),
            Piece::Encoded(value),
        ];
    } else if !name.is_empty() {
        remove_header(&mut template.headers, &name);
        template.headers.push((name, value));
    }
    Ok(())
}
