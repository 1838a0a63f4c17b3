//! TestOptimal's agent protocol, spoken by plain `curl`.

use std::process::Command;

use crate::harness::{Lab, Network, Process, assert_has, until};

struct Server {
    lab: Lab,
    url: String,
}

impl Server {
    /// Starts the hub, and returns the protocol's address.
    fn listen(lab: &mut Lab, flags: &str) -> String {
        let greeting = lab.start_hub(&format!(
            "--listen 127.0.0.1:0 --mbt-listen 127.0.0.1:0 {flags}"
        ));
        let mut words = greeting.split_whitespace();
        words
            .find(|word| word.ends_with("/MbtSvr/"))
            .unwrap()
            .to_owned()
    }

    fn start(flags: &str) -> Self {
        let mut lab = Lab::without_hub();
        let url = Self::listen(&mut lab, flags);
        lab.door("");
        lab.run("model add door.json").exits(0);
        Self { lab, url }
    }

    fn curl(&self, from: &str, parameters: &str) -> Process {
        let flags = [
            "--silent",
            "--noproxy",
            "*",
            "--interface",
            from,
            "--write-out",
            " %{http_code}",
        ];
        Process::start(
            Command::new("curl")
                .args(flags)
                .arg(format!("{}{parameters}", self.url)),
        )
    }

    #[track_caller]
    fn ask_from(&self, from: &str, parameters: &str, status: u16) -> String {
        let reply = self.curl(from, parameters).finish().exits(0).stdout;
        reply
            .strip_suffix(&format!(" {status}"))
            .unwrap_or_else(|| panic!("{reply}"))
            .to_owned()
    }

    #[track_caller]
    fn ask(&self, parameters: &str, status: u16) -> String {
        self.ask_from("127.0.0.1", parameters, status)
    }

    fn exec(&self, role: &str) -> String {
        format!(
            "app=client&action=exec&userid=me&password={}&model=Door",
            self.lab.read(&format!("hub/tokens/{role}")).trim()
        )
    }

    fn register(&self) -> String {
        format!(
            "app=agentsvc&action=nextCmd&agentID={}",
            self.ask("?app=agentsvc&action=regAgent&mbtFile=Door", 200)
        )
    }

    /// Answers each step from `first` on, and returns their names.
    fn walk(&self, next: &str, first: String, status: impl Fn(&str) -> &str) -> Vec<String> {
        let after = |step: &String| {
            Some(self.ask(
                &format!("{next}&result=so%20it+went&status={}", status(step)),
                200,
            ))
            .filter(|step| !step.is_empty())
        };
        std::iter::successors(Some(first), after).collect()
    }
}

#[test]
#[ignore = "needs curl"]
fn the_whole_sequence_works_with_curl() {
    let server = Server::start("");
    let next = server.register();
    let waiting = server.curl("127.0.0.1", &next);
    server.ask(&server.exec("admin"), 200);
    assert_eq!(waiting.finish().stdout, "launchApplication 200");
    let steps = server.walk(&next, "launchApplication".to_owned(), |_| "SUCCESS");
    assert_eq!(
        [&steps[1], &steps[steps.len() - 1]],
        ["e_Enter", "abortAUT"]
    );
    assert_eq!(
        [server.ask(&next, 200), server.ask(&server.register(), 200)],
        ["", ""]
    );
    assert_has(server.ask("app=client&action=stop", 200), "passed");
    assert_has(
        server.ask("?APP=Client&Action=Summary", 200),
        "5 of 5 edges",
    );
    server.ask("app=client&action=saveStat&desc=nightly%20%231", 200);
    server.ask("app=client&action=close", 200);
    server.ask("app=client&action=summary", 409);
    assert_eq!(server.lab.listed("1", "description"), "nightly #1");
    server.lab.run("runs attach 1").exits(0).says("nightly #1");

    server.ask(&server.exec("admin"), 200);
    let next = server.register();
    let steps = server.walk(&next, server.ask(&next, 200), |step| {
        if step == "v_Open" { "Fail" } else { "pass" }
    });
    assert_eq!(steps.iter().filter(|step| *step == "abortAUT").count(), 1);
    assert_has(
        server.ask("app=client&action=summary", 200),
        "failed: v_Open failed on 127.0.0.1: so it went",
    );
    assert_eq!(server.lab.execution("2")["failure"]["shrunk_steps"], 6);
}

