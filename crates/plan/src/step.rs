//! A step between its keys and the checked plan.

use toml::Spanned;

use crate::error::Place;
use crate::layer::StepKeys;
use crate::source::Source;
use crate::{Body, Header, Invalid, Method, PlanError, StatusCheck, Step, Target};

/// A step whose URL is not known until every layer has had its say on the target.
#[derive(Debug)]
pub(crate) struct OpenStep {
    method: Method,
    destination: Destination,
    headers: Vec<Header>,
    body: Body,
    status: StatusCheck,
    /// What to point at if no target is named.
    pub place: Option<Place>,
}

#[derive(Debug)]
enum Destination {
    Target,
    Path(String),
    Url(Target),
}

impl Default for OpenStep {
    fn default() -> Self {
        Self {
            method: Method::GET,
            destination: Destination::Target,
            headers: Vec::new(),
            body: Body::default(),
            status: StatusCheck::default(),
            place: None,
        }
    }
}

impl From<Step> for OpenStep {
    fn from(step: Step) -> Self {
        let path = &step.url.url()[url::Position::BeforePath..];
        Self {
            method: step.method,
            destination: Destination::Path(path.to_owned()),
            headers: step.headers,
            body: step.body,
            status: step.status,
            place: None,
        }
    }
}

impl OpenStep {
    pub fn read(source: &Source, step: StepKeys) -> Result<Self, PlanError> {
        let (method, destination) = parse_at(source, &step.request, request_line)?;
        let header =
            |(name, value): (&String, _)| parse_at(source, value, |text| Header::new(name, text));
        let body = |body| parse_at(source, body, |text| Body::new(text.into()));
        Ok(Self {
            method,
            destination,
            headers: step.headers.iter().map(header).collect::<Result<_, _>>()?,
            body: step
                .body
                .as_ref()
                .map(body)
                .transpose()?
                .unwrap_or_default(),
            status: step.expect.status,
            place: Some(source.place(step.request.span())),
        })
    }

    pub fn close(self, target: Option<Target>) -> Result<Step, PlanError> {
        let url = match (self.destination, target) {
            // Load must not go to the very server that a target was given to avoid.
            (Destination::Url(url), Some(target))
                if url.url().origin() != target.url().origin() =>
            {
                Err(Invalid::new(
                    format!(
                        "this request names its own server, so the target {target} would not be used"
                    ),
                    "write only its path, as in \"GET /items\"",
                ))
            }
            (Destination::Url(url), _) | (Destination::Target, Some(url)) => Ok(url),
            (Destination::Path(path), Some(target)) => target.join(&path),
            (_, None) => Err(Invalid::new(
                "no server is named for this load",
                "add target = \"http://HOST:PORT\" at the top of the plan, or pass --target",
            )),
        };
        Ok(Step {
            method: self.method,
            url: url.map_err(|invalid| PlanError::at(self.place, invalid))?,
            headers: self.headers,
            body: self.body,
            status: self.status,
        })
    }
}

fn parse_at<T>(
    source: &Source,
    text: &Spanned<String>,
    parse: impl FnOnce(&str) -> Result<T, Invalid>,
) -> Result<T, PlanError> {
    let parsed = if text.get_ref().contains("{{") {
        let problem = "`{{` is reserved for templates, which this version does not fill in";
        Err(Invalid::new(problem, "write the value itself"))
    } else {
        parse(text.get_ref())
    };
    parsed.map_err(|invalid| source.fault(text.span(), invalid))
}

fn request_line(text: &str) -> Result<(Method, Destination), Invalid> {
    let malformed = || {
        let problem = format!("`{text}` is not a method and a path");
        Invalid::new(problem, "write it like \"GET /items\"")
    };
    let parts = text.trim().split_once(char::is_whitespace);
    let (method, rest) = parts.ok_or_else(malformed)?;
    let destination = match rest.trim_start() {
        path if path.starts_with('/') => Destination::Path(path.to_owned()),
        url if url.contains("://") => Destination::Url(url.parse()?),
        _ => return Err(malformed()),
    };
    Ok((method.parse()?, destination))
}
