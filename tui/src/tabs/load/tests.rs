//! A load of three minutes with an incident: from 1:00 to 1:03, birch's orders are slow, and some fail.

use std::ops::Range;
use std::time::Duration;

use crossterm::event::{MouseButton, MouseEventKind};
use testrig_client::Update;
use testrig_metrics::timeline::{Interval, Span};
use testrig_metrics::{Histogram, Metrics, Tags, Value, names};
use testrig_protocol::measures::Totals;
use testrig_protocol::token::Role;
use testrig_protocol::view::{Event, Point, SeriesView};

use super::baseline::Baseline;
use super::subject::figures_of;
use super::timeline::Timeline;
use crate::WatchMode;
use crate::app::App;
use crate::tests::{
    app_of, click, draws_at_any_size, picture, place_of, point_at, press, rig, settle, shows, text,
};

const SECONDS: u32 = 180;

const INCIDENT: Range<u32> = 60..63;

fn second(second: u32, incident: Range<u32>) -> (Point, Interval) {
    let (mut series, mut all) = (Metrics::default(), Totals::default());
    for (agent, step) in [
        ("ash", "cart"),
        ("ash", "order"),
        ("birch", "cart"),
        ("birch", "order"),
    ] {
        let is_hit = incident.contains(&second) && (agent, step) == ("birch", "order");
        let ms = if is_hit {
            1500
        } else if step == "cart" {
            5
        } else {
            20
        };
        let latency = Histogram::from_iter(
            (0..10).map(|more| Duration::from_micros(ms * (1000 + 20 * more))),
        );
        let tags = Tags::from_iter([(names::SCENARIO, "buy"), (names::STEP, step)]);
        let failed = 2 * u64::from(is_hit);
        series.add(names::REQUESTS, &tags, Value::Counter(10.0));
        series.add(names::BYTES_RECEIVED, &tags, Value::Counter(700.0));
        series.add(
            names::FAILED,
            &tags,
            Value::Rate {
                hits: failed,
                all: 10,
            },
        );
        series.add(names::LATENCY, &tags, Value::Trend(latency.clone()));
        if is_hit {
            series.add(
                names::ERRORS,
                &tags.with(names::CAUSE, "timed out"),
                Value::Counter(2.0),
            );
        }
        let own = Totals {
            requests: 10,
            failed,
            user_seconds: 5.0,
            latency,
        };
        all.merge(&own);
        own.add_to(&mut series, &agent.parse().unwrap());
    }
    let [p50, p95, p99] = [50.0, 95.0, 99.0].map(|percent| all.latency.percentile(percent));
    let point = Point {
        second,
        requests: all.requests,
        failed: all.failed,
        users: 20.0,
        p50,
        p95,
        p99,
        ..Point::default()
    };
    (
        point,
        Interval {
            span: Span::of(second),
            series,
        },
    )
}

fn load() -> App {
    load_with(INCIDENT)
}

fn load_with(incident: Range<u32>) -> App {
    let mut rig = rig();
    let start = rig.runs[0].started_at.unwrap();
    rig.now = start + Duration::from_secs(SECONDS.into());
    let (at, run) = (start + Duration::from_secs(60), Some(rig.runs[0].id));
    rig.events.push(Event {
        at,
        run,
        warning: true,
        text: "cedar was lost".to_owned(),
    });
    let load = rig.runs[0].load.as_mut().unwrap();
    (load.seconds, load.whole_seconds, load.asked.seconds) = (SECONDS.into(), SECONDS, Some(180.0));
    load.monitors.clear();
    let mut app = app_of(rig, WatchMode::Rig, Role::Admin);
    let (points, intervals) = (0..SECONDS).map(|at| second(at, incident.clone())).unzip();
    app.update(Update::Points(points));
    app.load_tab_mut().timeline.intervals.add(intervals);
    press(&mut app, "3");
    app
}

