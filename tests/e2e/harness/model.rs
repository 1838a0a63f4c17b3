//! Models and executors for the tests to use.

use serde_json::{Value, json};

use super::Lab;

/// It logs each step's name to `$LOG` or `steps`. `RULE` may set `status`, from `$name` and `$seen`.
const EXECUTOR: &str = r#"echo $$ >> "$TESTRIG_HOME/pids"
while read -r line; do
  name=${line#*'"name":"'}; name=${name%%'"'*}; seen="$seen $name"; status=pass
  echo "$name" >> "$TESTRIG_HOME/${LOG:-steps}"
  RULE
  echo "{\"status\": \"$status\", \"result\": \"it is broken\"}"
done
"#;

impl Lab {
    /// Writes `door.json`, a model named Door, and `run.sh`, an executor with a rule.
    pub fn door(&self, rule: &str) {
        let edge = |id: u32, name: &str, from: &str, to: &str, guard: &str, action: &str| json!({ "id": format!("e{id}"), "name": name, "sourceVertexId": from, "targetVertexId": to, "guard": guard, "actions": [action] });
        let edges = [
            edge(0, "e_Enter", "", "shut", "", "knocks = 0"),
            edge(1, "e_Knock", "shut", "shut", "", "knocks++"),
            edge(2, "e_Open", "shut", "open", "knocks > 0", ""),
            edge(3, "e_Wait", "open", "open", "", ""),
            edge(4, "e_Close", "open", "shut", "", "knocks = 0"),
        ];
        let vertices = json!([{ "id": "shut", "name": "v_Shut" }, { "id": "open", "name": "v_Open", "requirements": ["it opens"] }]);
        let model = json!({ "name": "Door", "generator": "random(edge_coverage(100))", "startElementId": "e0", "vertices": vertices, "edges": edges });
        self.write("door.json", json!({ "models": [model] }).to_string());
        self.write("run.sh", EXECUTOR.replace("RULE", rule));
    }

    /// The `model` of a run so far.
    pub fn execution(&self, run: &str) -> Value {
        self.run(&format!("runs show {run} --json")).json()["model"].take()
    }

    #[track_caller]
    pub fn await_executors(&self, run: &str, states: &[&str]) {
        let look = || {
            Vec::from_iter(
                self.execution(run)["executors"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|one| one["state"].clone()),
            )
        };
        super::until(look, |seen| seen == states);
    }
}
