//! TOML's and serde's complaints, in a person's words.

use testrig_plan::{Invalid, suggest};

/// Turns serde's wording, which speaks of Rust, into a problem and advice.
pub(crate) fn reword(message: &str) -> Invalid {
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown field") {
        let key = quoted.next().unwrap_or_default();
        let known: Vec<_> = quoted.collect();
        let advice = match (home_of(key), table_of(key)) {
            _ if known.contains(&"equals") => {
                format!("{}; a JSONPath is one key, in quotes", suggest(key, &known))
            }
            _ if known.contains(&"over") => {
                "write a stage like { users = 5, over = \"30s\" }".to_owned()
            }
            (Some(home), _) => home.to_owned(),
            (_, Some(table)) => format!("move it under [{table}]"),
            _ => suggest(key, &known),
        };
        return Invalid::new(format!("unknown key `{key}`"), advice);
    }
    if message.starts_with("unknown variant") {
        let word = quoted.next().unwrap_or_default();
        let advice = suggest(word, &quoted.collect::<Vec<_>>());
        return Invalid::new(format!("`{word}` is not a choice here"), advice);
    }
    if message.starts_with("missing field") {
        let key = quoted.next().unwrap_or_default();
        let advice = format!("add a line that starts with `{key} =`");
        return Invalid::new(format!("the key `{key}` is missing"), advice);
    }
    if let Some((problem, advice)) = message.rsplit_once('\n') {
        return Invalid::new(problem, advice);
    }
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return Invalid::new(message, "correct this value");
    };
    let expected = match expected {
        "i64" | "u32" | "u64" => "a whole number, without quotes",
        "a nonzero u32" | "a nonzero u64" => "a whole number of 1 or more, without quotes",
        "u8" => "a whole number from 0 to 255, without quotes",
        "f64" => "a number, without quotes",
        "a string" | "path string" => "text in quotes",
        "a boolean" => "true or false",
        "a map" => "a table, such as { name = \"value\" }",
        "a sequence" => {
            "a list: [\"a\", \"b\"] for values, double brackets for tables, as in [[load.scenario]]"
        }
        other => other,
    };
    let found = match found.split_once(": ").map_or(found, |(_, found)| found) {
        "map" => "a table",
        "sequence" => "a list",
        other => other,
    };
    let problem = format!("{found} does not fit here");
    Invalid::new(problem, format!("write {expected}"))
}

/// The table that a key belongs to, if people are apt to leave that out.
pub(crate) fn table_of(key: &str) -> Option<&'static str> {
    Some(match key {
        "users" | "rate" | "stages" | "duration" | "iterations" | "think" | "thresholds"
        | "warmup" | "arrivals" | "max_users" | "seed" | "find_capacity" => "load",
        "version"
        | "cookies"
        | "compression"
        | "new_connections"
        | "other_servers"
        | "resolve"
        | "users_per_connection" => "http",
        "command" | "adapter" | "schedule" | "bucket_size" | "slots" | "retries" | "fail_fast"
        | "diagnose" | "coverage" | "split" | "filter" | "quarantine" | "quarantine_file" => {
            "tests"
        }
        "script" | "configfile" | "testname" | "testnumber" | "ignorecontent" | "numthreads"
        | "numiterations" => "replay",
        "generator" | "executors" | "protocol" | "shrink_walks" | "shrink_time" => "model",
        "files" | "setup" | "cleanup" | "env" => "deploy",
        "select" | "matrix" | "monitor" | "processes" => "agents",
        "insecure" | "cacert" | "cert" | "key" => "tls",
        _ => return None,
    })
}

/// Advice for a key that people put in the wrong table, or know by another name.
fn home_of(key: &str) -> Option<&'static str> {
    Some(match key {
        "target" | "secondary" | "hub" => "move it to the top of the file, above every table",
        "timeout" => "use `request` or `test`, under [timeouts]",
        "think" => "move it under [load] or [[load.scenario]]",
        "step" | "steps" => "start a step with [[load.scenario.step]], after [[load.scenario]]",
        "vus" | "connections" => "use `users`, under [load]",
        "requests" => "for a number of requests, use `iterations` under [load]",
        "check" | "checks" | "assert" | "status" => {
            "write it in a step, as in expect = { status = 200 }"
        }
        "sleep" | "wait_time" => "use `think`",
        "pacing" => "use `pace`, under [[load.scenario]]",
        "when" | "condition" => "use `if`, in a step",
        "url" | "method" => "write both in a step, as in request = \"GET /items\"",
        _ => return None,
    })
}
