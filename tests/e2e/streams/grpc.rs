//! Loads of gRPC calls.

use serde_json::json;

use super::{FIXTURES, Servers, counts};
use crate::harness::{Lab, assert_has};

#[test]
#[ignore = "needs Python's grpcio"]
fn the_schema_comes_from_reflection_a_proto_file_or_a_descriptor_set() {
    let servers = Servers::start();
    for (server, flags) in [
        ("grpc://$GRPC", ""),
        ("grpcs://$GRPCS", "--cacert $FOLDER/authority.pem"),
        (
            "grpc://$GZIP",
            "--proto $PROTO/shop.proto -H 'grpc-encoding: gzip'",
        ),
        (
            "grpc://$GZIP",
            "--proto $FOLDER/shop.protoset -H 'Connection: keep-alive'",
        ),
    ] {
        let body = r#"--body '{"size": 5000}' --until xxxx"#;
        let load = servers.load(&format!("{server}/shop.Shop/Get -n 3 {body} {flags}"), 0);
        assert_eq!(load["statuses"], json!({ "0": 3 }), "{server} {flags}");
    }
    for (arguments, words) in [
        ("$GZIP/shop.Shop/Get", "reflection cannot be used"),
        ("$GRPC/shop.Shop/Take", "has no method /shop.Shop/Take"),
        (r#"$GRPC/shop.Shop/Get --body '{"cuont": 1}'"#, "cuont"),
    ] {
        assert_has(
            &servers.load(&format!("-n 1 grpc://{arguments}"), 1)["samples"],
            words,
        );
    }
}

#[test]
#[ignore = "needs Python's grpcio"]
fn a_call_is_judged_by_its_status_even_after_its_messages() {
    let servers = Servers::start();
    let call = |rest| format!("-n 1 grpc://$GRPC/shop.Shop/{rest}");
    for (rest, cause) in [
        (r#"Get --body '{"status": 5}'"#, "status NOT_FOUND"),
        (
            r#"List --body '{"count": 2, "status": 13}'"#,
            "status INTERNAL",
        ),
        ("Get --status 5", "status OK"),
        (r#"List --body '{"count": 2}' --events 3"#, "too few events"),
        (r#"Get --body '{"size": 17000000}'"#, "message too large"),
    ] {
        servers.fails(&call(rest), cause);
    }
    let load = servers.load(&call(r#"Get --body '{"status": 5}' --status 5"#), 0);
    assert_eq!(load["statuses"], json!({ "5": 1 }));

    let endless = r#"grpc://$GRPC/shop.Shop/List --body '{"count": -1, "pause": 0.05}' -d 1s"#;
    servers.load(endless, 0);
    servers.load(&format!("{endless} --status 5"), 1);
}

#[test]
#[ignore = "needs Python's grpcio"]
fn a_journey_makes_all_four_kinds_of_call() {
    let steps = r#"
        { request = 'GRPC /shop.Shop/Echo', headers.x-shelf = 'top', json = { item_name = 'é', count = 2 }, expect = { json.'$.itemName' = 'é', headers = { x-shelf = 'top', x-end = 'yes' } }, extract.count.json = '$.count' },
        { request = 'GRPC /shop.Shop/List', json.count = '{{ count }}', stream.each.json.'$.count'.below = 2 },
        { request = 'GRPC /shop.Shop/Sum', body = '{"count": {{ count }}} {"count": 5}', expect.json.'$.count' = 7 },
        { request = 'GRPC /shop.Shop/Chat', body = '{"word": "a"} {"word": "b"} {}', expect.json.'$.word' = 'b' },
    "#;
    let servers = Servers::start();
    let load = servers.lab("grpc://$GRPC", "", steps).run_plan("", 0);
    assert_eq!(load["statuses"], json!({ "0": 4 }));
    assert_eq!(
        counts(&load, ["messages_sent", "messages_received", "first_event"]),
        [6.0, 6.0, 2.0]
    );
}

#[test]
fn a_call_that_cannot_work_is_refused_before_the_load() {
    let lab = Lab::without_hub();
    for (rest, words) in [
        ("Gte", "did you mean `/shop.Shop/Get`?"),
        (r#"Get --body '{"cuont": 1}'"#, "cuont"),
        ("Get --body '{} {}'", "the method takes one"),
        ("Get --status 200", "a number from 0 to 16"),
        ("Get -X POST", "POST cannot be sent"),
        (
            "Get -H 'grpc-encoding: br'",
            "use gzip, deflate or identity",
        ),
        ("List --events 1 --status 5", "left early has no status"),
    ] {
        let proto = format!("--proto {FIXTURES}/proto/shop.proto");
        let output = lab.run(&format!("load {proto} grpc://127.0.0.1:1/shop.Shop/{rest}"));
        output.fails_in_a_sentence(2, words);
    }
}

#[test]
#[ignore = "needs Node's ws"]
fn an_answer_does_not_pass_without_the_status_ok() {
    let servers = Servers::of("node", "server.cjs");
    for call in ["Get", "Get --events 1", "Get --until count", "Echo", "List"] {
        let arguments = format!("-n 1 --proto $PROTO/shop.proto grpc://$H2/shop.Shop/{call}");
        servers.fails(&arguments, "status INTERNAL");
    }
}
