//! Making scripts: capture, import and learning.

use serde_json::{Value, json};

use crate::harness::{Lab, Reply, Shop, Signal, Site, assert_has, browse, until};

/// Records a visit to a shop as `script.xml`, and returns what the browser got for its login.
fn capture(lab: &Lab, shop: &Site) -> (String, String) {
    let proxy = lab.start(&format!(
        "script capture --listen 127.0.0.1:0 --target {} -o script.xml",
        shop.url
    ));
    let address = proxy
        .await_text("Ctrl-C")
        .stdout
        .trim()
        .replace("listening on http://", "");
    let login = browse(&address);
    proxy.signal(Signal::INT);
    proxy
        .finish()
        .exits(0)
        .says("5 cases, with 3 linked values")
        .says("--var password=");
    (address, login)
}

fn learned() -> (Lab, Site) {
    let (lab, shop) = (Lab::without_hub(), Shop::default().open());
    capture(&lab, &shop);
    lab.run(&format!(
        "script learn script.xml --target {} --allow-writes {}",
        shop.url,
        Shop::VARIABLES
    ))
    .exits(0);
    (lab, shop)
}

#[test]
fn a_browser_stays_on_the_proxy_and_the_script_holds_no_secret_and_no_server() {
    let (lab, shop) = (Lab::without_hub(), Shop::default().open());
    lab.write("script.xml", "older");
    let (address, login) = capture(&lab, &shop);
    assert_has(&login, &format!("Location: http://{address}/home"));
    assert!(
        !login.contains("Domain") && !login.contains("Secure"),
        "{login}"
    );
    let script = lab.read("script.xml");
    for part in [
        "csrf={{ csrf }}&password={{ password }}",
        "sid={{ cookie_sid }}",
        "{{ origin }}/home",
        "type=\"GET /orders/{id}\"",
        "path=\"/orders/{{ order_id }}\"",
    ] {
        assert_has(&script, part);
    }
    assert!(
        !script.contains("s3cret") && !script.contains("127.0.0.1"),
        "{script}"
    );
    assert_eq!(lab.read("script.xml.bak"), "older");
}

#[test]
fn a_killed_capture_leaves_a_whole_script() {
    let (lab, shop) = (Lab::without_hub(), Shop::default().open());
    let proxy = lab.start(&format!(
        "script capture --listen 127.0.0.1:0 --target {} -o script.xml",
        shop.url
    ));
    browse(
        &proxy
            .await_text("Ctrl-C")
            .stdout
            .trim()
            .replace("listening on http://", ""),
    );
    until(
        || lab.run("check script.xml").stdout,
        |said| said.contains("5 cases"),
    );
    proxy.signal(Signal::KILL);
    proxy.finish();
    lab.run("check script.xml")
        .exits(0)
        .says("needs a value for password");
}

#[test]
fn after_learning_another_server_matches_and_a_changed_price_is_still_caught() {
    let (lab, _) = learned();
    for rule in [
        "text=\"&lt;p&gt;Visitor {} today&lt;/p&gt;\" is=\"whole\"",
        "json=\"$.items\" is=\"unordered\"",
        "json=\"$.items[*].seen\" is=\"unix-seconds\"",
    ] {
        assert_has(lab.read("script.xml"), rule);
    }
    let (same, dearer) = (
        Shop::default().open(),
        Shop {
            dearer: true,
            ..Shop::default()
        }
        .open(),
    );
    let flags = format!("{} --numthreads 3 --numiterations 3", Shop::VARIABLES);
    assert_eq!(lab.replay(&same.url, &flags, 0)["matched"], 45);
    let causes = lab.replay(&dearer.url, &flags, 1)["causes"].take();
    assert_eq!(
        (
            causes.as_array().unwrap().len(),
            &causes[0]["cause"],
            &causes[0]["count"]
        ),
        (1, &json!("`$.items[*].price` changed"), &json!(9))
    );
    // A real change is not learned away, and accepting it keeps the rules and the links.
    lab.run(&format!(
        "script learn script.xml --target {} {}",
        dearer.url,
        Shop::VARIABLES
    ))
    .exits(1)
    .says("`$.items[*].price` changed");
    lab.run("script accept script.xml --from 2").exits(0);
    lab.replay(&dearer.url, &flags, 0);
}

#[test]
fn a_failed_login_is_one_mismatch_and_blocks_the_rest() {
    let (lab, _) = learned();
    let broken = Shop {
        login_is_broken: true,
        ..Shop::default()
    }
    .open();
    let replay = lab.replay(&broken.url, Shop::VARIABLES, 1);
    assert_eq!(
        ["matched", "mismatched", "blocked"].map(|key| replay[key].clone()),
        [2, 1, 2]
    );
    assert!(
        !broken
            .lines()
            .iter()
            .any(|line| line.starts_with("GET /orders"))
    );
}

