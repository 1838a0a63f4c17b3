//! Importing what holds no answers: recording them from a target, and running what comes of it.

use std::sync::atomic::{AtomicU32, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::harness::{Lab, Process, Reply, Site, assert_has};

/// Its token, its cookie and its ids follow from `seed`, so that a recording fits another only through links.
fn shop(seed: u32, price: u32) -> Site {
    let made = AtomicU32::new(seed);
    Site::start(move |visit| {
        let (token, session) = (
            format!("t0ken{seed}abcdef"),
            format!("sid=s3ssion{seed}abcdef"),
        );
        let is_known = visit.header("authorization") == format!("Bearer {token}")
            && visit.header("cookie") == session;
        let order = format!("GET /api/receipts/{}", made.load(Ordering::Relaxed));
        let answer = |body: serde_json::Value| {
            Reply::ok(body.to_string()).header("content-type", "application/json")
        };
        match visit.line.as_str() {
            "GET /api/items" => answer(json!([{ "price": price }])),
            "GET /api/old" => Reply::redirect(301, "/api/items"),
            "POST /api/login" if visit.json()["word"] == "sesame" => {
                answer(json!({ "key": token })).header("set-cookie", &session)
            }
            _ if !is_known => Reply::ok("").status(401),
            "POST /api/orders" => answer(json!({ "n": made.fetch_add(1, Ordering::Relaxed) + 1 })),
            line if line == order => answer(json!({ "paid": true })),
            _ => Reply::ok("").status(404),
        }
    })
}

/// `elsewhere` is the host that it names, which may never be contacted.
fn write_collection(lab: &Lab, elsewhere: &Site) {
    let item = |name: &str, method: &str, path: &str, script: &str| {
        json!({
            "name": name, "event": [{ "listen": "test", "script": { "exec": [script] } }],
            "request": { "method": method, "url": format!("{{{{base}}}}{path}"), "body": { "mode": "raw", "raw": "{\"word\": \"{{word}}\"}" } },
        })
    };
    let private = [
        item(
            "order",
            "POST",
            "/orders",
            "pm.environment.set('made', pm.response.json().n)",
        ),
        item("receipt", "GET", "/receipts/{{made}}", ""),
    ];
    let items = json!([
        item("list", "GET", "/old", "pm.test('fast', () => {})"),
        item("login", "POST", "/login", "pm.environment.set('key', pm.response.json().key)"),
        { "name": "private", "auth": { "type": "bearer", "bearer": [{ "key": "token", "value": "{{key}}" }] }, "item": private },
    ]);
    lab.write("shop.json", json!({ "item": items }).to_string());
    let values = json!([
        { "key": "base", "value": format!("{}/api", elsewhere.url) },
        { "key": "word", "value": "sesame", "type": "secret" },
        { "key": "key", "value": "yesterday" },
        { "key": "made", "value": "1" },
    ]);
    lab.write("env.json", json!({ "values": values }).to_string());
}

#[test]
fn a_collection_is_recorded_from_the_target_alone_and_replays_on_another_server() {
    let (lab, elsewhere, good) = (Lab::without_hub(), Site::plain(), shop(3, 12));
    write_collection(&lab, &elsewhere);
    let import = format!(
        "script import shop.json --env env.json --allow-writes --target {}",
        good.url
    );
    lab.run(&format!("{import} -o script.xml"))
        .exits(0)
        .says("kept 4 of 4")
        .says("not carried over: a test script (list)")
        .says("--var word=");
    let script = lab.read("script.xml");
    for private in ["sesame", "t0ken", "s3ssion", "127.0.0.1"] {
        assert!(!script.contains(private), "{script}");
    }
    assert_eq!(
        lab.replay(&shop(50, 12).url, "--var word=sesame", 0)["matched"],
        5
    );
    assert_eq!(
        lab.replay(&shop(50, 13).url, "--var word=sesame", 1)["mismatched"],
        1
    );

    lab.run(&format!("{import} --as-plan -o plan.toml"))
        .exits(0);
    let other = shop(70, 12);
    lab.start_under(
        "env WORD=sesame",
        &format!("run plan.toml --once --target {}", other.url),
    )
    .finish()
    .exits(0);
    assert_eq!(other.count("GET /api/receipts/71"), 1);
    assert_eq!(elsewhere.lines(), [""; 0]);
}

#[test]
fn a_declared_secret_that_only_an_answer_shows_is_compared_and_never_accepted_into_the_script() {
    for word in ["sesame", "oats"] {
        let site = |text: &str| {
            let text = text.replace("WORD", word);
            Site::start(move |_| Reply::ok(text.clone()))
        };
        let given = format!("--var word={word}");
        let (lab, good) = (Lab::without_hub(), site("the word is WORD"));
        let variable = json!([{ "key": "word", "value": word, "type": "secret" }]);
        let item = json!([{ "request": "http://shop.test/hint" }]);
        lab.write(
            "shop.json",
            json!({ "item": item, "variable": variable }).to_string(),
        );
        lab.run(&format!(
            "script import shop.json --target {} -o script.xml",
            good.url
        ))
        .exits(0)
        .says("--var word=");
        lab.run(&format!("replay script.xml --target {}", good.url))
            .fails_in_a_sentence(2, "needs a value for word");
        lab.replay(&good.url, &given, 0);
        lab.replay(&site("the word is barley").url, &given, 1);

        std::fs::remove_dir_all(lab.path("out")).unwrap();
        let moved = site("say WORD, twice");
        lab.replay(&moved.url, &given, 1);
        assert_eq!(lab.files_with("out", word), [""; 0]);
        lab.run("script accept script.xml --from out").exits(0);
        assert_has(lab.read("script.xml"), "say {{ word }}, twice");
        lab.replay(&moved.url, &given, 0);

        std::fs::remove_dir_all(lab.path("out")).unwrap();
        let binary = site("\0\0\0WORD\0");
        lab.replay(&binary.url, &given, 1);
        lab.run("script accept script.xml --from out").exits(0);
        let blanked = BASE64_STANDARD.encode("\0\0\0{{ word }}\0");
        assert_has(lab.read("script.xml"), &blanked);
    }
}

#[test]
fn without_consent_no_write_is_sent_and_nothing_that_depends_on_one() {
    let (lab, elsewhere, good) = (Lab::without_hub(), Site::plain(), shop(3, 12));
    write_collection(&lab, &elsewhere);
    // The target's own path is not doubled.
    lab.run(&format!(
        "script import shop.json --env env.json --target {}/api -o script.xml",
        good.url
    ))
    .exits(0)
    .says("kept 1 of 4")
    .says("pass --allow-writes to keep it (login, private/order)")
    .says("it needs a value for made")
    .says("or --allow-writes if a dropped write gives it");
    assert_eq!(good.lines(), ["GET /api/old", "GET /api/items"]);

    lab.write(
        "a.http",
        "POST /api/login\n###\nGET /api/account\n###\nGET /api/items",
    );
    lab.run(&format!(
        "script import a.http --target {} -o script.xml",
        good.url
    ))
    .exits(0)
    .says("dropped 1: the target answered 401 after a write was left out");
    assert!(!lab.read("script.xml").contains("account"));
}

#[test]
fn a_redirect_to_another_host_is_recorded_and_not_followed() {
    let (lab, elsewhere) = (Lab::without_hub(), Site::plain());
    let (away, named) = (elsewhere.url.clone(), Site::plain());
    let home = format!("{}/home", named.url);
    let site = Site::start(move |visit| match visit.line.as_str() {
        "GET /out" => Reply::redirect(302, &away),
        "GET /in" => Reply::redirect(302, &home),
        "GET /loop" => Reply::redirect(302, "/loop"),
        _ => Reply::ok("home"),
    });
    lab.write(
        "a.sh",
        format!(
            "curl -L {0}/out {0}/in {0}/loop\ncurl {1}/other",
            named.url, elsewhere.url
        ),
    );
    lab.run(&format!(
        "script import a.sh --target {} -o script.xml",
        site.url
    ))
    .exits(0)
    .says("2 with a redirect that was not followed")
    .says("dropped 1: another host");
    assert_eq!((site.count("GET /home"), site.count("GET /loop")), (1, 11));
    assert_eq!([elsewhere.lines(), named.lines()].concat(), [""; 0]);
}

#[test]
fn copied_commands_get_the_fresh_cookie_and_its_copy_in_a_header() {
    let (lab, site) = (
        Lab::without_hub(),
        Site::start(|_| Reply::ok("ok").header("set-cookie", "csrf=fresh1fresh2%3D")),
    );
    lab.write(
        "copied.txt",
        "curl 'https://shop.test/' ;\ncurl 'https://shop.test/cart' -b 'csrf=stale1stale2%3D' -H 'X-CSRF: stale1stale2=' -H 'Origin: https://shop.test' ;\n\
         curl 'https://shop.test/public'",
    );
    lab.run(&format!(
        "script import copied.txt --target {} --as-plan -o plan.toml",
        site.url
    ))
    .exits(0);
    let other = Site::start(|_| Reply::ok("ok").header("set-cookie", "csrf=other1other2%3D"));
    lab.run(&format!("run plan.toml --once --target {}", other.url))
        .exits(0);
    for (site, value) in [(&site, "fresh1fresh2"), (&other, "other1other2")] {
        let sent = ["cookie", "x-csrf", "origin"].map(|name| site.visits()[1].header(name));
        assert_eq!(
            sent,
            [
                format!("csrf={value}%3D"),
                format!("{value}="),
                site.url.clone()
            ]
        );
    }
    assert_eq!(site.visits()[2].header("cookie"), "");
}

#[test]
fn a_target_that_cannot_be_reached_leaves_the_old_script_alone() {
    let (lab, gone) = (Lab::without_hub(), Lab::own_address());
    lab.write("a.http", "GET /a");
    lab.write("script.xml", "older");
    lab.run(&format!(
        "script import a.http --target http://{gone} -o script.xml"
    ))
    .fails_in_a_sentence(3, "the target cannot be reached");
    assert_eq!(lab.read("script.xml"), "older");
}

fn log_line(path: &str, status: u16) -> String {
    format!(
        "192.0.2.7 - - [29/Dec/2026:10:00:00 +0000] \"GET {path} HTTP/1.1\" {status} 120 \"-\" \"curl/8.5.0\"\n"
    )
}

#[test]
fn a_log_gets_its_bodies_from_the_target_unless_that_refuses_what_production_served() {
    let (lab, good) = (Lab::without_hub(), shop(3, 12));
    lab.write(
        "access.log",
        log_line("/api/items", 200) + &log_line("/api/account", 200),
    );
    lab.run(&format!(
        "script import access.log --target {} -o script.xml",
        good.url
    ))
    .exits(0)
    .says("dropped 1: the target answered 401, where the file has 200 (line 2)");
    lab.replay(&shop(3, 12).url, "", 0);
    lab.replay(&shop(3, 13).url, "", 1);
}

#[test]
fn the_load_from_a_log_has_its_mix_and_its_paths() {
    let (lab, site) = (Lab::without_hub(), Site::calm());
    let lines = (0..100).map(|number| match number % 4 {
        0 => log_line(
            &format!("/search?q=it's+{}&api_key=logged", number % 3),
            200,
        ),
        _ => log_line(&format!("/items/{number}"), 200),
    });
    lab.write("access.log", String::from_iter(lines));
    lab.run(&format!(
        "script import access.log --as-plan --target {}/v1 -o plan.toml",
        site.url
    ))
    .exits(0)
    .says("API_KEY");
    assert_eq!(site.lines(), [""; 0]);
    let run = lab
        .start_under("env API_KEY=given", "run plan.toml --rate 80 --duration 1s")
        .finish();
    assert_has(run.both(), "GET /items/{id}");
    let (searches, items): (Vec<_>, Vec<_>) = site
        .lines()
        .into_iter()
        .partition(|line| line.contains("search"));
    assert_eq!((searches.len(), items.len()), (20, 60));
    assert!(
        searches
            .iter()
            .all(|line| line.starts_with("GET /v1/search?q=it%27s+")
                && line.ends_with("&api_key=given")),
        "{searches:?}"
    );
    let ids = items
        .iter()
        .map(|line| line["GET /v1/items/".len()..].parse::<u32>().unwrap());
    let ids = std::collections::BTreeSet::from_iter(ids);
    assert!(
        ids.len() > 10 && ids.iter().all(|id| id % 4 != 0),
        "{ids:?}"
    );
}

#[test]
fn a_plan_escapes_nested_secrets_and_finds_a_new_id_as_a_script_would() {
    let (lab, list) = (Lab::without_hub(), |ids: [u32; 3]| {
        json!(ids.map(|id| json!({ "id": id, "name": "oat" }))).to_string()
    });
    let entry = |method: &str, path: &str, sent: &str, got: &str| {
        json!({
            "request": { "method": method, "url": format!("http://shop.test{path}"), "postData": { "mimeType": "application/json", "text": sent } },
            "response": { "status": 200, "content": { "text": got } },
        })
    };
    let query = |password: &str| json!({ "query": format!("mutation {{ login(password: {}) }}", json!(password)) });
    let entries = [
        entry(
            "POST",
            "/graphql?next=%2Fhome%3Ftoken%3Dt0ken1t0ken2",
            &query("hunter2").to_string(),
            "{}",
        ),
        entry("POST", "/items", r#"{"name": "oat"}"#, "{}"),
        entry("GET", "/items", "", &list([1, 3, 2])),
        entry("DELETE", "/items/3", "", "{}"),
    ];
    lab.write(
        "a.har",
        json!({ "log": { "entries": entries } }).to_string(),
    );
    lab.run("script import a.har --as-plan -o plan.toml")
        .exits(0);
    let site = Site::start(move |_| Reply::ok(list([9, 10, 2])));
    let mut run = lab.command(&format!("run plan.toml --once --target {}", site.url));
    Process::start(run.env("PASSWORD", "a\"b").env("TOKEN", "c&d"))
        .finish()
        .exits(0);
    assert_eq!(site.visits()[0].json(), query("a\"b"));
    let lines = site.lines();
    assert_eq!(
        [&lines[0], &lines[3]],
        [
            "POST /graphql?next=%2Fhome%3Ftoken%3Dc%2526d",
            "DELETE /items/10"
        ]
    );
}
