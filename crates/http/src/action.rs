//! A step, made ready to be sent again and again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use testrig_plan::{
    Auth, Check, Credentials, Header, Part, Payload, Protocol, Step, Subject, Template,
};
use testrig_protobuf::Schema;
use testrig_protocol::Cause;

use crate::Web;
use crate::byte_template::ByteTemplate;
use crate::escape::Escape;
use crate::graphql::GraphQl;
use crate::login::{self, LoginState};
use crate::message::{Message, Request, RequestError, host_among};
use crate::reply::Keep;
use crate::streams::{Greeting, Rpc, awaits_a_message, reads_events};
use crate::values::{Scope, starts_with_variable};

#[derive(Debug)]
pub struct Action {
    pub step: Step,
    /// The step's number among all steps of the run.
    pub number: usize,
    path: ByteTemplate,
    is_link: bool,
    headers: ByteTemplate,
    /// A name and a password.
    basic: Option<ByteTemplate>,
    body: ByteTemplate,
    /// The finished request, if the step has nothing to fill in. The message is for a user with no cookies.
    pub(crate) ready: Option<(Request, Message)>,
    pub(crate) keep: Keep,
    /// A step that expects a redirect gets to see it.
    pub(crate) follows: bool,
    /// `None` if a login page is no failure of it.
    pub(crate) login: Option<LoginState>,
    /// `None` if the step's answer is not searched for GraphQL errors.
    pub(crate) graphql: Option<GraphQl>,
    /// The step extracts what may be a link, so the URL of its page is kept.
    pub(crate) finds_links: bool,
    pub(crate) protocol: Protocol,
    /// The step looks into the events of a stream.
    pub(crate) reads_events: bool,
    /// One of its answers was a stream of events. A success that is none then hides an error.
    pub(crate) has_streamed: AtomicBool,
    pub(crate) greeting: Greeting,
    /// A step of the same journey waits for a certain message, so sockets keep those that come between steps.
    pub(crate) keeps_messages: bool,
    pub(crate) rpc: Box<Rpc>,
}

impl Action {
    /// Whether a success that is no stream fails the step.
    #[inline]
    pub(crate) fn needs_a_stream(&self) -> bool {
        self.has_streamed.load(Relaxed)
    }

    /// The actions of steps that a user takes in their order, and that are numbered from `first`.
    pub fn in_order(steps: &[Step], first: usize, web: &Web, attachments: &[Bytes]) -> Vec<Self> {
        let mut actions = Self::in_any_order(steps, web, attachments);
        let requests = Vec::from_iter(
            actions
                .iter()
                .map(|one| login::Purpose::of(&one.step, &one.body.outline())),
        );
        for (action, login_state) in actions
            .iter_mut()
            .zip(login::login_states(steps, &requests))
        {
            action.number += first;
            action.login = login_state;
            action.keep = action.keep.max(match login_state {
                Some(LoginState::SigningIn) => Keep::Document,
                Some(LoginState::SignedIn) => Keep::Page,
                _ => Keep::Nothing,
            });
        }
        actions
    }

    /// The actions of steps that may come in any order, so that it is not known where a user is signed in.
    pub fn in_any_order(steps: &[Step], web: &Web, attachments: &[Bytes]) -> Vec<Self> {
        let texts = steps.iter().flat_map(|step| {
            step.set
                .iter()
                .map(|(_, value)| &value.template)
                .chain([&step.path])
        });
        let has_links = steps
            .iter()
            .any(|step| matches!(step.path.parts(), [Part::Placeholder(..), ..]));
        let is_link = |name: &str| {
            has_links
                && texts
                    .clone()
                    .any(|text| starts_with_variable(text.parts(), name))
        };
        let schema = web
            .schema
            .and_then(|number| Schema::decode(attachments.get(number)?).ok());
        let keeps_messages = steps.iter().any(awaits_a_message);
        let action = |(number, step): (usize, &Step)| Self {
            keeps_messages,
            finds_links: step.extract.iter().any(|(name, _)| is_link(name)),
            ..Self::new(step, number, web, (attachments, schema.as_ref()))
        };
        steps.iter().enumerate().map(action).collect()
    }

