//! One run of some kind, and its reported totals against what really happened.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testrig_bench::Owned;

use crate::rig::{Rig, until};
use crate::target::Target;

const KINDS: u32 = 7;
const SCRIPT: u32 = 5;
const STREAMS: u32 = 6;
const REQUESTS: u64 = 300;
const TESTS: usize = 90;

const MODEL: &str = r#"{"models": [{"name": "m", "startElementId": "a", "vertices": [{"id": "a", "name": "v_a"}, {"id": "b", "name": "v_b"}],
    "edges": [{"id": "1", "name": "e_on", "sourceVertexId": "a", "targetVertexId": "b"}, {"id": "2", "name": "e_back", "sourceVertexId": "b", "targetVertexId": "a"}]}]}"#;

pub struct Run {
    number: u32,
    /// The run's target has a fault that the run must not miss.
    is_faulty: bool,
    command: Owned,
}

impl Run {
    /// Submits a run, and returns once the hub has it.
    pub fn start(number: u32, rig: &Rig, target: &Target) -> Result<Self> {
        let folder = rig.home().join(format!("run-{number}"));
        let is_faulty = number % KINDS > 1 && number.is_multiple_of(3);
        let trace = folder.join("trace").display().to_string();
        let load = |extent: &str| {
            format!(
                "[load]\nusers = 6\n{extent}\n[[load.scenario]]\nstep = [{{ request = 'GET /{number}' }}]"
            )
        };
        let answer = if is_faulty { "no" } else { "ok" };
        let work = match number % KINDS {
            0 => load("duration = '3s'"),
            1 => load(&format!("iterations = {REQUESTS}")),
            2 => format!("[tests]\nlist = ['seq', '{TESTS}']\nrun = ['sh', '-c', 'sleep 0.1; echo $0 >> {trace}; [ $0 != {} ]', '{{id}}']", if is_faulty { 45 } else { 0 }),
            3 => format!("[replay]\nscript = 'script.xml'\nnumthreads = 6\nnumiterations = {}", REQUESTS / 6),
            STREAMS => format!(
                "[load]\nusers = 6\niterations = {}\n[[load.scenario]]\nstep = [
                    {{ request = 'GET /{number}?events' }},
                    {{ request = 'WS /socket', body = '/{number}', expect = {{ body = '{answer}' }} }}]",
                REQUESTS / 2
            ),
            _ => "[model]\nfile = 'model.json'\ncommand = ['sh', 'executor.sh']\ngenerator = 'random(edge_coverage(100) and length(150))'\nshrink_walks = 2".to_owned(),
        };
        let script = format!(
            r#"<script version="1"><case uuid="1"><request method="GET" path="/{number}"/><response status="200"><body>{answer}</body></response></case></script>"#
        );
        let k6 = format!(
            "import http from 'k6/http';
            import {{ check }} from 'k6';
            export const options = {{ vus: 6, iterations: {REQUESTS}, thresholds: {{ checks: ['rate==1'] }} }};
            export default () => check(http.get('{}/{number}'), {{ answer: (r) => r.body === '{answer}' }});",
            target.url
        );
        let executor = format!(
            r#"while read -r step; do sleep 0.04; echo "$step" >> {trace}; case $step in *e_back*) is={};; *) is=pass;; esac; echo "{{\"status\": \"$is\"}}"; done"#,
            if is_faulty { "fail" } else { "pass" }
        );
        fs::create_dir_all(folder.join("project"))?;
        for (name, text) in [
            ("plan.toml", format!("target = '{}'\n{work}", target.url)),
            ("script.xml", script),
            ("script.js", k6),
            ("model.json", MODEL.to_owned()),
            ("executor.sh", executor),
        ] {
            fs::write(folder.join("project").join(name), text)?;
        }
        let file = match number % KINDS {
            SCRIPT => "script.js",
            _ => "plan.toml",
        };
        let words = format!("run run-{number}/project/{file} --out run-{number}/out");
        let mut command = Owned(rig.command(&words, &format!("run-{number}/log"))?.spawn()?);
        until("the run to be submitted", || {
            let is_submitted = fs::read_to_string(folder.join("log"))?.contains("was submitted");
            Ok((is_submitted || command.0.try_wait()?.is_some()).then_some(()))
        })?;
        Ok(Self {
            number,
            is_faulty,
            command,
        })
    }

    /// Waits for the run's end, and returns its kind and verdict.
    pub fn check(&mut self, rig: &Rig, target: &Target) -> Result<String> {
        let status = until("the run to end", || Ok(self.command.0.try_wait()?))?;
        let folder = rig.home().join(format!("run-{}", self.number));
        let bytes = fs::read(folder.join("out/result.json"));
        let bytes = bytes.with_context(|| format!("no result after {status}"))?;
        let result: Value = serde_json::from_slice(&bytes)?;
        let [kind, verdict] =
            ["kind", "verdict"].map(|key| result[key].as_str().unwrap_or_default());
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        let verdicts = ["passed", "failed", "", "incomplete", "invalid"];
        let meant = status.code().and_then(|code| verdicts.get(code as usize));
        ensure!(meant == Some(&verdict), "{verdict} with {status}");
        // A threshold that fails while an agent is frozen is named, but not blamed on the target.
        let gives = |words: &str| result["reasons"].to_string().contains(words);
        let is_in_doubt = verdict == "invalid" && gives("was frozen with") && gives("did not hold");
        ensure!(
            (verdict == "failed" || is_in_doubt && self.is_faulty) == self.is_faulty,
            "it is {verdict}"
        );

        let seen = target.seen(&format!("/{}", self.number));
        let trace = fs::read_to_string(folder.join("trace")).unwrap_or_default();
        let is_exact = list(&result["agents"])
            .iter()
            .all(|agent| agent["lost"] == false);
        let has_passed = verdict == "passed";
        match kind {
            "load" => {
                let load = &result["load"];
                let requests = |one: &Value| count(&one["requests"]);
                let sum = |all: &Value| list(all).iter().map(requests).sum::<u64>();
                let counted = count(&load["requests"]);
                ensure!(
                    counted == seen || counted < seen && load["exact"] == false,
                    "it counts {counted} of {seen}"
                );
                ensure!(
                    [sum(&load["timeline"]), sum(&result["agents"])] == [counted; 2],
                    "its parts do not add up to {counted}"
                );
                ensure!(
                    load["asked"]["iterations"].is_null()
                        || seen <= REQUESTS && (!has_passed || 100 * seen >= 95 * REQUESTS),
                    "it made {seen} requests"
                );
            }
            "replay" => {
                let counted = count(&result["replay"]["cases"]);
                ensure!(
                    seen <= REQUESTS && (counted == seen || counted < seen && !is_exact),
                    "it counts {counted} of {seen}"
                );
                ensure!(
                    !has_passed || counted == REQUESTS,
                    "it passed with {counted} cases"
                );
            }
            "tests" => {
                let (tests, ran) = (list(&result["tests"]), BTreeSet::from_iter(trace.lines()));
                let ids = BTreeSet::from_iter(tests.iter().filter_map(|test| test["id"].as_str()));
                ensure!(
                    tests.len() == TESTS && ids.len() == TESTS && ids == ran,
                    "{} results, and {} tests ran",
                    tests.len(),
                    ran.len()
                );
                let others = tests.iter().filter(|test| test["outcome"] != "passed");
                let is_right = others.count() == usize::from(self.is_faulty);
                ensure!(is_right, "a test has a wrong outcome");
            }
            _ => ensure!(
                self.is_faulty
                    || has_passed
                        && trace.contains("e_back")
                        && count(&result["model"]["steps"]) as usize <= trace.lines().count(),
                "its steps were not taken"
            ),
        }
        fs::remove_dir_all(folder)?;
        let kind = match self.number % KINDS {
            SCRIPT => "script",
            STREAMS => "streams",
            _ => kind,
        };
        Ok(format!("{kind} {verdict}"))
    }
}
