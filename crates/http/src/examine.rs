//! Decides on the last response of a step: its `until`, its checks, and whether it only looks like success.

use crate::Outcome;
use testrig_plan::{Comparison, Expect, Fault, Step, Subject, Test};

use crate::checks::Answer;
use crate::login::{self, LoginState};
use crate::message::{Request, is_redirect};
use crate::{Action, Scope, Web, html, text};

/// A failed outcome, with details on why.
pub(crate) type Failure = (Outcome, String);

pub(crate) struct ResponseCheck<'a> {
    pub action: &'a Action,
    pub request: &'a Request,
    pub status: u16,
    pub answer: Answer<'a>,
    pub was_redirected: bool,
    /// Each check with whether it held and each value that was taken, if anyone wants to know.
    pub notes: Option<&'a mut Vec<(Option<bool>, String)>>,
}

impl ResponseCheck<'_> {
    fn note(&mut self, held: Option<bool>, words: impl FnOnce() -> String) {
        if let Some(notes) = &mut self.notes {
            notes.push((held, words()));
        }
    }

    fn unmet(&self, fault: Fault, why: String) -> Failure {
        (
            Outcome::Unmet(self.status, self.action.step.number_of(fault)),
            why,
        )
    }

    /// Whether the answer is the one that the step has waited for. That of a step without `until` is.
    pub fn is_awaited(&mut self, scope: &Scope, is_last_try: bool) -> Result<bool, Failure> {
        let (step, status) = (&self.action.step, self.status);
        let rejected = (Outcome::Rejected(status), String::new());
        let Some(Expect {
            status: awaited,
            checks,
        }) = &step.until
        else {
            return step
                .expect
                .status
                .accepts(status)
                .then_some(true)
                .ok_or(rejected);
        };
        // A step that waits for a status takes any other as "not yet".
        let pending = match awaited.listed().is_empty() || awaited.accepts(status) {
            true if !step.expect.status.accepts(status) && !awaited.listed().contains(&status) => {
                return Err(rejected);
            }
            true => checks
                .iter()
                .find_map(|check| self.answer.check(check, scope).err()),
            false => Some(format!("the status was {status}")),
        };
        match &pending {
            Some(why) if is_last_try => {
                return Err(self
                    .disguised_failure(scope)
                    .unwrap_or_else(|| self.unmet(Fault::Until, why.clone())));
            }
            Some(why) => self.note(None, || format!("`until` does not hold yet: {why}")),
            None => self.note(Some(true), || "until".to_owned()),
        }
        Ok(pending.is_none())
    }

    /// Runs the checks, and gives the user the values that are extracted.
    pub fn conclude(&mut self, web: &Web, scope: &mut Scope) -> Result<(), Failure> {
        let (step, status) = (&self.action.step, self.status);
        self.note(Some(true), || format!("status {status}"));
        self.disguised_failure(scope).map_or(Ok(()), Err)?;
        let may_be_none = step.stream.as_ref().is_some_and(|own| own.least == Some(0));
        if !may_be_none && (step.stream.is_some() || status == 200 && self.action.needs_a_stream())
        {
            let kind = format!("its Content-Type is {:?}", self.answer.reply.content_type());
            return Err(self.unmet(Fault::NoStream, kind));
        }
        for (index, check) in step.expect.checks.iter().enumerate() {
            self.answer
                .check(check, scope)
                .map_err(|why| self.unmet(Fault::Check(index), why))?;
            self.note(Some(true), || check.to_string());
        }
        for (index, (name, how)) in step.extract.iter().enumerate() {
            let value = self
                .answer
                .extract(how, scope)
                .map_err(|why| self.unmet(Fault::Extract(index), why))?;
            self.note(None, || format!("{name} = {}", value.to_json()));
            scope.set(name, Some(value));
            if self.action.finds_links {
                let page = web.url(self.request.server, &self.request.path);
                let base = (how.subject == Subject::Body)
                    .then(|| html::base(&self.answer.body))
                    .flatten();
                scope.set_page(
                    name,
                    base.and_then(|base| page.join(&base).ok()).or(Some(page)),
                );
            }
        }
        Ok(())
    }

    fn disguised_failure(&self, scope: &Scope) -> Option<Failure> {
        let in_graphql = || {
            let errors = self
                .action
                .graphql
                .filter(|_| self.status < 300)?
                .errors(&self.answer.body)?;
            let written = format!("\"errors\":{errors}");
            let first = errors[0]["message"]
                .as_str()
                .map_or_else(|| errors[0].to_string(), str::to_owned);
            let is_asked_for = self.looks_for(scope, &written, |text| text.contains("error"));
            (!is_asked_for).then(|| self.unmet(Fault::GraphQlErrors, first))
        };
        self.action
            .login
            .and_then(|login_state| self.login_page(login_state, scope))
            .or_else(in_graphql)
    }

    fn login_page(&self, login_state: LoginState, scope: &Scope) -> Option<Failure> {
        let (step, here) = (&self.action.step, &self.request.path);
        if is_redirect(self.status) {
            let link = text::of_header(self.answer.reply.headers("location").next()?);
            let is_asked_for = expectations(step).any(|expect| {
                expect.status.listed().contains(&self.status)
                    || expect.tests().any(|(subject, _)| matches!(subject, Subject::Header(name) if name.eq_ignore_ascii_case("location")))
            });
            // A login may have several pages, or add a slash to its path.
            let is_on_its_way = login_state == LoginState::SigningIn && self.status >= 307;
            return (!is_asked_for && !is_on_its_way && login::is_login_link(&link))
                .then(|| self.unmet(Fault::LoginRedirect, format!("it leads to {link}")));
        }
        let page = &self.answer.body;
        if self.status >= 300 || !self.was_redirected && login_state == LoginState::Unknown {
            return None;
        }
        // Only a page with tags can ask a user to sign in.
        memchr::memchr(b'<', page.as_bytes())?;
        if let Some(link) = login::refresh(page).filter(|_| self.answer.is_markup()) {
            let is_asked_for = self.looks_for(scope, link, login::is_refusal);
            return (!is_asked_for)
                .then(|| self.unmet(Fault::LoginForm, format!("its page leads on to {link}")));
        }
        // A page that was asked for, and may come from a cache, can have a login form at its side for anyone.
        let is_in_place = !self.was_redirected && login_state == LoginState::SignedIn;
        if is_in_place {
            let form =
                login::form(page, "", LoginState::Unknown).filter(|_| self.answer.is_markup())?;
            let is_asked_for = self.looks_for(scope, &form.content, login::is_refusal);
            return (!is_asked_for)
                .then(|| self.unmet(Fault::LoginForm, format!("it is shown in place of {here}")));
        }
        let (fault, form) = match login::form(page, here, login_state)
            .filter(|_| page.trim_start().starts_with('<') || self.answer.is_markup())
        {
            Some(form) if login_state == LoginState::SigningIn => {
                (Fault::SignInRefused, form.content)
            }
            Some(form) => (Fault::LoginForm, form.content),
            None if login_state != LoginState::SigningIn
                && login::is_login_link(here)
                && login::is_interactive(page) =>
            {
                (Fault::LoginForm, page.to_string())
            }
            None => return None,
        };
        (!self.looks_for(scope, &form, login::is_refusal))
            .then(|| self.unmet(fault, format!("it ended at {here}")))
    }

    /// Whether a check wants the body to have something that is in `part` of it, or that `is_telling`.
    fn looks_for(&self, scope: &Scope, part: &str, is_telling: fn(&str) -> bool) -> bool {
        let mut tests = expectations(&self.action.step).flat_map(Expect::tests);
        tests.any(|test| match test {
            (Subject::Body, Test::Compare(Comparison::Contains | Comparison::Equal, wanted)) => {
                scope.scalar(wanted).is_ok_and(|wanted| {
                    self.answer.body_has(&wanted.text)
                        && (part.contains(&*wanted.text) || is_telling(&wanted.text))
                })
            }
            (Subject::Body, Test::Matches(pattern)) => {
                let found = pattern
                    .0
                    .find(self.answer.body.as_bytes())
                    .map(|found| String::from_utf8_lossy(found.as_bytes()));
                found
                    .is_some_and(|found| part.contains(&*found) || is_telling(&pattern.to_string()))
            }
            _ => false,
        })
    }
}

fn expectations(step: &Step) -> impl Iterator<Item = &Expect> {
    step.until.iter().chain([&step.expect])
}