    fn new(
        step: &Step,
        number: usize,
        web: &Web,
        (attachments, schema): (&[Bytes], Option<&Schema>),
    ) -> Self {
        let (mut headers, mut basic) = (ByteTemplate::default(), None);
        let boundary = format!("testrig-{:032x}", rand::random::<u128>());
        let is_multipart = matches!(step.payload, Payload::Multipart(..));
        if !step.headers.iter().any(|header| header.is("User-Agent")) {
            headers.text(concat!(
                "User-Agent: testrig/",
                env!("CARGO_PKG_VERSION"),
                "\r\n"
            ));
        }
        let mut line = |start: &str, value: &Template| {
            headers.text(start);
            headers.template(value.parts(), Escape::None, Escape::Header);
            headers.text("\r\n");
        };
        for header in step
            .headers
            .iter()
            .filter(|header| !(is_multipart && header.is("Content-Type")))
        {
            line(&format!("{}: ", header.name()), header.value());
        }
        match &step.auth {
            Some(Auth::Bearer(token)) => {
                headers.text("Authorization: Bearer ");
                headers.template(token.parts(), Escape::Header, Escape::Header);
                headers.text("\r\n");
            }
            Some(Auth::Basic(Credentials { user, password })) => {
                let pair: &mut ByteTemplate = basic.insert(ByteTemplate::default());
                pair.template(user.parts(), Escape::None, Escape::None);
                pair.text(":");
                pair.template(password.parts(), Escape::None, Escape::None);
            }
            None => {}
        }
        if is_multipart {
            headers.text(&format!(
                "Content-Type: multipart/form-data; boundary={boundary}\r\n"
            ));
        }
        let is_link = matches!(step.path.parts(), [Part::Placeholder(..), ..]);
        let (mut path, (link, rest)) = (
            ByteTemplate::default(),
            step.path.parts().split_at(is_link.into()),
        );
        path.template(link, Escape::Url, Escape::Url);
        path.template(rest, Escape::Url, Escape::Component);
        let expects = || step.until.iter().chain([&step.expect]);
        let mut statuses = expects().flat_map(|expect| expect.status.listed());
        let body = body(step, &boundary, attachments);
        let graphql = GraphQl::of(step, &body.outline());
        let mut action = Self {
            step: step.clone(),
            number,
            path,
            is_link,
            headers,
            basic,
            body,
            ready: None,
            keep: keep(step).max(graphql.map_or(Keep::Nothing, |_| Keep::Document)),
            login: None,
            graphql,
            finds_links: false,
            protocol: step.protocol(),
            reads_events: reads_events(step),
            has_streamed: false.into(),
            greeting: Greeting::default(),
            keeps_messages: false,
            rpc: Rpc::new(schema, step.path.as_str()).into(),
            follows: step.redirects > 0
                && !statuses.any(|&status| crate::message::is_redirect(status)),
        };
        let parts = [&action.path, &action.headers, &action.body]
            .into_iter()
            .chain(&action.basic);
        if { parts }.all(ByteTemplate::is_constant)
            && let Ok(request) =
                action.render(web, &Scope::new(Default::default(), 0), Request::default())
        {
            let message = request.to_message(web, &[], Vec::new());
            action.ready = Some((request, message));
        }
        action
    }

    /// The buffers of the `spare` request are used again.
    pub(crate) fn render(
        &self,
        web: &Web,
        scope: &Scope,
        spare: Request,
    ) -> Result<Request, RequestError> {
        let unfilled = |why| (Cause::Unfilled, why);
        let path = self.path.fill(scope, spare.path.into()).map_err(unfilled)?;
        let mut path = String::from_utf8(path).expect("an escaped path is ASCII");
        path.truncate((path.bytes().position(|byte| byte == b'#')).unwrap_or(path.len()));
        let mut headers = self.headers.fill(scope, spare.headers).map_err(unfilled)?;
        if let Some(pair) = &self.basic {
            let encoded = BASE64_STANDARD.encode(pair.fill(scope, Vec::new()).map_err(unfilled)?);
            headers.extend(format!("Authorization: Basic {encoded}\r\n").as_bytes());
        }
        let (server, path) = match self.is_link {
            true => {
                let page = scope
                    .page_of(self.step.path.parts())
                    .unwrap_or(&web.endpoints[self.step.server].url);
                web.resolve(page, &path, (self.step.server, host_among(&headers)))?
            }
            false => (self.step.server, path),
        };
        Ok(Request {
            server,
            method: self.step.method.clone(),
            path,
            headers,
            body: self
                .body
                .fill_body(scope, spare.body.small)
                .map_err(unfilled)?,
            has_own_cookies: self.step.has_own_cookies,
        })
    }
}

