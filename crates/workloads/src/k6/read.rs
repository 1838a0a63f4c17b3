//! Reading a script on the submitter's machine: its init code runs once, and shows its options and its files.

use std::rc::Rc;
use std::sync::Arc;

use testrig_bundle::{Bundle, Collector};
use testrig_k6::{Exception, Inspection, Location, Script, Settings, Vm};
use testrig_load::{Meter, Trace, UserId};
use testrig_plan::{
    Invalid, LoadScript, Metric, MetricSource, Outline, OutlinedScenario, ScriptRequest, Secrets,
    suggest,
};

use super::keys::Fault;
use super::options::{General, consolidate};
use super::{Shipped, environment, executors, network, thresholds};

/// A longer line of source would bury the message.
const LONGEST_SHOWN_LINE: usize = 200;

/// The place, and its line on the next, as in a compiler's message.
pub fn show(place: &Location) -> String {
    let (text, line) = (place.text.trim(), place.line);
    match text.len() {
        1..=LONGEST_SHOWN_LINE => {
            format!("{}:{line}: `{}`", place.file, testrig_secrets::blot(text))
        }
        _ => format!("{}:{line}", place.file),
    }
}

fn refusal(exception: &Exception) -> Invalid {
    let advice = (exception.location.as_deref()).map_or("mend the script".to_owned(), |place| {
        format!("see {}", show(place))
    });
    Invalid::new(exception.message.trim_start_matches("Error: "), advice)
}

fn placed(Fault(words, why): Fault, bundle: &Bundle) -> Invalid {
    match words
        .iter()
        .filter(|word| !word.is_empty())
        .find_map(|word| bundle.find(word))
    {
        Some(place) => Invalid::new(why.problem, format!("{}; see {}", why.advice, show(&place))),
        None => why,
    }
}

pub async fn read(
    request: &ScriptRequest,
    tell: &(dyn Fn(String) + Sync),
) -> Result<Outline, Invalid> {
    let process = environment::of_this_process();
    let mut env = if request.is_local {
        process.clone()
    } else {
        Default::default()
    };
    env.extend(request.env.clone());
    let mut secrets = environment::secrets(env.iter());
    secrets.0.extend(request.secrets.clone());

    let cache = testrig_os::folders::home().join("modules");
    let collector = Arc::new(Collector::new(&request.path, &cache));
    let settings = Settings {
        env: env.clone(),
        mask: secrets.mask(),
        ..Settings::default()
    };
    let script = Script::new(collector.clone(), settings)
        .map_err(|why| Invalid::new(why, "mend the script"))?;
    let printed = Rc::new(std::cell::RefCell::new(Vec::new()));
    let lines = printed.clone();
    let meter = Meter::traced(
        "init",
        Rc::new(move |trace| {
            if let Trace::Line(level, text) = trace
                && lines.borrow().len() < 1_000
            {
                lines.borrow_mut().push(format!("{level}: {text}"));
            }
        }),
    );
    let inspection = async {
        Vm::start(&script, UserId::default(), &meter)
            .await?
            .inspect()
            .await
    }
    .await;
    printed.take().into_iter().for_each(tell);
    let (inspection, bundle) = (inspection.map_err(|why| refusal(&why))?, collector.bundle());

    // Of this machine's variables, only those that the script names say anything about it.
    let named = || {
        env.iter()
            .filter(|(name, _)| request.env.contains_key(*name) || bundle.mentions(name))
    };
    // A short value of another variable would mask innocent words, but a script may print all of `__ENV`.
    secrets
        .0
        .retain(|_, value| testrig_secrets::is_distinct(value));
    secrets.0.extend(
        environment::secrets(named())
            .0
            .into_iter()
            .chain(request.secrets.clone()),
    );
    let shipped = Shipped {
        env: env.clone(),
        options: Default::default(),
        proxy: request.proxy.as_ref().map(testrig_plan::Target::as_typed),
        is_local: request.is_local,
        timeout: request.timeout,
        has_streams: inspection.has_streams,
    };
    let mut outline =
        outline(inspection, (request, &process), (shipped, &bundle), tell).map_err(|fault| {
            let Invalid { problem, advice } = placed(fault, &bundle);
            Invalid::new(secrets.mask().applied(&problem), advice)
        })?;
    outline.script.target = environment::target(named(), bundle.written_urls(), &secrets);
    let Secrets(secrets) = secrets;
    Ok(Outline { secrets, ..outline })
}

fn outline(
    inspection: Inspection,
    layers: (&ScriptRequest, &environment::Env),
    (mut shipped, bundle): (Shipped, &Bundle),
    tell: &(dyn Fn(String) + Sync),
) -> Result<Outline, Fault> {
    let (mut notes, mut warnings) = (Vec::new(), Vec::new());
    let mut keys = consolidate(inspection.options, layers, [&mut notes, &mut warnings])?;
    executors::expand_shortcuts(&mut keys, &mut warnings)?;
    shipped.options = keys.0.clone();
    let scenarios = executors::take_scenarios(&mut keys)?;
    let metrics = thresholds::take_metrics(&mut keys, &inspection.metrics)?;
    let general = General::take(&mut keys)?;
    network::take_settings(&mut keys)?;

    let has = |function: &str| inspection.functions.iter().any(|one| one == function);
    if let Some((facts, _)) = scenarios.iter().find(|(facts, _)| !has(&facts.exec)) {
        let advice = match &*facts.exec {
            "default" => {
                "add `export default function () { … }`, or name a function with `exec`".to_owned()
            }
            other => format!(
                "export it, or {}",
                suggest(
                    other,
                    &Vec::from_iter(inspection.functions.iter().map(String::as_str))
                )
            ),
        };
        let problem = format!(
            "the script exports no function `{}`, which the scenario {} runs",
            facts.exec, facts.name
        );
        return Err(Fault(
            vec![facts.exec.clone(), facts.name.clone()],
            Invalid::new(problem, advice),
        ));
    }
    let is_limited = |wanted: &dyn Fn(&Metric) -> bool| {
        metrics
            .iter()
            .any(|one| wanted(one) && !one.thresholds.is_empty())
    };
    let usual = [
        (
            // k6 has no metric for the failures of streams.
            shipped.has_streams || !is_limited(&|one| one.name == "http_req_failed"),
            "failed < 1%",
        ),
        (
            !is_limited(&|one| one.name == "checks") && bundle.mentions("check"),
            "failed_checks < 1%",
        ),
        (true, "exceptions == 0"),
    ];
    let outlined = scenarios.into_iter().map(|(facts, schedule)| OutlinedScenario {
        limits_drops: is_limited(&|one| matches!(&one.source, MetricSource::Dropped(own) if own.as_ref().is_none_or(|own| *own == facts.name))),
        reads_numbers: bundle.mentions("iterationInTest"),
        name: facts.name,
        schedule: Some(schedule),
    });
    let [setup, teardown] = general.once;
    notes
        .into_iter()
        .for_each(|note| tell(format!("note: {note}")));
    Ok(Outline {
        scenarios: outlined.collect(),
        setup: setup.filter(|_| has("setup")),
        teardown: teardown.filter(|_| has("teardown")),
        usual_thresholds: usual
            .into_iter()
            .filter(|one| one.0)
            .flat_map(|one| one.1.parse())
            .collect(),
        script: LoadScript {
            has_summary: has("handleSummary"),
            trend_figures: general.trend_figures,
            metrics,
            ..LoadScript::default()
        },
        contents: shipped.to_bytes(bundle),
        warnings,
        secrets: Default::default(),
    })
}