#[test]
fn a_load_of_endless_streams_shows_their_events_in_place_of_its_requests() {
    let mut rig = rig();
    let gaps = Value::Trend(Histogram::from_iter([Duration::from_millis(50); 3]));
    let load = rig.runs[0].load.as_mut().unwrap();
    (load.requests, load.failed, load.latency_ms) = Default::default();
    load.samples.clear();
    load.streams = vec![SeriesView::new((names::EVENT_GAP, &Tags::default(), &gaps))];
    rig.runs.truncate(1);
    let mut app = app_of(rig, WatchMode::Rig, Role::Admin);
    shows(&app, "╭ streams");
    shows(&app, "event_gap");
    draws_at_any_size(&app);
    press(&mut app, "3");
    shows(&app, "event_gap");
}

#[test]
fn one_key_finds_the_spike_and_names_its_step_its_agent_its_failures_and_its_event() {
    let mut app = load();
    press(&mut app, "w");
    shows(&app, "slower than usual: order 74× · on birch 75×");
    shows(&app, "meanwhile: 1:00 ");
    shows(&app, "cedar was lost");
    shows(&app, "order: timed out");
    assert!(!text(&app).contains("status 503"));
    insta::assert_snapshot!("spike", text(&app));
    draws_at_any_size(&app);
    press(&mut app, "\x1b");
    assert!(app.load_tab().cursor.is_live());
    shows(&app, "order: status 503");
}

#[test]
fn a_window_has_the_percentiles_of_all_its_requests() {
    let mut app = load();
    app.load_tab_mut().cursor.choose(50, 60, SECONDS);
    settle(&mut app);
    // 30 of its 2,400 requests are slow: they are in its p99, and not in its p95.
    shows(&app, "0:50 to 1:50   40/s  6 failed  5.9");
    shows(&app, "23.6ms p95  1.5");
    shows(&app, "no step is slower than usual");
}

#[test]
fn the_mouse_chooses_a_second_drags_a_window_and_zooms() {
    let mut app = load();
    let (_, top) = place_of(&app, "╭ requests/s");
    // The plot has 32 columns from the eighth on, for 180 seconds.
    point_at(
        &mut app,
        MouseEventKind::Down(MouseButton::Left),
        (15, top + 1),
    );
    assert_eq!(app.load_tab().cursor.chosen, Some(45..50));
    point_at(&mut app, MouseEventKind::Drag(MouseButton::Left), (22, 0));
    assert_eq!(app.load_tab().cursor.chosen, Some(45..90));
    press(&mut app, "i");
    assert_eq!(app.load_tab().cursor.zoom, Some(45..90));
    let (_, top) = place_of(&app, "╭ requests/s");
    point_at(&mut app, MouseEventKind::ScrollDown, (20, top + 1));
    assert_eq!(
        app.load_tab().cursor.zoom.as_ref().map(|zoom| zoom.len()),
        Some(90)
    );
}

#[test]
fn the_charts_show_the_chosen_step_agent_or_other_series() {
    let mut app = load();
    click(&mut app, "cart");
    shows(&app, "latency: cart");
    shows(&app, "p95 5.9");
    press(&mut app, "tjj");
    shows(&app, "latency: birch");
    shows(&app, " 2s│");
    press(&mut app, "tj");
    shows(&app, "per second: bytes_received");
    shows(&app, "2,800/s");
}

#[test]
fn the_heat_map_and_the_histogram_show_two_humps_and_the_incident() {
    let mut app = load();
    press(&mut app, "v");
    insta::assert_snapshot!("heat_map", text(&app));
    press(&mut app, "zz");
    let screen = text(&app);
    let bottom = screen.lines().rev().nth(4).unwrap();
    assert_eq!(
        bottom
            .split(' ')
            .filter(|run| run.contains(|mark| ('▁'..='█').contains(&mark)))
            .count(),
        3,
        "{screen}"
    );
    press(&mut app, "\x1bv");
    shows(&app, "latency against the rate");
    draws_at_any_size(&app);
}

