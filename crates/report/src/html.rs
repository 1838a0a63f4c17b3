//! A page as one HTML file that needs no other. The template escapes all that it is given.

use minijinja::value::Serde;
use minijinja::{Environment, Error, Value, context};
use testrig_protocol::handshake::VERSION;

use crate::page::Page;
use crate::table::tone;

const STYLE: &str = concat!(
    include_str!("../assets/uplot/uPlot.min.css"),
    "\n",
    include_str!("../assets/report.css")
);
const SCRIPT: &str = concat!(
    "/*\n",
    include_str!("../assets/uplot/LICENSE"),
    "*/\n",
    include_str!("../assets/uplot/uPlot.iife.min.js"),
    include_str!("../assets/charts.js")
);

pub(crate) fn write(page: &Page) -> Result<String, Error> {
    let mut templates = Environment::new();
    templates.add_filter("tone", |state: String| tone(&state).to_owned());
    // Every second part of the result was between backticks.
    templates.add_filter("parts", |text: String| {
        match text.matches('`').count() % 2 {
            0 => Vec::from_iter(text.split('`').map(str::to_owned)),
            _ => vec![text],
        }
    });
    let [style, script] = [STYLE, SCRIPT].map(|own| Value::from_safe_string(own.to_owned()));
    let values = context! { page => Value::from(Serde(page)), has_charts => page.has_charts(), version => VERSION, style, script };
    templates.render_named_str("report.html", include_str!("../assets/report.html"), values)
}
