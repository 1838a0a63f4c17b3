//! Postman collections of versions 2.0 and 2.1, with their environments.

mod request;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde_json::Value;
use testrig_plan::Invalid;

use super::captures::{self, Assignments, Capture};
use super::entry::{Cookies, Entry, Written};
use super::files::{Folder, Input};
use super::json::{self, items, text};
use super::variables::Variables;
use super::{Import, Report};
use crate::script::Body;
use crate::{Response, wire};

/// What an item has from the folders around it.
#[derive(Clone, Default)]
struct Inherited<'a> {
    /// The names of the enclosing folders, each with a slash.
    path: String,
    auth: Option<&'a Value>,
    captures: Vec<Capture>,
    constants: Vec<(String, String)>,
    /// What the scripts after each request set.
    constants_after: Vec<(String, String)>,
    ignores_redirects: bool,
    ignores_cookies: bool,
    /// Whether a GET keeps its body. Otherwise it is sent without one.
    keeps_body: bool,
}

struct Reader<'a> {
    folder: &'a Folder,
    variables: &'a mut Variables,
    report: &'a mut Report,
    /// With a target, each request is sent as it is now, and not as its examples had it.
    has_target: bool,
    entries: Vec<Entry>,
    /// What the script after the last request has set.
    constants: Vec<(String, String)>,
}

/// The members of a list that are not switched off.
fn enabled(list: &Value) -> impl Iterator<Item = &Value> {
    (items(list).iter()).filter(|one| one["disabled"] != true && one["enabled"] != false)
}

fn define(list: &Value, variables: &mut Variables) {
    for variable in enabled(list) {
        let name = variable.get("key").unwrap_or(&variable["id"]);
        let is_secret = variable["type"] == "secret" || variable["secret"] == true;
        variables.define(&text(name), &text(&variable["value"]), is_secret);
    }
}

/// Postman's API wraps what its app exports bare.
fn unwrapped<'a>(document: &'a Value, key: &str) -> &'a Value {
    document.get(key).unwrap_or(document)
}

pub(super) fn entries(
    mut input: Input,
    import: &Import,
    variables: &mut Variables,
    report: &mut Report,
) -> Result<Vec<Entry>, Invalid> {
    let document: Value = json::parse(&input.text()?, &input.name, "a Postman collection")?;
    let collection = unwrapped(&document, "collection");
    if !collection["item"].is_array() {
        let name = &input.name;
        let problem = format!("{name} is not a Postman collection: it has no items");
        return Err(Invalid::new(problem, "export it again, as version 2.1"));
    }
    define(&collection["variable"], variables);
    for path in &import.environments {
        let mut input = Input::open(Path::new(path))?;
        let document: Value = json::parse(&input.text()?, path, "a Postman environment")?;
        let values = &unwrapped(&document, "environment")["values"];
        if !values.is_array() {
            let problem = format!("{path} is not a Postman environment: it has no values");
            let advice = "export the environment, or the globals, from Postman";
            return Err(Invalid::new(problem, advice));
        }
        define(values, variables);
    }
    let mut reader = Reader {
        folder: &input.folder,
        variables,
        report,
        has_target: import.target.is_some(),
        entries: Vec::new(),
        constants: Vec::new(),
    };
    reader.item(collection, "the collection", &Inherited::default());
    Ok(reader.entries)
}

/// An `auth` that is left out, or `null`, is inherited.
fn own_auth(holder: &Value) -> Option<&Value> {
    Some(&holder["auth"]).filter(|auth| auth["type"].as_str().is_some_and(|kind| kind != "inherit"))
}

