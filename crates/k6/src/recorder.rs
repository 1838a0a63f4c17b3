//! Turns a script's samples into series.
//!
//! A sample goes to its metric's series, and to that of each submetric whose tags it has. The ids of
//! those series are looked up once for each thread and scenario.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use testrig_load::{Meter, SeriesId, Trace};
use testrig_metrics::ValueKind::{self, Counter, Distribution, Gauge, Rate};
use testrig_metrics::names;

use crate::Script;
use crate::tags::Tags;

/// Beyond this many checks, the ids of new ones are looked up each time.
const MOST_CACHED_CHECKS: usize = 2_000;
const LONGEST_CACHED_CHECK: usize = 1_000;

/// A metric, by its position among those of a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metric(pub usize);

macro_rules! builtin_metrics {
    ($($constant:ident = $name:literal, $kind:ident, $is_time:literal;)* [$($other:expr),*]) => {
        /// The name and the kind of each of k6's own metrics, and whether it is a time.
        pub const BUILTIN_METRICS: &[(&str, ValueKind, bool)] = &[$(($name, $kind, $is_time),)* $($other),*];

        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($constant),* }

        impl Metric {
            $(pub const $constant: Self = Self(Position::$constant as usize);)*
        }
    };
}

builtin_metrics! {
    CHECKS = "checks", Rate, false;
    DATA_RECEIVED = "data_received", Counter, false;
    DATA_SENT = "data_sent", Counter, false;
    GROUP_DURATION = "group_duration", Distribution, true;
    GRPC_REQ_DURATION = "grpc_req_duration", Distribution, true;
    GRPC_STREAMS = "grpc_streams", Counter, false;
    GRPC_STREAMS_MSGS_RECEIVED = "grpc_streams_msgs_received", Counter, false;
    GRPC_STREAMS_MSGS_SENT = "grpc_streams_msgs_sent", Counter, false;
    HTTP_REQ_BLOCKED = "http_req_blocked", Distribution, true;
    HTTP_REQ_CONNECTING = "http_req_connecting", Distribution, true;
    HTTP_REQ_DURATION = "http_req_duration", Distribution, true;
    HTTP_REQ_FAILED = "http_req_failed", Rate, false;
    HTTP_REQ_RECEIVING = "http_req_receiving", Distribution, true;
    HTTP_REQ_SENDING = "http_req_sending", Distribution, true;
    HTTP_REQ_TLS_HANDSHAKING = "http_req_tls_handshaking", Distribution, true;
    HTTP_REQ_WAITING = "http_req_waiting", Distribution, true;
    HTTP_REQS = "http_reqs", Counter, false;
    ITERATION_DURATION = "iteration_duration", Distribution, true;
    ITERATIONS = "iterations", Counter, false;
    SSE_EVENT = "sse_event", Counter, false;
    WS_CONNECTING = "ws_connecting", Distribution, true;
    WS_MSGS_RECEIVED = "ws_msgs_received", Counter, false;
    WS_MSGS_SENT = "ws_msgs_sent", Counter, false;
    WS_PING = "ws_ping", Distribution, true;
    WS_SESSION_DURATION = "ws_session_duration", Distribution, true;
    WS_SESSIONS = "ws_sessions", Counter, false;
    // The engine measures these.
    [("dropped_iterations", Counter, false), ("vus", Gauge, false), ("vus_max", Gauge, false)]
}

/// The series that the samples of one metric can go to.
struct Route {
    name: String,
    kind: ValueKind,
    series: OnceCell<SeriesId>,
    /// Each submetric's position in the settings, with its series unless that is the metric's own.
    submetrics: Vec<(usize, Option<SeriesId>)>,
}

/// The series of one check in `checks`, and in `failed_checks` once it is needed.
type CheckSeries = (SeriesId, OnceCell<SeriesId>);

/// The ids that the users of one thread and scenario share.
#[derive(Default)]
struct Ids {
    routes: RefCell<Vec<Option<Route>>>,
    /// By the group's path, and then by the check's name.
    checks: RefCell<HashMap<String, HashMap<String, CheckSeries>>>,
    cached_checks: std::cell::Cell<usize>,
}

/// The address of a script, and a meter's thread key.
type IdsKey = (usize, (usize, usize));

thread_local! {
    /// A recorder keeps both its script and its meter alive, so the key of a live entry is never reused.
    static IDS: RefCell<Vec<(IdsKey, Weak<Ids>)>> = const { RefCell::new(Vec::new()) };
}

/// Records for one user in one scenario. A future may keep a copy.
#[derive(Clone)]
pub struct Recorder {
    pub meter: Meter,
    script: Arc<Script>,
    ids: Rc<Ids>,
}