#[test]
fn learning_repeats_a_write_only_with_consent() {
    let (lab, shop) = (Lab::without_hub(), Shop::default().open());
    capture(&lab, &shop);
    let line = format!(
        "script learn script.xml --passes 2 --target {} {}",
        shop.url,
        Shop::VARIABLES
    );
    lab.run(&line)
        .exits(0)
        .says("nothing was learned of 3 cases")
        .says("--allow-writes");
    for (answer, orders) in [("\r", 1), ("y\r", 3)] {
        let mut terminal = lab.terminal(&line);
        terminal.await_text("[y/N]");
        terminal.press(answer);
        terminal.exits(0);
        assert_eq!(shop.count("POST /orders"), orders);
    }
}

fn entry(second: u32, url: &str, status: u16, text: &str) -> Value {
    json!({
        "startedDateTime": format!("2026-01-31T09:00:0{second}Z"), "time": 12.5,
        "request": { "method": "GET", "url": url, "headers": [{ "name": ":authority", "value": "shop.test" }] },
        "response": { "status": status, "headers": [{ "name": "content-encoding", "value": "gzip" }], "content": { "text": text } },
    })
}

#[test]
fn a_har_file_becomes_a_script_or_a_plan_that_uses_the_fresh_token() {
    let (mut login, mut me) = (
        entry(
            1,
            "https://shop.test/login",
            200,
            r#"{"token":"old1old2old3"}"#,
        ),
        entry(2, "https://shop.test/me", 304, "ann"),
    );
    login["request"]["method"] = "POST".into();
    login["request"]["postData"] =
        json!({ "params": [{ "name": "password", "value": "hunter2" }] });
    me["request"]["headers"] = json!([{ "name": "authorization", "value": "Bearer old1old2old3" }, { "name": "if-none-match", "value": "x" }]);
    let entries = [
        me,
        login,
        entry(3, "https://ads.test/", 200, ""),
        entry(4, "https://shop.test/cut", 0, ""),
    ];
    let lab = Lab::without_hub();
    lab.write(
        "a.har",
        format!("\u{feff}{}", json!({ "log": { "entries": entries } })),
    );
    lab.run("script import a.har -o script.xml")
        .exits(0)
        .says("kept 2 of 4")
        .says("dropped 1: another host: ads.test")
        .says("dropped 1: no response");
    let site =
        Site::start(
            |visit| match (&visit.body[..], visit.header("authorization").as_str()) {
                (b"password=new", _) => Reply::ok(r#"{"token":"fresh"}"#),
                (_, "Bearer fresh") if visit.header("if-none-match").is_empty() => Reply::ok("ann"),
                _ => Reply::ok("").status(401),
            },
        );
    lab.replay(&site.url, "--var password=new", 0);
    lab.run("script import a.har --as-plan -o plan.toml")
        .exits(0)
        .says("PASSWORD");
    lab.start_under(
        "env PASSWORD=new",
        &format!("run plan.toml --once --target {}", site.url),
    )
    .finish()
    .exits(0);
    assert_eq!(site.count("GET /me"), 2);
    lab.run("script import a.har --host ads.test -o ads.xml")
        .exits(0)
        .says("kept 1 of 4");
    lab.run("script import a.har --host none.test -o none.xml")
        .exits(2)
        .says("nothing of a.har");
    lab.run("script import script.xml -o x.xml")
        .fails_in_a_sentence(2, "is not a HAR file");
}

#[test]
#[ignore = "it reads public HAR files from $TESTRIG_HAR_CORPUS"]
fn every_har_file_of_the_corpus_is_accounted_for() {
    let (lab, corpus) = (
        Lab::without_hub(),
        std::env::var("TESTRIG_HAR_CORPUS").unwrap(),
    );
    let expected: Value = std::fs::read_to_string(format!("{corpus}/expected.json"))
        .unwrap()
        .parse()
        .unwrap();
    for (name, facts) in expected.as_object().unwrap() {
        let said = lab
            .run(&format!("script import {corpus}/{name} -o script.xml"))
            .exits(0)
            .stdout;
        let numbers = said
            .lines()
            .filter_map(|line| line.strip_prefix("kept ").or(line.strip_prefix("dropped ")));
        let numbers = Vec::from_iter(numbers.map(|rest| {
            rest.split([' ', ':'])
                .next()
                .unwrap()
                .parse::<u64>()
                .unwrap()
        }));
        assert_eq!(numbers.iter().sum::<u64>(), facts["entries"], "{said}");
        lab.run("check script.xml")
            .exits(0)
            .says(&format!("with {} case", numbers[0]));
        lab.run(&format!(
            "script import {corpus}/{name} --as-plan -o plan.toml"
        ))
        .exits(0);
    }
}