#[test]
#[ignore = "needs curl"]
fn an_execution_belongs_to_the_address_that_started_it_with_a_token() {
    let server = Server::start("");
    server.ask("app=client&action=exec&password=guess&model=Door", 401);
    server.ask(&server.exec("viewer"), 403);
    server.ask(&server.exec("admin").replace("Door", "Gate"), 404);
    server.ask(&server.exec("admin"), 200);
    assert_has(server.ask(&server.exec("admin"), 409), "has run 1 open");
    server.ask_from("127.0.0.2", "app=client&action=stop", 409);
    server.ask(
        &format!("app=agentsvc&action=nextCmd&agentID={}", "0".repeat(32)),
        404,
    );
    let next = server.register();
    server.ask(&next, 200);
    server.ask(&format!("{next}&status=maybe"), 400);
    assert_has(server.ask("app=client&action=stop", 200), "stopped");
    assert_eq!(
        server.walk(&next, String::new(), |_| "pass"),
        ["", "abortAUT"]
    );
    let log = server.lab.hub_log();
    assert!(
        log.contains("stopped run 1")
            && !log.contains("guess")
            && !log.contains(server.lab.read("hub/tokens/admin").trim()),
        "{log}"
    );
}

#[test]
#[ignore = "needs curl"]
fn a_step_has_passed_only_if_its_agent_says_so() {
    let server = Server::start("");
    server.ask(&server.exec("admin"), 200);
    let next = server.register();
    server.walk(&next, server.ask(&next, 200), |step| {
        if step == "v_Open" { "" } else { "pass" }
    });
    assert_has(
        server.ask("app=client&action=summary", 200),
        "v_Open failed on 127.0.0.1: its agent reported no status, only `so it went`",
    );
}

#[test]
#[ignore = "needs curl"]
fn a_failure_of_the_last_step_counts_after_the_run_has_passed() {
    let server = Server::start("");
    server.ask(&server.exec("admin"), 200);
    let next = server.register();
    while server.ask(&format!("{next}&status=pass"), 200) != "abortAUT" {}
    let verdict = || server.lab.listed("1", "verdict");
    until(verdict, |verdict| verdict == "passed");
    assert_eq!(server.ask(&format!("{next}&status=fail"), 200), "");
    until(verdict, |verdict| verdict == "failed");
}

#[test]
#[ignore = "needs curl"]
fn a_restarted_hub_takes_an_agents_report_on_its_step_in_hand() {
    for (status, verdict) in [("pass", "passed"), ("fail", "failed")] {
        let mut server = Server::start("");
        server.ask(&server.exec("admin"), 200);
        let next = server.register();
        server.ask(&next, 200);
        server.lab.kill_hub();
        server.url = Server::listen(&mut server.lab, "");
        server.lab.await_executors("1", &["dropped"]);
        let first = server.ask(&format!("{next}&status={status}"), 200);
        server.walk(&next, first, |_| "pass");
        until(|| server.lab.listed("1", "verdict"), |own| own == verdict);
    }
}

#[test]
#[ignore = "needs curl"]
fn a_workers_executor_speaks_it_to_a_bridge() {
    let lab = Lab::without_hub();
    lab.door("");
    lab.write(
        "agent.sh",
        r#"url="http://$1:$2/MbtSvr/app=agentsvc&action"
id=$(curl -s --noproxy '*' "$url=regAgent&mbtFile=$3")
while step=$(curl -s --noproxy '*' "$url=nextCmd&agentID=$id&status=$status") && [ -n "$step" ]; do
  echo "$3 $step" >> steps; status=pass; [ "$step" != e_Wait ] || status=fail
done"#,
    );
    for keys in [
        "command = 'sh agent.sh'\nprotocol = 'mbt'",
        "command = 'sh agent.sh {server} {port} {model}'",
    ] {
        lab.write("plan.toml", format!("[model]\nfile = 'door.json'\n{keys}"));
        lab.run("run plan.toml --out out").exits(1);
        assert_eq!(lab.result()["model"]["failure"]["shrunk_steps"], 7);
        assert!(lab.read("steps").ends_with("Door abortAUT\n"));
    }
    let agent = lab.read("agent.sh");
    for (trouble, says) in [
        ("status=", "reported no status"),
        ("status='pass&status=fail'", "several statuses"),
        ("exit 4", "exited with code 4"),
    ] {
        lab.write("agent.sh", agent.replace("status=fail", trouble));
        lab.run("run plan.toml")
            .exits(1)
            .says("e_Wait failed")
            .says(says);
    }
}

#[test]
#[ignore = "needs curl, and root"]
fn only_loopback_and_the_listed_addresses_are_served_in_namespaces() {
    let network = Network::new();
    ["10.9.0.1", "10.9.0.2"]
        .iter()
        .for_each(|address| _ = network.ip(&format!("address add {address} dev lo")));
    for (flags, listed) in [("", 403), ("--mbt-allow 10.9.0.1", 200)] {
        let server = Server::start(flags);
        for (from, status) in [("127.0.0.1", 200), ("10.9.0.1", listed), ("10.9.0.2", 403)] {
            server.ask_from(from, "app=agentsvc&action=regAgent&mbtFile=Door", status);
        }
    }
}
