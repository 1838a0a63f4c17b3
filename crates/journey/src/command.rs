//! One iteration of a scenario that is a command.

use testrig_http::{Driver, Ending, Exchange, Outcome, Record, Scope};
use testrig_os::guard::Mode;
use testrig_plan::{Template, Words};
use testrig_protocol::{Cause, units};

use crate::context::Context;

pub(crate) struct Command {
    /// The command as the plan shows it, with its credentials sealed.
    pub shown: Words,
    pub words: Vec<Template>,
    pub step: usize,
}

impl Command {
    pub async fn run(&self, context: &Context, scope: &Scope, driver: &mut impl Driver) -> Ending {
        let Some(start) = driver.admit(self.step).await else {
            return Ending::Interrupted;
        };
        let (outcome, detail, texts) = self.execute(context, scope).await;
        let mut record = Record::of_texts(Exchange::bare(outcome, start), detail, texts);
        record.user = Some((scope, None));
        driver.record(record);
        if outcome.is_failure() {
            Ending::Failed
        } else {
            Ending::Passed
        }
    }

    /// Returns the outcome, more on a failure, and the command with its output.
    async fn execute(&self, context: &Context, scope: &Scope) -> (Outcome, String, [String; 2]) {
        let words = self.words.iter().enumerate();
        let words = words.map(|(at, word)| scope.word(word, self.shown.is_script(at)));
        let words = words.collect::<Result<Vec<_>, _>>();
        let (Ok(words), Some(program)) = (&words, &context.program) else {
            let texts = [self.shown.to_string(), String::new()];
            return (
                Outcome::Error(Cause::Unfilled),
                words.err().unwrap_or_default(),
                texts,
            );
        };
        let mut program = program.with(words);
        program.set("TESTRIG_USER", scope.user.to_string());
        program.set("TESTRIG_ITERATION", scope.iteration.to_string());
        let finished = program
            .run(Mode::Merged, context.longest_command, |_| {})
            .await;
        let (outcome, detail) = match &finished.exit {
            _ if finished.is_success() => (Outcome::Done, String::new()),
            Some(exit) => (Outcome::Error(Cause::Command), format!("it {exit}")),
            None => (Outcome::Error(Cause::CommandTimeout), String::new()),
        };
        (
            outcome,
            detail,
            [words.join(" "), units::without_colour(&finished.output)],
        )
    }
}
