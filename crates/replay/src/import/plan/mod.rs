//! The plan of a load: a journey from a recording, or a mix of requests from a log.

mod journey;
mod mix;

use testrig_plan::Invalid;
use testrig_planfile::Draft;

pub(super) use self::journey::of_journey;
pub(super) use self::mix::of_mix;

const MOST_STEPS: usize = 200;
const LARGEST: usize = 1 << 20;

pub struct Plan {
    pub text: String,
    /// The variables of the environment that it needs.
    pub secrets: Vec<String>,
    pub target: Option<String>,
    /// How many steps of a journey may change data.
    pub writes: usize,
}

impl Plan {
    /// What to check and to try next, for a plan in the file `name`.
    pub fn advice(&self, name: &str) -> String {
        let writes = match self.writes {
            0 => String::new(),
            1 => "1 step writes; ".to_owned(),
            many => format!("{many} steps write; "),
        };
        match &self.target {
            Some(target) => format!(
                "its target is {target}; {writes}check its target, and try `testrig run {name} --once`"
            ),
            None => format!("{writes}try `testrig run {name} --once --target URL`"),
        }
    }
}

/// `rest` follows the name and the target. The plan is read as a run would read it.
fn checked(name: &str, target: &str, rest: &str, secrets: Vec<String>) -> Result<Plan, Invalid> {
    let mut text = format!("name = {}\n", toml::Value::from(name));
    if !target.is_empty() {
        text += &format!("target = {}\n", toml::Value::from(target));
    }
    text += rest;
    let read = || {
        let mut draft = Draft::from_text("the plan", &text)?;
        if target.is_empty() {
            draft.set("target=http://127.0.0.1")?;
        }
        draft.finish()
    };
    let fault = match text.len() > LARGEST {
        true => Some("it would have over 1 MiB".to_owned()),
        false => read().err().map(|why| why.sentence()),
    };
    match fault {
        Some(why) => Err(Invalid::new(
            format!("this recording does not fit a plan ({why})"),
            "import it as a script",
        )),
        None => Ok(Plan {
            text,
            secrets,
            target: (!target.is_empty()).then(|| target.to_owned()),
            writes: 0,
        }),
    }
}
