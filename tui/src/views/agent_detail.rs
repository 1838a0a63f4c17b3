//! One agent: its attributes, and the history of its machine's counters.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::units;
use testrig_protocol::view::AgentState;
use testrig_protocol::worker::Counters;

use super::{pager, quarters, side_by_side};
use crate::app::{App, Row};
use crate::widgets::chart::{Series, TimeChart};
use crate::{theme, widgets};

/// How far back the charts look, in seconds, of which each has one sample.
const SPAN: usize = 120;

pub(crate) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some(row) = app.selected() else {
        let advice = "The selected agent's attributes and counters show here.";
        return widgets::empty(theme::panel("agent"), advice, area, buffer);
    };
    let width = (area.width * 2 / 5).min(48);
    let [left, right] = area.layout(&Layout::horizontal([Length(width), Fill(1)]));
    facts(row, left, buffer);
    let samples = app.state.counters.as_ref();
    let samples = samples.filter(|(name, _)| *name == row.agent.name);
    let samples = samples.map_or(&[][..], |(_, samples)| samples);
    let Some(latest) = row.agent.counters else {
        let advice = "Counters show while the agent's worker is connected.";
        return widgets::empty(theme::panel("counters"), advice, right, buffer);
    };
    let areas = match right.height {
        11.. => quarters(right).to_vec(),
        _ => side_by_side::<2>(right).to_vec(),
    };
    for (chart, area) in charts(samples, &latest).into_iter().zip(areas) {
        chart.render(area, buffer);
    }
}

fn facts(row: Row<'_>, area: Rect, buffer: &mut Buffer) {
    let (agent, width) = (row.agent, pager::width(area));
    let mut state = Line::from(theme::agent_state(agent));
    if agent.state == AgentState::Offline && !agent.connected {
        state.push_span(", not connected");
    }
    let mut lines = vec![state];
    let trouble = row.trouble.filter(|&why| why != agent.label());
    lines.extend(trouble.map(|why| Line::styled(format!("! {why}"), theme::BAD)));
    let names = agent.attributes.iter().map(|(name, _)| name.len());
    let column = names.max().unwrap_or(0).clamp(8, 12);
    let mut add = |name: &str, value: Option<String>, source: Option<&str>| {
        let Some(value) = value else { return };
        let mut words = Vec::from_iter(value.split(' ').map(|word| Line::raw(word.to_owned())));
        words.extend(source.map(|source| match source {
            "admin" => Span::styled("(admin)", theme::ACCENT).into(),
            _ => Span::styled(format!("({source})"), theme::QUIET).into(),
        }));
        // A long value goes on under its start.
        let mut label = format!("{name:<column$} ");
        let (indent, room) = (
            " ".repeat(label.len()),
            width.saturating_sub(label.len()).max(8),
        );
        for line in widgets::flow(words, 1, room) {
            for mut line in pager::fold(&line, room) {
                let label = std::mem::replace(&mut label, indent.clone());
                line.spans.insert(0, Span::styled(label, theme::QUIET));
                lines.push(line);
            }
        }
    };
    let reason = Some(agent.offline_reason.clone()).filter(|reason| !reason.is_empty());
    let weight = Some(agent.weight.to_string());
    let addresses = agent.ip_switching.as_ref().map(ToString::to_string);
    let users = units::counted(agent.users, "user");
    let free = agent.disk.map(|disk| units::bytes(disk.free_bytes));
    add("away", agent.away_in_words(), None);
    add("reason", reason, None);
    add("upgrade", agent.upgrade.clone(), None);
    add("weight", weight, Some(agent.source_of(None)));
    add("sends from", addresses, Some("admin"));
    add("run", agent.run.map(|run| format!("{run}, {users}")), None);
    add("version", agent.version.clone(), None);
    add("slots", agent.slots.map(|slots| slots.to_string()), None);
    add("disk", free.map(|free| format!("{free} free")), None);
    for (name, value) in agent.attributes_in_order() {
        add(name, Some(value.into()), Some(agent.source_of(Some(name))));
    }
    for interface in &agent.interfaces {
        add("network", Some(interface.clone()), None);
    }
    let block = theme::panel(&agent.name).padding(Padding::horizontal(1));
    let block = widgets::note_overflow(block, lines.len(), area);
    Paragraph::new(lines).block(block).render(area, buffer);
}

fn charts(samples: &[Counters], latest: &Counters) -> [TimeChart; 4] {
    let series = |name: &str, style, words: String, value: fn(&Counters) -> f64| {
        let newest_first = samples.iter().rev().zip((0..=SPAN).rev());
        Series {
            name: name.to_owned(),
            style,
            points: newest_first
                .map(|(sample, second)| (second as f64, value(sample)))
                .collect(),
            latest: words,
        }
    };
    let traffic = |name, style, value: fn(&Counters) -> f64| {
        series(name, style, units::short(value(latest)), value)
    };
    let chart = |title, top, label, series| TimeChart {
        title,
        series,
        span: SPAN as f64,
        times: ["-2m", "-1m", "now"].map(String::from),
        top,
        label,
    };
    let cpu = series("", theme::ACCENT, latest.cpu_in_words(), |c| {
        c.cpu_percent.into()
    });
    let memory = series("", theme::SECOND, latest.memory_in_words(), |c| {
        c.memory_bytes as f64
    });
    let network = vec![
        traffic("in", theme::GOOD, |c| c.network_received as f64),
        traffic("out", theme::NOTABLE, |c| c.network_sent as f64),
    ];
    let disk = vec![
        traffic("read", theme::GOOD, |c| c.disk_read as f64),
        traffic("write", theme::NOTABLE, |c| c.disk_written as f64),
    ];
    let all_memory = latest.memory_total_bytes.max(1) as f64;
    [
        chart(
            "cpu",
            Some(100.0),
            units::percent as fn(f64) -> String,
            vec![cpu],
        ),
        chart(
            "memory, bytes",
            Some(all_memory),
            units::short,
            vec![memory],
        ),
        chart("network, bytes/s", None, units::short, network),
        chart("disk, bytes/s", None, units::short, disk),
    ]
}
