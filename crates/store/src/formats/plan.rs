//! The types of a stored plan. Their names, order and attributes decide the JSON on disk.
//!
//! A field that `testrig_plan` gains needs a line here. With `#[serde(default)]` the stored plans still
//! open, and with `skip_serializing_if` those that do not use the field keep their bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use testrig_files::Content;
use testrig_plan::{
    Aggregation, Attributes, Condition, Header, JsonPath, Method, MetricLimit, Pattern, Period,
    Scalar, Schedule, Shape, Split, StatusCheck, Target, Template, TestPatterns, Think, Threshold,
    Tolerance, Version, Words,
};

use super::stored::{Stored, stored, stored_as_they_are};

// These are stored as the text that a user types.
stored_as_they_are! {
    Condition, Header, JsonPath, Method, Pattern, Period, Scalar, Schedule, Split, Target, Template,
    Think, Threshold, Version, Aggregation, MetricLimit,
}

// Each of these wraps one number, list or map.
stored_as_they_are! { Attributes, Content, Shape, StatusCheck, TestPatterns, Tolerance, Words }

// What every plan has.
stored! {
    pub(super) struct Plan {
        name: String,
        #[serde(default)] owner: String,
        #[serde(default)] origin: Origin,
        baseline: Option<Baseline>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] warnings: Vec<String>,
        agents: Agents,
        timeouts: Timeouts,
        tls: Tls,
        #[serde(default)] deploy: Deploy,
        #[serde(default)] attachments: Vec<Attachment>,
        #[serde(default)] secrets: BTreeSet<String>,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")] secret_variables: BTreeSet<String>,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")] secret_attachments: BTreeSet<usize>,
        work: Work,
    }
    #[derive(Default)]
    #[serde(default)]
    struct Origin { git: Option<Git>, build_url: Option<String>, labels: Attributes }
    struct Git { commit: String, branch: Option<String>, dirty: bool }
    #[derive(Default)]
    #[serde(default)]
    struct Baseline {
        run: u32,
        level: String,
        exact_level: Option<String>,
        target: Option<String>,
        agents: Vec<String>,
        flaw: Option<String>,
        runs: u32,
        tolerance: Option<Tolerance>,
        marks: Vec<Mark>,
        latest: Option<Latest>,
        previous: Vec<Mark>,
        anchors: Vec<Mark>,
        notes: Vec<String>,
        is_local: bool,
    }
    struct Latest { branch: Option<String> }
    struct Mark {
        #[serde(default)] run: u32,
        step: Option<(String, String)>,
        measure: Measure,
        value: f64,
        requests: u64,
        range: Option<(f64, f64)>,
        noise: Option<f64>,
    }
    struct Agents {
        select: Attributes,
        min: NonZeroU32,
        max: Option<NonZeroU32>,
        wait: Period,
        #[serde(default)] matrix: Vec<String>,
        monitor: Option<Attributes>,
        #[serde(default)] processes: Vec<String>,
    }
    #[serde(default)]
    struct Timeouts { run: Option<Period>, request: Period, drain: Period, test: Period, setup: Period }
    struct Tls { insecure: bool, certificates: Option<String>, client: Option<String> }
    #[derive(Default)]
    struct Deploy {
        site: Site,
        folder: PathBuf,
        setup: Option<Hook>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")] setup_by_os: BTreeMap<String, Option<Hook>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] keyed_by: Vec<PathBuf>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] needs: Vec<String>,
        cleanup: Option<Hook>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")] cleanup_by_os: BTreeMap<String, Option<Hook>>,
        env: BTreeMap<String, String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] secret_files: Vec<(PathBuf, Content)>,
        #[serde(default)] size: u64,
    }
    struct Hook {
        words: Vec<String>,
        script: Option<PathBuf>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")] is_line: bool,
    }
}
stored! {
    enum Work { Load(load: Box<Load>), Tests(tests: Box<Tests>), Replay(replay: Box<Replay>), Model(model: Box<Model>) }
    enum Measure { Capacity, Rate, P50, P95, P99, Failed, Outcome, Seconds, Cases, Covered }
    #[derive(Default)]
    enum Site { #[default] Empty, InPlace(folder: PathBuf), Shipped(content: Content) }
    enum Attachment { #[serde(skip)] Held(bytes: Arc<Vec<u8>>), Shipped(content: Content) }
}

impl Default for Timeouts {
    fn default() -> Self {
        Self::of(&Default::default())
    }
}

// Loads.
stored! {
    struct Load {
        schedules: Vec<LoadSchedule>,
        warmup: u32,
        finds_capacity: bool,
        seed: u64,
        http: Http,
        variables: Vec<(String, Scalar)>,
        scenarios: Vec<Scenario>,
        setup: Vec<Scenario>,
        teardown: Vec<Scenario>,
        tables: Vec<Table>,
        #[serde(rename = "stocks")] quotas: Vec<Quota>,
        thresholds: Vec<Threshold>,
        has_own_thresholds: bool,
        #[serde(skip_serializing_if = "Option::is_none")] script: Option<LoadScript>,
    }
    struct LoadSchedule {
        shape: Shape,
        arrivals: Option<Arrivals>,
        extent: Extent,
        start_after: Duration,
        is_shared: bool,
        #[serde(skip_serializing_if = "Option::is_none")] rules: Option<IterationRules>,
    }
    struct IterationRules {
        graceful_stop: Duration,
        graceful_ramp_down: Duration,
        max_duration: Option<Duration>,
        per_user: Option<NonZeroU64>,
        prepared_users: u32,
    }
    struct LoadScript {
        kind: String,
        file: String,
        attachment: usize,
        target: Option<String>,
        has_summary: bool,
        metrics: Vec<Metric>,
        trend_figures: Vec<Aggregation>,
    }
    struct Metric { name: String, kind: ValueKind, unit: Unit, source: MetricSource, thresholds: Vec<MetricThreshold> }
    struct MetricThreshold { limit: MetricLimit, aborts_after: Option<Duration> }
    struct Arrivals { spacing: Spacing, most_users: u32 }
    struct Scenario {
        name: String,
        weight: u32,
        schedule: usize,
        pace: Option<Period>,
        data: Option<Data>,
        steps: Vec<Step>,
        command: Option<Words>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")] is_line: bool,
        think: Think,
        first_step: usize,
        #[serde(skip_serializing_if = "Option::is_none")] numbering: Option<usize>,
    }
    struct Data { table: usize, order: RowOrder, per: Per, #[serde(rename = "stock")] quota: Option<usize> }
    struct Table { name: String, columns: Vec<String>, rows: u64, attachment: usize }
    struct Quota { table: Option<usize>, size: Option<u64>, takers: Vec<(usize, Per)> }
}
stored! {
    enum Spacing { Fixed, Poisson }
    enum Extent { Duration(length: Period), Iterations(count: NonZeroU64) }
    enum RowOrder { Cycle, Random, Unique }
    enum Per { User, Iteration }
    enum ValueKind { Counter, Rate, Trend, Gauge, Distribution }
    enum Unit { Ms, Percent, PerSecond, Count, Bytes, Number }
    enum MetricSource { Series, Users, MostUsers, Dropped(scenario: Option<String>) }
}

// The HTTP steps of loads and models.
stored! {
    struct Http {
        servers: Vec<Target>,
        #[serde(skip_serializing_if = "Option::is_none")] base_path: Option<String>,
        resolve: BTreeMap<String, Vec<IpAddr>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] proxies: Vec<(usize, Target)>,
        version: Version,
        cookies: bool,
        new_connections: bool,
        #[serde(skip_serializing_if = "Option::is_none")] users_per_connection: Option<NonZeroU32>,
        #[serde(skip_serializing_if = "Option::is_none")] schema: Option<usize>,
    }
    struct Step {
        name: String,
        transaction: Option<String>,
        method: Method,
        server: usize,
        path: Template,
        headers: Vec<Header>,
        #[serde(default)] has_own_cookies: bool,
        auth: Option<Auth>,
        payload: Payload,
        redirects: u8,
        expect: Expect,
        extract: Vec<(String, Extract)>,
        set: Vec<(String, Scalar)>,
        think: Think,
        once: bool,
        conditions: Vec<Condition>,
        repeat: u32,
        until: Option<Expect>,
        #[serde(skip_serializing_if = "Option::is_none")] stream: Option<Box<StreamRules>>,
    }
    struct StreamRules { count: Option<NonZeroU32>, time: Option<Period>, until: Option<Expect>, each: Expect, least: Option<u32> }
    struct Credentials { user: Template, password: Template }
    struct Upload { field: String, before: Option<usize>, filename: Template, content_type: String, attachment: usize }
    struct Expect { status: StatusCheck, checks: Vec<Check> }
    struct Extract {
        subject: Subject,
        pattern: Option<Pattern>,
        #[serde(skip_serializing_if = "Option::is_none")] decode: Option<Decoding>,
        pick: Pick,
        default: Option<Scalar>,
    }
}
stored! {
    enum Auth { Bearer(token: Template), Basic(credentials: Credentials) }
    enum Payload {
        None,
        Text(text: Template),
        Json(json: Json),
        Form(fields: Vec<(String, Template)>),
        Multipart(fields: Vec<(String, Template)>, uploads: Vec<Upload>),
        File(attachment: usize),
    }
    enum Json { Scalar(value: Scalar), List(items: Vec<Json>), Object(fields: Vec<(Template, Json)>) }
    enum Check { Of(subject: Subject, test: Test), Time(limit: Period) }
    enum Subject { Header(name: String), Cookie(name: String), Body, Json(path: JsonPath) }
    enum Test {
        Compare(comparison: Comparison, value: Scalar),
        Matches(pattern: Pattern),
        Exists(exists: bool),
        Count(count: usize),
        Any(tests: Vec<Test>),
    }
    enum Comparison { Below, AtMost, Equal, Unequal, AtLeast, Above, Contains, Lacks }
    enum Decoding { Url, Html }
    enum Pick { First, Last, Largest, Random, All }
}

// Test suites, replays and models.
stored! {
    struct Tests {
        framework: Framework,
        schedule: Schedule,
        split: Option<Split>,
        bucket_size: NonZeroU32,
        slots: Option<NonZeroU32>,
        retries: u32,
        fail_fast: bool,
        diagnose: u32,
        coverage: bool,
        build_once: bool,
        only: Vec<String>,
        #[serde(default, skip_serializing_if = "TestPatterns::is_empty")] filter: TestPatterns,
        #[serde(default, skip_serializing_if = "TestPatterns::is_empty")] exclude: TestPatterns,
        #[serde(default, skip_serializing_if = "TestPatterns::is_empty")] quarantine: TestPatterns,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] rules: Vec<TestRule>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] groups: Vec<TestGroup>,
        #[serde(skip_serializing_if = "Option::is_none")] repeat: Option<NonZeroU32>,
        builds: BTreeMap<String, Content>,
        #[serde(default)] project: String,
        #[serde(default)] root: PathBuf,
        common: Option<PathBuf>,
    }
    struct TestRule { patterns: TestPatterns, timeout: Option<Period>, retries: Option<u32>, group: Option<usize>, agents: Attributes }
    struct TestGroup { at_once: NonZeroU32, is_per_agent: bool }
    struct Framework { adapter: String, command: Words, list: Option<Words> }
    struct Replay {
        load: Load,
        script: PathBuf,
        cases: u32,
        target: Target,
        secondary: Option<Target>,
        testname: String,
        testnumber: Option<String>,
        ignore_content: bool,
        threads: u32,
        iterations: u32,
    }
    struct Model {
        names: Names,
        graph: String,
        generator: Option<String>,
        path: Vec<String>,
        seed: u64,
        shrink_walks: u32,
        shrink_time: Period,
        executors: Executors,
        per_agent: u32,
        again: [Vec<String>; 2],
    }
    struct Names { name: String, aliases: Vec<String> }
    struct HttpSteps { http: Http, variables: Vec<(String, Scalar)>, steps: Vec<Step> }
}
stored! {
    enum Executors { Attached, Driven, Command(words: Words, dialect: Dialect), Steps(steps: Box<HttpSteps>) }
    enum Dialect { Json, Mbt }
}
