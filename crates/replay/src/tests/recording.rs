//! What a recording links, and what it keeps secret.

use testrig_http::Escape;

use super::*;

#[test]
fn a_secret_is_found_in_a_fragment_a_path_an_element_and_an_undeclared_form() {
    let mut redirect = exchange(
        "GET /a;jsessionid=SECRET01",
        "",
        "",
        r#"{"session":"morning","tokens":["SECRET002"]}"#,
    );
    redirect
        .response
        .headers
        .push(("Location".into(), "/app#access_token=SECRET003".into()));
    let exchanges = vec![
        redirect,
        exchange(
            "POST /b",
            "Content-Type: text/xml",
            "<w:Password Type=\"t\">SECRET4</w:Password>",
            "",
        ),
        exchange(
            "POST /c",
            "",
            "user=a&pwd=SECRET+5",
            "<p>pwd=SECRET+5 is wrong</p>",
        ),
    ];
    let text = record(exchanges, "", "").script.to_string();
    assert!(
        !text.contains("SECRET") && text.contains("morning") && !text.contains("{{ pwd"),
        "{text}"
    );
}

#[test]
fn a_short_id_is_linked_only_where_it_names_the_same_thing() {
    let exchanges = vec![
        exchange(
            "POST /orders",
            "",
            r#"{"item_id":1}"#,
            r#"{"id":1,"item_id":1,"count":1}"#,
        ),
        exchange("GET /items/1?page=1", "", "", r#"{"id":1}"#),
        exchange("GET /orders/1", "", "", r#"{"id":1,"self":"/orders/1"}"#),
    ];
    let cases = record(exchanges, "", "").script.cases;
    let texts = Vec::from_iter(
        cases
            .iter()
            .map(|case| format!("{} {}", case.request.path, case.response.text().unwrap())),
    );
    assert_eq!(
        texts,
        [
            r#"/orders {"id":{{ order_id }},"item_id":1,"count":1}"#,
            r#"/items/1?page=1 {"id":1}"#,
            r#"/orders/{{ order_id }} {"id":{{ order_id }},"self":"/orders/{{ order_id | url }}"}"#,
        ]
    );
}

#[test]
fn no_secret_is_left_in_a_recording() {
    let form =
        "--b\r\nContent-Disposition: form-data; name=\"user[password]\"\r\n\r\nSECRET1\r\n--b--";
    let exchanges = vec![
        exchange(
            "POST /in?api_key=SECRET2",
            "Authorization: Basic SECRET3\nCookie: a=SECRET4; _ga=SECRET5",
            form,
            r#"{"refresh_token":"SECRET6"}"#,
        ),
        exchange(
            "PUT /me",
            "X-Api-Key: SECRET7",
            r#"{"newPassword":"SECRET8\"/"}"#,
            "<p>it is SECRET8&quot;/, write to ann@shop.test</p>",
        ),
    ];
    let recording = record(exchanges, "", "");
    let text = recording.script.to_string();
    assert!(
        !text.contains("SECRET") && text.contains("ann@shop.test"),
        "{text}"
    );
    assert_eq!(
        recording.variables,
        [
            "api_key",
            "user_password",
            "basic_auth",
            "cookie_a",
            "new_password",
            "api_key_2"
        ]
    );
}

/// Makes a body around a password.
type Maker<'a> = &'a dyn Fn(&str) -> String;

const FORM: &str = "Content-Type: application/x-www-form-urlencoded";
const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmF0dXJlU0VDUkVU";

#[test]
fn a_secret_within_a_value_becomes_a_variable_that_is_escaped_for_each_layer() {
    let form = |text: String| {
        url::form_urlencoded::Serializer::new(String::new())
            .append_pair("data", &text)
            .finish()
            .replace('+', "%20")
    };
    let query = |word: &str| {
        json!({"query": format!("mutation{{login(password:{})}}", json!(word))}).to_string()
    };
    let url = |word: &str| {
        format!(
            "postgres://ann:{}@db.test/a",
            Escape::None.spell(word, testrig_plan::Filter::Url(1))
        )
    };
    let ways: [(&str, Maker<'_>); 6] = [
        ("", &query),
        (FORM, &|word| form(query(word))),
        (FORM, &|word| form(json!({"password": word}).to_string())),
        ("", &|word| json!({"url": url(word)}).to_string()),
        (FORM, &|word| form(url(word))),
        ("Content-Type: application/graphql", &|word| {
            format!("mutation{{login(password:{})}}", json!(word))
        }),
    ];
    for (headers, body) in ways {
        let (first, other) = ("pl\"um&SECRET", "a\"b&c/");
        let recording = record(vec![exchange("POST /", headers, &body(first), "")], "", "");
        let request = &recording.script.cases[0].request;
        assert_eq!(
            (&recording.variables[..], &*recording.supplied[0].1),
            (&["password".to_owned()][..], first)
        );
        let place = crate::script::escape_in(&request.headers, &request.body);
        assert_eq!(
            placeholders::string(placeholders::fill(&request.body, place, |_| Some(other))),
            body(other)
        );
    }
}

#[test]
fn a_secret_in_a_response_is_hidden_and_what_may_be_data_is_sealed() {
    let answer = |code: &str| {
        json!({"refresh": JWT, "again": format!("see {JWT}"), "code": code, "pass": 12, "password": "Password is too short"}).to_string()
    };
    let texts = ["SECRET0123456789a", "SECRET0123456789b"].map(|code| {
        let mut exchange = exchange("GET /", "", "", "");
        exchange.response = with_headers(
            "Set-Cookie: sid=SECRET; HttpOnly\nX-Auth-Token: SECRET0123\nServer: x",
            &answer(code),
        );
        let script = record(vec![exchange], "", "").script;
        let text = script.to_string();
        assert!(
            !text.contains("SECRET") && !text.contains("eyJ") && !text.contains("Server"),
            "{text}"
        );
        assert!(
            ["; HttpOnly", "\"pass\":12", "too short"]
                .iter()
                .all(|part| text.contains(part)),
            "{text}"
        );
        script.cases[0].response.clone()
    });
    assert_ne!(texts[0].text(), texts[1].text());
}

#[test]
fn the_id_of_a_new_record_is_linked_where_a_later_answer_shows_it_among_others() {
    fn row((id, name): (u32, &str)) -> String {
        format!("<tr><td><a href=\"/products/{id}/change/\">{name}</a></td></tr>\n")
    }
    let message = |id| {
        format!(
            "<a href=\"/products/add/\">Add</a>\n<li class=\"success\">The product <a href=\"/products/{id}/change/\">oat</a> was added.</li>\n{}",
            row((12, "tea"))
        )
    };
    let table = |id| String::from_iter([(2, "oat"), (id, "oat"), (1, "tea")].map(row));
    let list = |id| {
        json!([{"id": 2, "name": "oat"}, {"id": id, "name": "oat"}, {"id": 1, "name": "tea"}])
            .to_string()
    };
    let pages: [(&str, &dyn Fn(u32) -> String); 3] =
        [("html", &message), ("html", &table), ("json", &list)];
    for (kind, page) in pages {
        let shown = |id| with_headers(&format!("Content-Type: text/{kind}"), &page(id));
        let mut exchanges = vec![
            exchange("POST /products/add/", FORM, "name=oat", ""),
            exchange("GET /products/", "", "", ""),
        ];
        exchanges[1].response = shown(4);
        exchanges
            .extend([4, 1].map(|id| exchange(&format!("POST /products/{id}/change/"), "", "", "")));
        let script = parse(record(exchanges, "", "").script.to_string()).script;
        let paths = [2, 3].map(|case| &*script.cases[case].request.path);
        assert_eq!(
            paths,
            ["/products/{{ product_id }}/change/", "/products/1/change/"],
            "{script}"
        );
        assert_eq!(script.cases[1].links[0].find(&shown(9)).unwrap(), "9");
    }
}

#[test]
fn a_link_is_followed_through_the_escapes_of_json() {
    let made =
        |id: &str| format!(r#"{{"next":"https:\/\/shop.test\/jobs\/{id}?a=1\u0026ticket=t{id}"}}"#);
    let exchanges = vec![
        exchange("POST /jobs", "", "", &made("q8Zr3LxW0p")),
        exchange("GET /jobs/q8Zr3LxW0p?ticket=tq8Zr3LxW0p", "", "", ""),
    ];
    let links = record(exchanges, "", "").script.cases.remove(0).links;
    let found = links
        .iter()
        .filter_map(|link| link.find(&response(made("J4sNe6Ga1R"))));
    assert_eq!(Vec::from_iter(found), ["J4sNe6Ga1R", "tJ4sNe6Ga1R"]);
}

#[test]
fn a_token_that_is_a_key_is_sealed_and_no_link_quotes_it() {
    let tokens = [
        "Zq81c7e0b5d2a94f36a1X",
        "k3J9xW2mQ7vB5nR8tY4pL6",
        "9b2e7c1a-4d3f-4a8b-9c6e-1f2a3b4c5d6e",
    ];
    let kept = [
        "shippingAddressLine2Text",
        "main.3f2a1b9c8d7e6f5a.js",
        "7d9f3c1e-5b0a-4c53-9a55-0d6f1b2c3e4f",
    ];
    let body = json!({
        "sessions": {tokens[0]: {"id": 81234, "csrf_token": "SECRET0123456789"}, tokens[2]: {}},
        "online": {tokens[1]: "ann", kept[0]: 1, kept[1]: 2, kept[2]: 3},
    })
    .to_string();
    let exchanges = vec![
        exchange("POST /in", "", "", &body),
        exchange(
            "GET /things/81234",
            "X-CSRF-Token: SECRET0123456789",
            "",
            "",
        ),
    ];
    let script = record(exchanges, "", "").script;
    let text = script.to_string();
    assert!(
        !text.contains("SECRET") && !text.to_lowercase().contains("zq"),
        "{text}"
    );
    assert!(
        tokens.iter().all(|one| !text.contains(one)) && kept.iter().all(|one| text.contains(one)),
        "{text}"
    );
    let fresh = response(body.replace(tokens[0], "Zq0f4a7d1e9c3b8a52d6X"));
    let found = Vec::from_iter(
        script.cases[0]
            .links
            .iter()
            .filter_map(|link| link.find(&fresh)),
    );
    assert_eq!(found, ["SECRET0123456789", "81234"], "{text}");
}

#[test]
fn a_known_secret_in_binary_data_becomes_its_placeholder() {
    let message = |token: &str| [b"\x0a\xffA", token.as_bytes(), b"B\0"].concat();
    let mut recorded = exchange("POST /", "Authorization: Bearer SECRET0123456789", "", "");
    (recorded.request.body, recorded.response) = (
        message("SECRET0123456789"),
        response(message("SECRET0123456789")),
    );
    let case = parse(record(vec![recorded], "", "").script.to_string())
        .script
        .cases
        .remove(0);
    for body in [&case.request.body, case.response.bytes()] {
        assert_eq!(
            placeholders::fill(body, Escape::None, |_| Some("other")),
            message("other")
        );
    }
}