impl Recorder {
    pub fn new(script: &Arc<Script>, meter: &Meter) -> Self {
        let key = (Arc::as_ptr(script).addr(), meter.thread_key());
        let ids = IDS.with_borrow_mut(|all| {
            all.retain(|(_, ids)| ids.strong_count() > 0);
            let known = all.iter().find(|one| one.0 == key);
            known.and_then(|one| one.1.upgrade()).unwrap_or_else(|| {
                let ids = Rc::default();
                all.push((key, Rc::downgrade(&ids)));
                ids
            })
        });
        let (meter, script) = (meter.clone(), script.clone());
        Self { meter, script, ids }
    }

    /// Records a sample, and returns whether it counts for a threshold.
    ///
    /// `system` has the tags that k6 itself gives this sample, such as `status`. They take the place of
    /// any in `tags`, unless the option `systemTags` leaves them out.
    pub fn emit(&self, metric: Metric, value: f64, tags: &Tags, system: &[(&str, &str)]) -> bool {
        self.with_route(metric, |route| {
            let intern = || (self.meter).series(&route.name, &Default::default(), route.kind);
            self.meter.add(*route.series.get_or_init(intern), value);
            self.emit_submetrics(route, value, tags, system)
        })
    }

    pub fn emit_check(&self, group: &str, name: &str, held: bool, tags: &Tags) {
        let [hit, miss] = [held, !held].map(f64::from);
        let has_threshold = self.with_route(Metric::CHECKS, |route| {
            self.emit_submetrics(route, hit, tags, &[("check", name)])
        });
        let intern = |series| {
            let mask = &self.script.name_mask;
            let tags = testrig_metrics::Tags::default()
                .with(names::CHECK, mask.applied(name))
                .with(names::GROUP, mask.applied(group));
            self.meter.series(series, &tags, Rate)
        };
        let add = |(all, failed): &CheckSeries| {
            self.meter.add(*all, hit);
            if !has_threshold {
                (self.meter).add(*failed.get_or_init(|| intern(names::FAILED_CHECKS)), miss);
            }
        };
        if self.meter.traces() {
            let name = self.script.name_mask.applied(name);
            self.meter.trace(Trace::Check { name, held });
        }
        let mut checks = self.ids.checks.borrow_mut();
        if let Some(series) = checks.get(group).and_then(|checks| checks.get(name)) {
            return add(series);
        }
        let series = (intern(names::CHECKS), OnceCell::new());
        add(&series);
        let cached = &self.ids.cached_checks;
        if cached.get() < MOST_CACHED_CHECKS && group.len() + name.len() <= LONGEST_CACHED_CHECK {
            cached.set(cached.get() + 1);
            let of_group = checks.entry(group.to_owned()).or_default();
            of_group.insert(name.to_owned(), series);
        }
    }

    fn emit_submetrics(
        &self,
        route: &Route,
        value: f64,
        tags: &Tags,
        system: &[(&str, &str)],
    ) -> bool {
        let settings = &self.script.settings;
        let has_tag = |(name, wanted): &(String, String)| {
            let own = system.iter().find(|tag| tag.0 == name);
            let own = own.filter(|_| settings.has_system_tag(name));
            own.map(|tag| tag.1).or_else(|| tags.get(name)) == Some(wanted)
        };
        let mut has_threshold = false;
        for &(index, series) in &route.submetrics {
            let submetric = &settings.submetrics[index];
            if submetric.tags.iter().all(has_tag) {
                series.inspect(|&series| self.meter.add(series, value));
                has_threshold |= submetric.has_threshold;
            }
        }
        has_threshold
    }

    fn with_route<T>(&self, metric: Metric, work: impl FnOnce(&Route) -> T) -> T {
        let mut routes = self.ids.routes.borrow_mut();
        if routes.len() <= metric.0 {
            routes.resize_with(metric.0 + 1, || None);
        }
        work(routes[metric.0].get_or_insert_with(|| self.route(metric)))
    }

    #[cold]
    fn route(&self, metric: Metric) -> Route {
        let declared = self.script.metric(metric);
        let name = match metric {
            Metric::CHECKS => names::CHECKS.to_owned(),
            _ => names::of_script(&declared.name),
        };
        let all = self.script.settings.submetrics.iter().enumerate();
        let submetrics = all.filter(|(_, one)| one.metric == declared.name);
        let submetrics = submetrics.map(|(index, one)| {
            let intern = || (self.meter).series(&one.series, &Default::default(), declared.kind);
            (index, (one.series != name).then(intern))
        });
        Route {
            submetrics: submetrics.collect(),
            name,
            kind: declared.kind,
            series: OnceCell::new(),
        }
    }
}