impl Reader<'_> {
    /// What the scripts of an item set before each request, and after it.
    fn scripts(&mut self, item: &Value, name: &str) -> [Assignments; 2] {
        let moments = [
            ("prerequest", "a pre-request script"),
            ("test", "a test script"),
        ];
        moments.map(|(moment, what)| {
            let events = enabled(&item["event"]).filter(|event| event["listen"] == moment);
            let lines = events.flat_map(|event| match &event["script"]["exec"] {
                Value::Array(lines) => lines.iter().map(text).collect(),
                other => vec![text(other)],
            });
            let script = Vec::from_iter(lines).join("\n");
            let found = captures::assignments(&script, moment == "test");
            if !found.captures.is_empty() || !found.constants.is_empty() {
                let what = format!("{what}, but for the variables that it plainly sets");
                self.report.leave_behind(name, &what);
            } else if !json::without_comments(&script).trim().is_empty() {
                self.report.leave_behind(name, what);
            }
            found
        })
    }

    fn item<'v>(&mut self, item: &'v Value, name: &str, outer: &Inherited<'v>) {
        let is_folder = item["item"].is_array();
        if item["disabled"] == true {
            return self.drop_all(item, name);
        }
        let (mut own, [before, after]) = (outer.clone(), self.scripts(item, name));
        own.auth = own_auth(&item["request"]).or(own_auth(item)).or(outer.auth);
        own.constants.extend(before.sets());
        own.constants_after.extend(after.sets());
        own.captures
            .extend(after.captures.into_iter().map(|capture| Capture {
                is_shared: is_folder,
                ..capture
            }));
        let setting = |key: &str| item["protocolProfileBehavior"][key].as_bool();
        own.ignores_redirects =
            setting("followRedirects").map_or(own.ignores_redirects, |follows| !follows);
        own.ignores_cookies = setting("disableCookies").unwrap_or(own.ignores_cookies);
        own.keeps_body = setting("disableBodyPruning").unwrap_or(own.keeps_body);
        for variable in enabled(&item["variable"]) {
            if !self.variables.is_defined(&text(&variable["key"])) {
                define(&Value::from(vec![variable.clone()]), self.variables);
            }
        }
        if !is_folder {
            self.request(item, name, &own);
            let captures = || own.captures.iter().filter(|one| !one.is_shared);
            let mut after = own.constants_after.clone();
            after.retain(|(name, _)| captures().all(|one| one.name != *name));
            return self.constants.extend(after);
        }
        for inner in items(&item["item"]) {
            let name = format!("{}{:.60}", own.path, text(&inner["name"]));
            let within = Inherited {
                path: format!("{name}/"),
                ..own.clone()
            };
            self.item(inner, &name, &within);
        }
    }

    fn drop_all(&mut self, item: &Value, name: &str) {
        match item["item"].as_array() {
            Some(all) => (all.iter()).for_each(|inner| {
                self.drop_all(inner, &format!("{name}/{:.60}", text(&inner["name"])))
            }),
            None => self.report.drop(name, "it is disabled"),
        }
    }

    /// An entry for the request, with its first example of success, and one for each example of another request.
    fn request(&mut self, item: &Value, name: &str, own: &Inherited<'_>) {
        let examples = items(&item["response"]).iter();
        let mut examples =
            Vec::from_iter(examples.filter_map(|example| Some((example, answer(example)?))));
        examples.sort_by_key(|(_, response)| response.status >= 400);
        let mut sent = Vec::new();
        if self.has_target || examples.is_empty() {
            let answer = examples.into_iter().next().map(|(_, response)| response);
            return self.add(&item["request"], name, own, answer, false);
        }
        for (example, response) in examples {
            let original = example
                .get("originalRequest")
                .filter(|one| !one["url"].is_null());
            let request = original.unwrap_or(&item["request"]);
            let key = ["method", "url", "header", "body"].map(|key| &request[key]);
            // An example does not say which credentials it had, or what was wrong with the server.
            let is_repeatable =
                !sent.contains(&key) && !matches!(response.status, 401 | 403 | 429 | 500..);
            if sent.is_empty() {
                self.add(request, name, own, Some(response), false);
            } else if is_repeatable {
                let name = format!("{name}/{:.60}", text(&example["name"]));
                self.add(request, &name, own, Some(response), true);
            } else {
                let what = "a further example, which the same request cannot be expected to give";
                self.report.leave_behind(name, what);
                continue;
            }
            sent.push(key);
        }
    }

    fn add(
        &mut self,
        request: &Value,
        name: &str,
        own: &Inherited<'_>,
        answer: Option<Response>,
        is_further: bool,
    ) {
        let auth = own_auth(request).or(own.auth);
        let template =
            match request::read(request, auth, own.keeps_body, self.folder, self.variables) {
                Ok(template) => template,
                Err(why) => {
                    self.constants
                        .extend(captures::unset(&own.captures).filter(|_| !is_further));
                    return self.report.drop(name, &why);
                }
            };
        let cookies = Cookies::all_unless(own.ignores_cookies);
        let has_no_body = answer
            .as_ref()
            .is_some_and(|one| one.body == Body::Unknown && one.status != 204);
        let remark = "whose example has no body, so only the status and headers are compared";
        self.entries.push(Entry {
            answer,
            remarks: Vec::from_iter(has_no_body.then(|| remark.to_owned())),
            sets: [std::mem::take(&mut self.constants), own.constants.clone()].concat(),
            captures: if is_further { &[] } else { &own.captures[..] }.to_vec(),
            follows_redirects: !own.ignores_redirects,
            ..Entry::new(name.to_owned(), Written::Template(template.into()), cookies)
        });
    }
}

fn answer(example: &Value) -> Option<Response> {
    let status =
        json::number(&example["code"]).filter(|status| (200.0..1000.0).contains(status))?;
    let mut headers = request::headers(&example["header"]);
    headers.retain(|(name, value)| wire::check_header(name, value).is_ok());
    let body = text(&example["body"]);
    Some(Response {
        status: status as u16,
        headers,
        body: match body.is_empty() {
            true => Body::Unknown,
            false => Body::Bytes(body.into()),
        },
    })
}
