//! One run of each kind at once, for a fault to hit them all. They go slowly until they are to finish.
//!
//! Each kind has its own workers, such as `load-a` and `load-b`.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::{Lab, Process, Reply, Site, case, until};

const KINDS: [&str; 4] = ["load", "tests", "replay", "model"];
const PACE: Duration = Duration::from_millis(400);
const USERS: usize = 4;
const REQUESTS: usize = 1200;
const TESTS: usize = 300;

/// What a fault may cost.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Nothing,
    /// The requests that a lost worker held. No test and no step.
    Requests,
}

pub struct Mix {
    site: Site,
    home: PathBuf,
    commands: Vec<Process>,
}

impl Mix {
    /// One for each kind.
    pub fn workers(lab: &Lab, letter: &str, flags: &str) -> [Process; 4] {
        KINDS.map(|kind| {
            lab.worker(
                &format!("{kind}-{letter}"),
                &format!("--attr for={kind} --slots 1 {flags}"),
            )
        })
    }

    pub fn start(lab: &Lab) -> Self {
        Self::start_at(lab, "127.0.0.1:0")
    }

    /// Returns once all are under way.
    pub fn start_at(lab: &Lab, address: &str) -> Self {
        let hurry = lab.path("hurry");
        let site = Site::listen(address, None, move |_| {
            Reply::ok("{}").after(if hurry.exists() { Duration::ZERO } else { PACE })
        });
        let dawdle = r#"[ -e "$TESTRIG_HOME/hurry" ] || sleep 0.4"#;
        lab.door(dawdle);
        lab.shell_suite(
            &format!("seq {TESTS}"),
            &format!("cd $TESTRIG_HOME; echo $$ >> pids; {dawdle}; echo $1 >> ended"),
            "",
        );
        lab.script(&case("GET /replay", 200, "{}"));
        let target = format!("target = '{}'\n", site.url);
        let plans = [
            format!("{target}[load]\nusers = {USERS}\niterations = {REQUESTS}\n[[load.scenario]]\nstep = [{{ request = 'GET /load' }}]"),
            lab.read("plan.toml"),
            format!("{target}[replay]\nscript = '../script.xml'\nnumthreads = {USERS}\nnumiterations = {}", REQUESTS / USERS),
            "[model]\nfile = '../door.json'\ncommand = ['sh', 'run.sh']\ngenerator = 'random(edge_coverage(100) and length(400))'".to_owned(),
        ];
        lab.write("project/run.sh", lab.read("run.sh"));
        KINDS
            .iter()
            .zip(plans)
            .for_each(|(kind, plan)| lab.write(&format!("project/{kind}.toml"), plan));
        let commands = KINDS.map(|kind| {
            lab.start(&format!(
                "run project/{kind}.toml --select for={kind} --out {kind}"
            ))
        });
        commands
            .iter()
            .for_each(|command| _ = command.await_text("was submitted"));
        let mix = Self {
            site,
            home: lab.path(""),
            commands: commands.into(),
        };
        mix.await_progress();
        mix
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.join(name)).unwrap_or_default()
    }

    /// As the target and the tests have seen it.
    fn progress(&self) -> [usize; 4] {
        [
            self.site.count("GET /load"),
            self.read("ended").lines().count(),
            self.site.count("GET /replay"),
            self.read("steps").lines().count(),
        ]
    }

    #[track_caller]
    pub fn await_progress(&self) {
        let before = self.progress();
        until(
            || self.progress(),
            |now| {
                now.iter()
                    .zip(before)
                    .all(|(&now, before)| now >= before + 3)
            },
        );
    }

    /// Until no request has come for so many seconds.
    #[track_caller]
    pub fn await_pause(&self, seconds: u64) {
        until(
            || self.site.visits().last().unwrap().at.elapsed(),
            |silence| silence.as_secs() >= seconds,
        );
    }

    /// Each command must say it.
    #[track_caller]
    pub fn await_text(&self, text: &str) {
        self.commands
            .iter()
            .for_each(|command| _ = command.await_text(text));
    }

    /// Lets them finish, checks their totals, and returns their results.
    #[track_caller]
    pub fn finish(mut self, lab: &Lab, loss: Loss) -> [Value; 4] {
        // A user starts a request at most once in each pace. One more pace allows for late arrivals.
        let starts = Vec::from_iter(
            self.site
                .visits()
                .into_iter()
                .filter(|visit| visit.line == "GET /load")
                .map(|visit| visit.at),
        );
        assert!(
            starts
                .windows(USERS * 7 + 1)
                .all(|window| window[USERS * 7] - window[0] > PACE * 5),
            "there was more load than was asked for"
        );
        lab.write("hurry", "");
        let outputs = Vec::from_iter(self.commands.drain(..).map(Process::finish));
        let results = KINDS.map(|kind| {
            self.read(&format!("{kind}/result.json"))
                .parse::<Value>()
                .unwrap_or_else(|_| panic!("{outputs:#?}"))
        });
        for ((kind, output), result) in KINDS.iter().zip(&outputs).zip(&results) {
            let is_allowed = match (output.code, result["verdict"].as_str().unwrap()) {
                (Some(0), "passed") => true,
                (Some(3), "incomplete") => {
                    loss == Loss::Requests && ["load", "replay"].contains(kind)
                }
                // On a busy machine, the rig's own delays show beside so quick a target.
                (Some(4), "invalid") => *kind == "load",
                _ => false,
            };
            assert!(is_allowed, "{output:#?}");
        }

        let ([load, tests, replay, model], [requests, _, cases, _]) = (&results, self.progress());
        for (result, counted, seen, least) in [
            (
                load,
                &load["load"]["requests"],
                requests,
                REQUESTS * 95 / 100,
            ),
            (replay, &replay["replay"]["matched"], cases, REQUESTS),
        ] {
            let counted = counted.as_u64().unwrap() as usize;
            let is_exact = result["agents"]
                .as_array()
                .unwrap()
                .iter()
                .all(|agent| agent["lost"] == false)
                && !result["warnings"].to_string().contains("bug in testrig");
            assert!(
                counted <= seen && seen <= REQUESTS && (counted == seen || !is_exact),
                "{counted} of {seen}: {result:#}"
            );
            assert!(
                counted
                    >= if loss == Loss::Nothing {
                        REQUESTS
                    } else if result["verdict"] == "passed" {
                        least
                    } else {
                        0
                    },
                "{result:#}"
            );
        }
        let ended = self.read("ended");
        assert_eq!(
            (
                &tests["suite"]["counts"]["passed"],
                std::collections::BTreeSet::from_iter(ended.lines()).len()
            ),
            (&TESTS.into(), TESTS)
        );
        assert_eq!(model["model"]["edges_covered"], model["model"]["edges"]);
        until(|| lab.survivors("pids"), Vec::is_empty);
        results
    }
}