#[test]
fn the_knee_of_a_ramp_has_a_whole_mark_for_each_second_and_percentile() {
    let mut app = load();
    let ramp = (0..SECONDS).map(|second| {
        let queued = 20.0 * f64::from(second.saturating_sub(150));
        Point {
            second,
            requests: second.min(150).into(),
            p50: Some(5.0 + queued / 2.0),
            p95: Some(10.0 + queued),
            ..Point::default()
        }
    });
    app.update(Update::Points(ramp.collect()));
    press(&mut app, "vvz");
    insta::assert_snapshot!("knee", text(&app));
}

#[test]
fn a_baseline_stands_behind_the_charts_and_beside_each_step() {
    let mut app = load();
    let (mut before, mut timeline) = (rig().runs.remove(0), Timeline::default());
    before.load.as_mut().unwrap().steps[2].latency_ms.p95 = Some(20.0);
    let (points, intervals): (Vec<_>, _) = (0..SECONDS).map(|at| second(at, 0..0)).unzip();
    let halved = |point: Point| Point {
        requests: 20,
        ..point
    };
    timeline
        .points
        .add(&Vec::from_iter(points.into_iter().map(halved)));
    timeline.intervals.add(intervals);
    let tab = app.load_tab_mut();
    tab.fetcher.baseline_revision += 1;
    tab.baseline = Some(Baseline {
        id: "7".parse().unwrap(),
        submitted_at: "2026-01-24T08:00:00Z".parse().unwrap(),
        seconds: SECONDS,
        whole: figures_of(&before, before.load.as_ref().unwrap()),
        timeline,
    });
    settle(&mut app);
    shows(
        &app,
        "against run 7 of 7d ago: p95 +0% · slower: order +40%",
    );
    let cells = picture(&app, 160, 48, true).content;
    assert!(
        cells
            .iter()
            .any(|cell| Some(cell.fg) == crate::theme::BEHIND.fg && cell.symbol() >= "⠁")
    );
    press(&mut app, "w");
    shows(&app, "slower: order 74× · on birch 75×");
    // It has ended before the spike, and then it is of another plan.
    app.load_tab_mut().baseline.as_mut().unwrap().seconds = 25;
    shows(&app, "slower: order 8");
    app.load_tab_mut().baseline.as_mut().unwrap().whole.clear();
    shows(&app, "run 7 has no times of these steps");
}

#[test]
fn a_small_screen_has_the_run_and_the_threshold_that_fails_also_as_a_line() {
    let screen = text(&load());
    assert!(screen.contains("run 12: checkout") && screen.contains("✗ p95 < 20ms"));
    assert!(screen.contains("│p95 < 20ms"), "{screen}");
}

#[test]
fn the_timeline_of_a_long_load_is_merged_and_loses_nothing_to_pages_that_come_twice() {
    let (mut timeline, (_, one)) = (Timeline::default(), second(0, 0..0));
    for start in (0..1200).step_by(100) {
        let seconds = start.max(3) - 3..start + 100;
        timeline.intervals.add(
            seconds
                .map(|at| Interval {
                    span: Span::of(at),
                    ..one.clone()
                })
                .collect(),
        );
    }
    let all = timeline.intervals.within(0..u32::MAX);
    assert!(all.len() < 1000);
    assert_eq!(
        super::timeline::sum(&all)
            .of_all_agents()
            .count(names::REQUESTS),
        40 * 1200
    );
}

#[test]
fn a_jump_that_lasts_is_found_from_its_onset_and_held_against_the_time_before_it() {
    let mut app = load_with(12..SECONDS);
    press(&mut app, "w");
    shows(&app, "0:12 to 3:00");
    shows(&app, "slower than usual: order 7");
    press(&mut app, "\x1bh");
    shows(&app, "slower than usual: order 7");
}

#[test]
fn a_second_that_the_store_may_not_have_yet_is_not_drawn_as_an_outage() {
    let mut app = load();
    let (rig, mut runs) = (app.state.snapshot.clone().unwrap(), app.state.runs.clone());
    runs[0].load.as_mut().unwrap().whole_seconds += 1;
    app.update(Update::State(rig, runs));
    shows(&app, "─ 40/s ╯");
    app.update(Update::Points(Vec::new()));
    shows(&app, "─ 40/s ╯");
}
