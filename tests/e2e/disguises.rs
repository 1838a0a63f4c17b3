//! Answers that only look like success: login pages and GraphQL errors.

use crate::harness::{Lab, Reply, Site};

const FORM: &str = r#"<h1>Welcome</h1><form action="/login"><input name="csrf" value="c1"><input name="user"><input type="password"></form>"#;
const SHOP: &str = r#"<h1>Tea and jam</h1><p>We have sold the finest tea and jam from all over the world for a hundred years.</p>
    <form action="/login"><input name="user"><input type="password"></form>"#;
const SETTINGS: &str = r#"<a href="/logout">Leave</a><form action="/delete"><input name="name"><input type="password"></form>"#;
const SIGN_IN: &str = "{ request = 'POST /login', form = { password = 'right' } }";

#[track_caller]
fn assert_each(site: &Site, cases: &[(&str, Option<&str>)]) {
    let lab = Lab::without_hub();
    for (steps, failure) in cases {
        lab.steps(&site.url, "", &steps.replace("SIGN_IN", SIGN_IN));
        let output = lab.run("run plan.toml --once");
        assert_eq!(
            output.code,
            Some(failure.is_some().into()),
            "{steps}: {output:?}"
        );
        output.says(failure.unwrap_or("passed"));
    }
}

fn shop() -> Site {
    Site::start(|visit| match (&*visit.line, &*visit.body) {
        ("POST /login", b"password=right") => Reply::redirect(302, "/home"),
        ("GET /account" | "POST /logout" | "GET /login-history" | "GET /blog/logout-tips", _) => {
            Reply::redirect(302, "/login?next=/account")
        }
        ("GET /orders", _) => Reply::redirect(302, "/gate"),
        ("GET /app", _) => Reply::redirect(302, "/app/sign-in"),
        ("GET /old", _) => Reply::redirect(301, "/shop"),
        ("POST /save", _) => Reply::redirect(303, "/settings"),
        ("GET /app/sign-in", _) => Reply::page("<script src=a.js></script>"),
        ("GET /onward", _) => Reply::page("<meta http-equiv=refresh content='0; URL=/login'>"),
        ("GET /idle", _) => Reply::page("<meta http-equiv=refresh content='900; URL=/login'>"),
        ("GET /shop", _) => Reply::page(SHOP),
        ("GET /settings", _) => Reply::page(SETTINGS),
        ("GET /home", _) => Reply::page("hello"),
        _ => Reply::page(FORM),
    })
}

#[test]
fn a_login_in_place_of_a_page_or_after_it_fails() {
    assert_each(
        &shop(),
        &[
            (
                "SIGN_IN, { request = 'GET /cart' }",
                Some("shown in place of /cart"),
            ),
            (
                "SIGN_IN, { request = 'GET /onward' }",
                Some("leads on to /login"),
            ),
            (
                "SIGN_IN, { request = 'GET /cart', expect.body = 'password' }",
                None,
            ),
            (
                "SIGN_IN, { request = 'GET /shop' }, { request = 'GET /settings' }, { request = 'GET /idle' }",
                None,
            ),
        ],
    );
}

#[test]
fn a_user_who_is_sent_back_to_the_login_fails() {
    let form = Some("redirected to a login form; it ended at");
    assert_each(
        &shop(),
        &[
            ("SIGN_IN, { request = 'GET /account' }", form),
            (
                "{ request = 'GET /account', expect = { status = 200, body = 'Welcome' } }",
                form,
            ),
            ("{ request = 'GET /orders' }", form),
            (
                "SIGN_IN, { request = 'GET /account', extract.csrf.regex = 'value=\"(.*?)\"' }",
                form,
            ),
            ("SIGN_IN, { request = 'GET /login-history' }", form),
            ("SIGN_IN, { request = 'GET /blog/logout-tips' }", form),
            (
                "{ request = 'GET /account', auth.bearer = 'abc' }, { request = 'POST /home', json.password = 'x' }",
                form,
            ),
            (
                "{ request = 'POST /login', form = { password = 'wrong' }, extract.csrf.regex = 'value=\"(.*?)\"' }",
                Some("answered with the login form again"),
            ),
            ("{ request = 'GET /app' }", form),
            ("SIGN_IN, { request = 'GET /old' }", form),
            (
                "SIGN_IN, { request = 'GET /account' }, { request = 'POST /logout' }, SIGN_IN",
                form,
            ),
            (
                "{ request = 'GET /account', extract.x = { regex = 'none', default = 1 } }",
                form,
            ),
            (
                "{ request = 'GET /account', redirects = 0 }",
                Some("redirected to a login page"),
            ),
            (
                "{ request = 'POST /login', form = { password = 'wrong' } }",
                Some("answered with the login form again"),
            ),
        ],
    );
}

