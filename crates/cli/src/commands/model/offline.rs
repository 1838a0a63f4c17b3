//! `testrig model check` and `paths`, which need no executor.

use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use testrig_model::{Document, Findings, Graph, watched};
use testrig_plan::Work;
use testrig_planfile::{Draft, ModelFlags};
use testrig_protocol::Verdict;
use testrig_protocol::units::{count, counted, printable};

use crate::failure::{Failure, Outcome};
use crate::layers::Checked;
use crate::output::{print, tell};

pub fn check(files: &[PathBuf], generator: Option<&str>, dot: bool) -> Outcome {
    let document = Document::read(files)?;
    let (vertices, edges) = document.size();
    let models = counted(document.count_models() as u64, "model");
    let noun = if vertices == 1 { "vertex" } else { "vertices" };
    let name = document.names.name.clone();
    let size = format!(
        "{models}, {} {noun} and {}",
        count(vertices as u64),
        counted(edges as u64, "edge")
    );
    let (graph, generator) = (Graph::new(document)?, generator.map(str::to_owned));
    let drawing = dot.then(|| testrig_model::dot(&graph, None));
    let found = watched(move || testrig_model::check(&graph.into(), generator.as_deref()));
    let found = found.unwrap_or_else(|fault| Findings {
        faults: vec![fault],
        ..Findings::default()
    });
    let last = match found.faults.len() {
        0 if found.is_doubtful => format!("{name} may be fine: {size}"),
        0 => format!("{name} is fine: {size}"),
        faults => format!("{name} has {}: {size}", counted(faults as u64, "fault")),
    };
    let notes = found.notes.iter().map(|note| format!("note: {note}"));
    let lines = found.faults.iter().cloned().chain(notes).chain([last]);
    let text = String::from_iter(lines.map(|line| printable(&line) + "\n"));
    if let Some(drawing) = drawing {
        print(drawing)?;
        tell(text);
    } else {
        print(text)?;
    }
    match found.faults.is_empty() {
        true => Ok(Verdict::Passed.exit_code().into()),
        false => Ok(Verdict::Failed.exit_code().into()),
    }
}

pub(super) fn paths(files: &[PathBuf], flags: ModelFlags) -> Outcome {
    let document = Document::read(files)?;
    let mut draft = Draft::from_model(document.facts());
    let is_seeded = flags.seed.or(document.seed).is_some();
    draft.apply(flags.into())?;
    let Work::Model(model) = Checked::new(draft)?.plan.work else {
        unreachable!("it was made of a model")
    };
    if !is_seeded {
        tell(format!("seed {}", model.seed));
    }
    let graph = Graph::new(document)?;
    let (walked, written) = watched(move || {
        let (mut stdout, mut written) = (BufWriter::new(std::io::stdout()), Ok(()));
        let walked = testrig_model::walk(graph, &model, |name| {
            written = writeln!(stdout, "{}", printable(name));
            written.is_ok()
        });
        (walked, written.and(stdout.flush()))
    })
    .map_err(Failure::incomplete)?;
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => walked
            .map(|()| ExitCode::SUCCESS)
            .map_err(Failure::incomplete),
    }
}
