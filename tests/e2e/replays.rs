//! Replays: what is compared, how it is counted, and what is left behind.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Lab, Reply, Signal, Site, assert_has, case, until};

/// Nothing listens there.
const NOWHERE: &str = "http://127.0.0.1:1";

fn counts(replay: &Value) -> [u64; 5] {
    ["cases", "matched", "mismatched", "errors", "blocked"].map(|key| replay[key].as_u64().unwrap())
}

fn causes(replay: &Value) -> Vec<(&str, u64)> {
    let all = replay["causes"].as_array().unwrap().iter();
    all.map(|one| {
        (
            one["cause"].as_str().unwrap(),
            one["count"].as_u64().unwrap(),
        )
    })
    .collect()
}

fn files(lab: &Lab, start: &str) -> Vec<String> {
    let names = lab
        .path("")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    BTreeSet::from_iter(names.filter(|name| name.starts_with(start)))
        .into_iter()
        .collect()
}

/// Its prices have become strings, and one page is gone.
fn changed() -> (Lab, Site) {
    let site = Site::start(|visit| match visit.line.as_str() {
        "GET /same" => {
            let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            zipped
                .write_all(br#"{ "b": [1.0], "a": "\u0078" }"#)
                .unwrap();
            Reply::ok(zipped.finish().unwrap()).header("content-encoding", "gzip")
        }
        "GET /gone" => Reply::ok("sorry").status(404),
        _ => Reply::ok(r#"{"price":"12","name":"tea"}"#),
    });
    let (lab, item) = (Lab::without_hub(), r#"{"price": 12, "name": "tea"}"#);
    let cases = [
        case("GET /same", 200, r#"{"a":"x","b":[1]}"#),
        case("GET /items/1", 200, item),
        case("GET /items/2", 200, item),
        case("GET /gone", 200, "here"),
    ];
    lab.script(&format!(
        "<control testname=\"shop\"/>\n<!-- kept -->\n{}",
        cases.concat()
    ));
    (lab, site)
}

#[test]
fn mismatches_have_reasons_and_causes_and_the_bundle_holds_the_new_answers() {
    let (lab, site) = changed();
    let replay = lab.replay(&site.url, "--testnumber 7", 1);
    assert_eq!(counts(&replay), [4, 1, 3, 0, 0]);
    assert_eq!(
        causes(&replay),
        [
            ("`$.price` went from number to string", 2),
            ("the status went from 200 to 404", 1)
        ]
    );
    let listed = |at: usize| {
        ["uuid", "type", "reason", "count"].map(|key| replay["mismatches"][at][key].clone())
    };
    assert_eq!(
        json!([listed(0), listed(2)]),
        json!([
            ["/items/1", "GET /items/{id}", "content", 1],
            ["/gone", "GET /gone", "result", 1]
        ])
    );
    assert_has(
        lab.read("out/junit.xml"),
        "tests=\"4\" failures=\"3\" errors=\"0\"",
    );
    assert_has(
        lab.read("out/shop_7_stats.xml"),
        "<type name=\"GET /items/{id}\" count=\"2\" matched=\"0\" mismatches=\"2\" errors=\"0\" blocked=\"0\" old-ms=\"5.000\" new-ms=",
    );
    assert_has(lab.read("out/shop_7_log.log"), "$.price: 12 → \"12\"");
    assert_has(lab.read("out/shop_7_results.xml"), "uuid=\"/items/2\"");
    lab.run(&format!(
        "replay out/shop_7_results.xml --target {}",
        site.url
    ))
    .exits(0);
    assert_eq!(
        counts(&lab.replay(&site.url, "--ignorecontent", 1)),
        [4, 3, 1, 0, 0]
    );
}

#[test]
fn a_bundle_goes_to_the_current_folder_and_is_never_overwritten() {
    let (lab, site) = changed();
    let replay = |flags: &str| lab.run(&format!("replay script.xml --target {} {flags}", site.url));
    replay("").exits(1);
    replay("--numthreads 2").exits(1);
    let ends = Vec::from_iter(
        files(&lab, "shop_")
            .iter()
            .map(|name| name.trim_start_matches("shop_")[7..].to_owned()),
    );
    assert_eq!(
        ends.iter().filter(|end| *end == "_results.xml").count(),
        1,
        "{ends:?}"
    );
    assert_eq!(BTreeSet::from_iter(&ends).len() + 2, ends.len());
    replay("--testname ../a --testnumber 1").exits(1);
    let sent = site.visits().len();
    replay("--testname ../a --testnumber 1").fails_in_a_sentence(2, "..-a_1 exists already");
    assert_eq!(site.visits().len(), sent);
}

#[test]
fn one_cause_is_accepted_and_then_the_rest_and_nothing_else_changes() {
    let (lab, site) = changed();
    let before = lab.read("script.xml").replace('\n', "\r\n");
    lab.write("script.xml", &before);
    lab.replay(&site.url, "--numthreads 2", 1);
    lab.run("script accept script.xml --from 1 --cause nonsense")
        .fails_in_a_sentence(2, "choose from \"`$.price`");
    lab.run("script accept script.xml --from out")
        .fails_in_a_sentence(2, "name the run by its id");
    lab.run("script accept script.xml --from 1 --cause price")
        .exits(0)
        .says("changed 2 cases");
    assert_eq!(lab.read("script.xml"), before.replace(": 12", ": \"12\""));
    assert_eq!(
        counts(&lab.replay(&site.url, "--testnumber 2", 1)),
        [4, 3, 1, 0, 0]
    );
    lab.run("script accept script.xml --from out/shop_2_stats.xml")
        .exits(0);
    assert_has(lab.read("script.xml"), "<!-- kept -->\r\n");
    lab.replay(&site.url, "", 0);
}

#[test]
fn the_command_line_wins_over_the_control_and_its_configuration() {
    let (lab, own, other) = (Lab::without_hub(), Site::plain(), Site::plain());
    lab.write("qa/servers.toml", format!("target = '{}'", own.url));
    let control = "<control configfile=\"servers.toml\" numthreads=\"2\" numiterations=\"3\" ignorecontent=\"true\"/>";
    lab.write(
        "qa/script.xml",
        format!("<script>{control}{}</script>", case("GET /", 200, "other")),
    );
    lab.run("replay qa/script.xml").exits(0);
    lab.run(&format!(
        "replay qa/script.xml --target {} --numthreads 1 --ignorecontent=false",
        other.url
    ))
    .exits(1);
    lab.write(
        "plan.toml",
        "[replay]\nscript = 'qa/script.xml'\nnumiterations = 1",
    );
    lab.run("run plan.toml").exits(0);
    assert_eq!([own, other].map(|site| site.count("GET /")), [8, 3]);
}

#[test]
fn threads_are_divided_by_weight_and_each_has_its_own_cookies() {
    let lab = Lab::with_hub("");
    let _workers = [
        lab.worker("a", "--weight 100"),
        lab.worker("b", "--weight 200"),
    ];
    let site = Site::start(|visit| {
        let own = format!("port={}", visit.from.port());
        match (visit.line.as_str(), visit.header("cookie")) {
            ("GET /in", cookie) => Reply::ok(cookie).header("set-cookie", &own),
            (_, cookie) => Reply::ok((cookie == own && visit.earlier != 77).to_string()),
        }
    });
    lab.script(&(case("GET /in", 200, "") + &case("GET /me", 200, "true")));
    let replay = lab.replay(&site.url, "--numthreads 6 --numiterations 50", 1);
    assert_eq!(counts(&replay), [600, 599, 1, 0, 0]);
    assert_eq!(
        [0, 1].map(|at| lab.result()["agents"][at]["users"].take()),
        [2, 4]
    );
    assert_eq!(site.each::<_, BTreeSet<_>>(|visit| visit.from).len(), 6);
}

#[test]
fn the_secondary_takes_over_and_that_is_reported() {
    let (lab, secondary) = (Lab::without_hub(), Site::plain());
    lab.script(&(case("POST /a", 200, "{}") + &case("GET /b", 200, "{}")));
    let replay = lab.replay(NOWHERE, &format!("--secondary {}", secondary.url), 0);
    assert_eq!(
        (replay["on_secondary"].as_u64(), secondary.lines()),
        (Some(2), vec!["POST /a".into(), "GET /b".into()])
    );
    assert_has(&lab.result()["warnings"], "took over for 2 cases");
    assert_eq!(counts(&lab.replay(NOWHERE, "", 1)), [2, 0, 0, 2, 0]);
}

#[test]
fn a_write_that_may_have_arrived_is_never_sent_again() {
    let (lab, secondary) = (Lab::without_hub(), Site::plain());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let primary = format!("http://{}", listener.local_addr().unwrap());
    // It answers the first request, and dies on the second.
    let dying = std::thread::spawn(move || {
        let mut socket = listener.accept().unwrap().0;
        drop(listener);
        assert!(socket.read(&mut [0; 999]).unwrap() > 0);
        socket
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
            .unwrap();
        assert!(socket.read(&mut [0; 999]).unwrap() > 0);
    });
    lab.script(
        &["GET /a", "PUT /b", "POST /c"]
            .map(|line| case(line, 200, "{}"))
            .concat(),
    );
    let replay = lab.replay(&primary, &format!("--secondary {}", secondary.url), 1);
    dying.join().unwrap();
    assert_eq!(
        (counts(&replay), secondary.lines()),
        ([3, 2, 0, 1, 0], vec!["POST /c".into()])
    );
}

#[test]
fn a_broken_script_or_a_missing_variable_sends_nothing() {
    let (lab, site) = (Lab::without_hub(), Site::plain());
    let replay = || lab.run(&format!("replay script.xml --target {}", site.url));
    lab.script(&(case("GET /", 200, "") + &case("GET /{{ key }}", 200, "")));
    replay().fails_in_a_sentence(2, "needs a value for key; pass each as in --var key=VALUE");
    lab.script(&(case("GET /", 200, "") + &case("GET /a", 200, "").replace("status", "stauts")));
    replay()
        .exits(2)
        .says("script.xml:3:")
        .says("did you mean `status`");
    lab.write("secret.txt", "classified");
    let entities = "<!DOCTYPE script [<!ENTITY a SYSTEM \"secret.txt\"><!ENTITY b \"&a;&a;\">]>\n";
    lab.write(
        "script.xml",
        format!("{entities}<script>{}</script>", case("GET /", 200, "&b;")),
    );
    replay().exits(2).says("`&b;` is not a known entity");
    lab.script(&case("GET /", 200, ""));
    lab.run("replay script.xml")
        .fails_in_a_sentence(2, "pass --target URL");
    assert_eq!(site.visits().len(), 0);
}

#[test]
fn a_supplied_value_stays_in_its_place_and_out_of_every_file() {
    let (lab, site) = (
        Lab::without_hub(),
        Site::start(|visit| Reply::ok(visit.body.clone())),
    );
    let request = "<request method=\"POST\" path=\"/?q={{ token }}\"><header name=\"X\">{{ token }}</header><body>{\"a\":\"{{ token }}\"}</body></request>";
    lab.script(&format!("<case uuid=\"1\">{request}<response status=\"200\"><body>{{\"a\":1}}</body></response></case>"));
    let line = format!(
        "replay script.xml --target {} --out out --testnumber 1",
        site.url
    );
    let output =
        crate::harness::Process::start(lab.command(&line).env("TOKEN", "hush42\"&\r\nY: z"))
            .finish()
            .exits(1);
    let visit = &site.visits()[0];
    assert_eq!(
        (visit.line.as_str(), visit.header("y")),
        ("POST /?q=hush42%22%26%0D%0AY%3A%20z", String::new())
    );
    assert_eq!(visit.json()["a"], "hush42\"&\r\nY: z");
    let files = [
        "result.json",
        "junit.xml",
        "script_1_results.xml",
        "script_1_stats.xml",
        "script_1_log.log",
    ];
    for text in files
        .map(|name| lab.read(&format!("out/{name}")))
        .into_iter()
        .chain([output.stdout])
    {
        assert!(
            text.contains("{{ token }}") && !text.contains("hush42"),
            "{text}"
        );
    }
}

fn slow_replay(lab: &Lab) -> (Site, crate::harness::Process) {
    let site = Site::start(|_| Reply::ok("{}").after(Duration::from_millis(100)));
    lab.script(&String::from_iter(
        (0..30).map(|number| case(&format!("GET /{number}"), 200, "{}")),
    ));
    let command = lab.start(&format!(
        "replay script.xml --target {} --numthreads 2 --out out",
        site.url
    ));
    until(|| site.count("GET /2"), |&count| count == 2);
    (site, command)
}

#[test]
fn a_replay_that_lost_cases_with_a_worker_does_not_pass() {
    let lab = Lab::with_hub("--lease 3s");
    let (_a, b) = (lab.worker("a", ""), lab.worker("b", ""));
    let (_site, command) = slow_replay(&lab);
    b.signal(Signal::KILL);
    command
        .finish()
        .exits(3)
        .says("of 60 cases, because an agent was lost");
    assert_has(lab.read("out/junit.xml"), "errors=\"1\"");
}

#[test]
fn a_killed_hub_loses_no_case_and_counts_none_twice() {
    let mut lab = Lab::with_hub("");
    let _workers = [lab.worker("a", ""), lab.worker("b", "")];
    let (site, command) = slow_replay(&lab);
    until(|| site.count("GET /15"), |&count| count == 2);
    lab.restart_hub();
    command.finish().exits(0);
    assert_eq!(
        (counts(&lab.result()["replay"]), site.visits().len()),
        ([60, 60, 0, 0, 0], 60)
    );
}

#[test]
fn the_demos_script_is_what_the_first_shop_answers() {
    let (lab, runtime) = (Lab::without_hub(), tokio::runtime::Runtime::new().unwrap());
    let shop = runtime.block_on(testrig_demo::Shop::First.open(0)).unwrap();
    lab.write("script.xml", testrig_demo::SCRIPT);
    assert_eq!(
        counts(&lab.replay(&format!("http://{shop}"), "", 0)),
        [44, 44, 0, 0, 0]
    );
}

#[test]
fn accepting_keeps_placeholders_and_takes_in_no_token() {
    let site = Site::start(|visit| {
        Reply::ok(format!(
            r#"{{"n":{0},"hi":"Hello ann","p":2,"new_token":"fresh000{0}"}}"#,
            visit.earlier
        ))
    });
    let (lab, old) = (
        Lab::without_hub(),
        r#"{"n":{{ serial }},"hi":"Hello {{ who }}","p":1}"#,
    );
    lab.script(
        &case("GET /?{{ who }}", 200, old)
            .replace("</case>", "<link name=\"serial\" json=\"$.n\"/></case>"),
    );
    lab.replay(&site.url, "--var who=ann", 1);
    assert!(!lab.read("out/result.json").contains("fresh000"));
    lab.run("script accept script.xml --from out").exits(0);
    assert_has(
        lab.read("script.xml"),
        r#"{"n":{{ serial }},"hi":"Hello {{ who }}","p":2,"new_token":"{{ hidden }}"}"#,
    );
    lab.replay(&site.url, "--var who=ann", 0);
}

#[test]
fn a_failed_login_that_was_to_renew_a_cookie_blocks_what_needs_it() {
    let site = Site::start(|visit| match visit.line.as_str() {
        "GET /form" => Reply::ok("").header("set-cookie", "sid=guest"),
        _ => Reply::ok("").status(403),
    });
    let (lab, linked) = (Lab::without_hub(), |line| {
        case(line, 200, "").replace("</case>", "<link name=\"sid\" cookie=\"sid\"/></case>")
    });
    let home = case("GET /home", 200, "").replace(
        "/><response",
        "><header name=\"Cookie\">sid={{ sid }}</header></request><response",
    );
    lab.script(&[linked("GET /form"), linked("POST /in"), home].concat());
    assert_eq!(counts(&lab.replay(&site.url, "", 1)), [3, 1, 1, 0, 1]);
}