#[test]
fn a_login_form_that_is_meant_passes() {
    assert_each(
        &shop(),
        &[
            ("{ request = 'GET /account' }, SIGN_IN", None),
            (
                "SIGN_IN, { request = 'POST /logout' }, { request = 'GET /account' }",
                None,
            ),
            (
                "{ request = 'GET /account', extract.csrf.regex = 'value=\"(.*?)\"' }",
                None,
            ),
            (
                "{ request = 'GET /account', expect.body = 'password' }",
                None,
            ),
            ("{ request = 'GET /account', expect.status = 302 }", None),
            ("{ request = 'GET /login' }, { request = 'GET /old' }", None),
            (
                "{ request = 'POST /login', form = { user = 'ann' } }, SIGN_IN",
                None,
            ),
            ("SIGN_IN, { request = 'POST /save' }", None),
        ],
    );
}

#[test]
fn one_url_that_redirects_to_a_login_fails_unless_that_is_expected() {
    let (lab, site) = (Lab::without_hub(), shop());
    lab.run(&format!("load {}/account -n 2", site.url))
        .exits(1)
        .says("--status 302");
    lab.run(&format!("load {}/account -n 2 --status 302", site.url))
        .exits(0);
    lab.run(&format!("load {}/old -n 2", site.url)).exits(0);
}

#[test]
fn graphql_errors_fail_a_step_that_does_not_ask_for_them() {
    let site = Site::start(|visit| {
        Reply::ok(match &*visit.line {
            "POST /fine" => {
                r#"{"data": {"order": {"errors": [{"message": "sold out"}]}}, "errors": []}"#
            }
            "POST /batch" => r#"[{"data": {}}, {"errors": [{"message": "it is down"}]}]"#,
            _ => r#"{"data": {"cart": null}, "errors": [{"message": "it is down"}]}"#,
        })
    });
    let failure = Some("GraphQL errors; it is down; if they are meant");
    assert_each(
        &site,
        &[
            (
                "{ request = 'POST /api', json.query = '{ cart }' }",
                failure,
            ),
            (
                "{ request = 'POST /api', json.query = 'query Q { cart }', expect.json = { '$.data' = { exists = true } } }",
                failure,
            ),
            (
                "{ request = 'POST /api', set.q = '{ cart }', json.query = '{{ q }}' }",
                failure,
            ),
            (
                "{ request = 'POST /batch', body = '[{\"query\": \"mutation { pay }\"}]' }",
                failure,
            ),
            (
                "{ request = 'GET /api', query.query = '{ cart }' }",
                failure,
            ),
            (
                "{ request = 'POST /api', json.query = '{ cart }', expect.json = { '$.errors[*].message' = { lacks = 'slow' } } }",
                failure,
            ),
            ("{ request = 'POST /v1/graphql', json.id = 7 }", failure),
            (
                "{ request = 'POST /api', json.query = '{ cart }', expect.json = { '$.errors[0].message' = 'it is down' } }",
                None,
            ),
            (
                "{ request = 'POST /api', json.query = '{ cart }', expect.body = 'is down' }",
                None,
            ),
            ("{ request = 'POST /fine', json.query = '{ order }' }", None),
            ("{ request = 'POST /search', json.query = 'shoes' }", None),
        ],
    );
}