fn keep(step: &Step) -> Keep {
    let checks = step
        .until
        .iter()
        .chain([&step.expect])
        .flat_map(|expect| &expect.checks);
    let checked = checks.map(|check| match check {
        Check::Of(subject, _) => Some(subject),
        Check::Time(_) => None,
    });
    let subjects = checked.chain(step.extract.iter().map(|(_, how)| Some(&how.subject)));
    let needs = subjects.map(|subject| match subject {
        Some(Subject::Body | Subject::Json(_)) => Keep::All,
        _ => Keep::Start,
    });
    let polls = (step.until.is_some() || step.stream.is_some()).then_some(Keep::Start);
    needs.chain(polls).max().unwrap_or(Keep::Nothing)
}

fn body(step: &Step, boundary: &str, attachments: &[Bytes]) -> ByteTemplate {
    let mut body = ByteTemplate::default();
    match &step.payload {
        Payload::None => {}
        Payload::Text(text) => {
            body.template(text.parts(), Escape::None, escape_of(text, &step.headers))
        }
        Payload::Json(json) => body.json(json),
        Payload::File(attachment) => body.file(attachments[*attachment].clone()),
        Payload::Form(fields) => {
            for (index, (name, value)) in fields.iter().enumerate() {
                body.text(if index > 0 { "&" } else { "" });
                body.escaped(name, Escape::Component);
                body.text("=");
                body.template(value.parts(), Escape::Component, Escape::Component);
            }
        }
        Payload::Multipart(fields, uploads) => {
            let open = |body: &mut ByteTemplate, name| {
                body.text(&format!(
                    "--{boundary}\r\nContent-Disposition: form-data; name=\""
                ));
                body.escaped(name, Escape::Disposition);
            };
            for number in 0..=fields.len() {
                for upload in uploads
                    .iter()
                    .filter(|upload| upload.before.unwrap_or(fields.len()) == number)
                {
                    open(&mut body, &upload.field);
                    body.text("\"; filename=\"");
                    body.template(
                        upload.filename.parts(),
                        Escape::Disposition,
                        Escape::Disposition,
                    );
                    body.text(&format!(
                        "\"\r\nContent-Type: {}\r\n\r\n",
                        upload.content_type
                    ));
                    body.file(attachments[upload.attachment].clone());
                    body.text("\r\n");
                }
                if let Some((name, value)) = fields.get(number) {
                    open(&mut body, name);
                    body.text("\"\r\n\r\n");
                    body.template(value.parts(), Escape::None, Escape::None);
                    body.text("\r\n");
                }
            }
            body.text(&format!("--{boundary}--\r\n"));
        }
    }
    body
}

/// Chooses the escaping by the Content-Type or, with none, by how the text starts.
fn escape_of(text: &Template, headers: &[Header]) -> Escape {
    let declared = headers.iter().find(|header| header.is("Content-Type"));
    let declared = declared.map(|header| header.value().as_str().to_lowercase());
    let start = match text.parts() {
        [Part::Text(start), ..] => start.trim_start().chars().next(),
        _ => None,
    };
    match (declared.as_deref(), start) {
        // The placeholder is the whole document then.
        _ if text.parts().len() == 1 => Escape::None,
        (Some(kind), _) if kind.contains("json") => Escape::Json,
        (Some(kind), _) if kind.contains("urlencoded") => Escape::Component,
        (Some(kind), _) if kind.contains("xml") || kind.contains("html") => Escape::Xml,
        (None, Some('{' | '[')) => Escape::Json,
        (None, Some('<')) => Escape::Xml,
        _ => Escape::None,
    }
}
