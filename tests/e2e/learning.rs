//! Learning from a server that keeps data, and the secrets that a replay meets.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::harness::{Lab, Reply, Site, assert_has, case};

const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmF0dXJl";

/// Its users are the lines of a file. `POST /users` adds `ann`, if she is not there or it `takes_copies`.
fn registry(file: PathBuf, takes_copies: bool) -> Site {
    Site::start(move |visit| {
        let users = fs::read_to_string(&file).unwrap();
        match &*visit.line {
            "POST /users" if users.contains("ann") && !takes_copies => {
                Reply::ok("taken").status(409)
            }
            "POST /users" => {
                fs::write(&file, users + "ann\n").unwrap();
                Reply::ok("welcome").status(201)
            }
            _ => Reply::ok(json!(Vec::from_iter(users.lines())).to_string()),
        }
    })
}

fn sign_up(lab: &Lab) {
    let list = case("GET /all", 200, r#"["bo","cy","ann"]"#);
    lab.script(&(case("POST /users", 201, "welcome") + &list));
    lab.write("seed", "bo\ncy\n");
    lab.write("users", "bo\ncy\nann\n");
}

#[test]
fn a_sign_up_is_learned_with_a_reset_which_leaves_the_server_restored() {
    let lab = Lab::without_hub();
    sign_up(&lab);
    let (site, script) = (registry(lab.path("users"), false), lab.read("script.xml"));
    let learn = format!(
        "script learn script.xml --allow-writes --target {}",
        site.url
    );
    lab.run(&learn)
        .exits(1)
        .says("from 201 to 409")
        .says("--reset COMMAND");
    lab.run(&format!("{learn} --reset false"))
        .exits(3)
        .says("the script is unchanged");
    lab.run(&format!("{learn} --reset 'cp seed users'"))
        .exits(0)
        .says("found no new rule");
    assert_eq!(lab.read("script.xml"), script);
    lab.replay(&site.url, "", 0);
}

#[test]
fn a_list_that_grows_is_learned_with_its_blind_spot_and_its_loose_rule_goes() {
    let lab = Lab::without_hub();
    sign_up(&lab);
    let loose = r#"<rule type="GET /all" json="$" is="list"/>"#;
    lab.write(
        "script.xml",
        lab.read("script.xml")
            .replacen("<case", &format!("{loose}\n<case"), 1),
    );
    let site = registry(lab.path("users"), true);
    let replay = |users: &str, code| {
        lab.write("users", users);
        lab.replay(&site.url, "", code)["causes"]
            .get(0)
            .map(|one| one["cause"].clone())
            .unwrap_or_default()
    };
    replay("bo\n", 0);
    lab.write("users", "bo\ncy\n");
    lab.run(&format!(
        "script learn script.xml --allow-writes --target {}",
        site.url
    ))
    .exits(0)
    .says("cannot catch too many or too few items like this one")
    .says("lists grew in GET /all")
    .says("learn with --reset COMMAND")
    .says(&format!("allowed more than was seen:\n  {loose}"));
    replay("bo\ncy\nann\nann\n", 0);
    assert_eq!(replay("cy\nbo\n", 1), "`$` is in another order");
    assert_eq!(replay("bo\n", 1), "`$` has lost an item");
    lab.run("script accept script.xml --from 4").exits(0);
    replay("bo\nann\n", 0);
}

#[test]
fn accepting_a_lost_item_takes_out_the_rule_for_its_place() {
    let lab = Lab::without_hub();
    let rule = r#"<rule json="$[0]" is="whole"/></case>"#;
    lab.script(&case("GET /", 200, r#"[1,"a",12]"#).replace("</case>", rule));
    lab.replay(&Site::start(|_| Reply::ok("[12]")).url, "", 1);
    lab.run("script accept script.xml --from 1").exits(0);
    lab.replay(&Site::start(|_| Reply::ok("[13]")).url, "", 1);
}

#[test]
fn no_secret_of_a_script_or_of_an_answer_reaches_the_results_and_accepting_keeps_the_scripts() {
    let lab = Lab::without_hub();
    let kept = format!(r#"{{"jwt":"{JWT}","price":12}}"#);
    lab.script(
        &(case("GET /a?api_key=typed-4711", 200, &kept).replacen("/a?api_key=typed-4711", "a", 1)
            + &case("GET /b", 200, "fine")),
    );
    let site = Site::start(move |visit| match &*visit.line {
        "GET /b" => Reply::ok("Authorization: Bearer fresh-0815\n")
            .status(502)
            .header("set-cookie", "sid=fresh-0816"),
        _ => Reply::ok(kept.replace("12}", r#"13,"password":"fresh horse"}"#)),
    });
    assert_has(lab.replay(&site.url, "", 1), "`$.password` is new");
    for secret in ["fresh", "typed-4711", JWT] {
        assert_eq!(lab.files_with("out", secret), [""; 0], "{secret}");
    }
    lab.run("script accept script.xml --from 1").exits(0);
    assert_has(lab.read("script.xml"), JWT);
    assert!(!lab.read("script.xml").contains("fresh"));
    lab.replay(&site.url, "", 0);
}

#[test]
fn a_page_must_show_the_id_that_its_replay_got_and_fresh_tokens_as_keys_stay_out_of_all_files() {
    let lab = Lab::without_hub();
    let made = case("POST /orders", 200, r#"{"id":{{ order_id }}}"#)
        .replace("</case>", r#"<link name="order_id" json="$.id"/></case>"#);
    let page = case("GET /orders/ID", 200, "Order 7").replace("ID", "{{order_id}}");
    lab.script(&(made + &page + &case("GET /sessions", 200, r#"{"sessions":{}}"#)));
    let (last, lag) = (AtomicUsize::new(7), lab.path("lag"));
    let site = Site::start(move |visit| match (&*visit.line, last.load(SeqCst)) {
        ("POST /orders", _) => Reply::ok(json!({"id": last.fetch_add(1, SeqCst) + 1}).to_string()),
        ("GET /sessions", id) => {
            Reply::ok(json!({"sessions": {format!("fresh{id}a1b2c3d4e5"): "ann"}}).to_string())
        }
        (_, id) => Reply::ok(format!("Order {}", id - usize::from(lag.exists()))),
    });
    lab.run(&format!(
        "script learn script.xml --allow-writes --target {}",
        site.url
    ))
    .exits(0);
    lab.replay(&site.url, "", 0);
    lab.write("lag", "");
    assert_has(
        lab.replay(&site.url, "", 1),
        "the text no longer has `Order {{ order_id }}`",
    );
    assert_eq!(lab.files_with("out", "fresh"), [""; 0]);
    assert!(!lab.read("script.xml").contains("fresh"));
}
