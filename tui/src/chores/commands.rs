//! Chores that run one of testrig's own commands.

use testrig_client::{Access, HUB_VARIABLE, TOKEN_VARIABLE};
use testrig_os::guard::{Exit, Mode, Program, THIS_BINARY, UNLIMITED};
use tokio::sync::oneshot;

use crate::console::Outcome;

/// It is the command that does it, so a plan starts just as it would from a shell.
pub(super) async fn start(access: Access, plan: &str, config: Option<String>) -> Outcome {
    let words = ["run", "--detach"]
        .map(str::to_owned)
        .into_iter()
        .chain(config.map(|path| format!("--config={path}")))
        .chain(["--", plan].map(str::to_owned));
    Ok(format!(
        "{plan} is submitted as run {}",
        command(access, words.collect()).await?
    ))
}

/// What one of this program's commands prints.
pub(super) async fn command(access: Access, words: Vec<String>) -> Outcome {
    let mut command = tokio::process::Command::new(THIS_BINARY);
    command.args(words);
    command
        .env(HUB_VARIABLE, access.hub.to_string())
        .env(TOKEN_VARIABLE, access.token.to_string());
    let output = command
        .stdin(std::process::Stdio::null())
        .output()
        .await
        .map_err(|error| error.to_string())?;
    let [text, why] = [output.stdout, output.stderr]
        .map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned());
    match output.status.success() {
        true => Ok(text),
        false => Err(why.trim_start_matches("error: ").to_owned()),
    }
}

/// Likewise, and under a guard, so that it cannot outlive the dashboard.
pub(super) async fn execute(
    access: Access,
    words: Vec<String>,
    stopped: oneshot::Receiver<()>,
) -> Outcome {
    let mut program = Program::in_folder(&std::env::current_dir().unwrap_or_default())
        .with([THIS_BINARY])
        .with(words);
    program.set(HUB_VARIABLE, access.hub.to_string());
    program.set(TOKEN_VARIABLE, access.token.to_string());
    let finished = tokio::select! {
     finished = program.run(Mode::Split, UNLIMITED, |_| {}) => finished,
     _ = stopped => return Ok("the execution was ended here".to_owned()),
    };
    match finished
        .aside
        .rsplit_once("error: ")
        .filter(|_| finished.output.is_empty())
    {
        Some((_, why)) => Err(why.trim().to_owned()),
        None if finished.is_success() => Ok("the execution has passed".to_owned()),
        None if finished.exit == Some(Exit::Code(1)) => Err("the execution has failed".to_owned()),
        None => Err("the execution has ended short of its goal".to_owned()),
    }
}
