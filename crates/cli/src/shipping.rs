//! Getting a plan's files to the hub, with a progress bar.

use indicatif::{ProgressBar, ProgressStyle};
use testrig_client::{Access, Client};
use testrig_plan::{Plan, Secrets};
use testrig_planfile::Sources;
use testrig_submit::{Error, Shipment, Step};

use crate::failure::{Failure, Outcome};
use crate::output::tell;

const TEMPLATE: &str = "uploading {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left";

pub async fn ship(
    plan: (&mut Plan, &mut Secrets),
    sources: &Sources,
    rig: (&Access, &mut Client, bool),
) -> Outcome<Shipment> {
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
    // The bar draws only on a terminal.
    let bar = ProgressBar::no_length().with_style(style.progress_chars("━━─"));
    let show = |step| match step {
        Step::Building => tell("building the tests"),
        Step::Uploading(done, all) => bar.update(|state| {
            state.set_len(all);
            state.set_pos(done);
        }),
        Step::Note(note) => {
            if bar.length().is_some() {
                bar.finish_and_clear();
            }
            tell(note);
        }
    };
    let shipped = testrig_submit::ship(plan, sources, rig, show).await;
    bar.finish_and_clear();
    shipped.map_err(|error| match error {
        Error::Hub(error) => error.into(),
        error => Failure::bad_input(error),
    })
}
