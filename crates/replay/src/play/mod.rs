//! Playing a script: what all threads share, and a way to play it alone.

mod check;
mod findings_log;
mod keep;
mod pass;
mod player;
mod workload;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use testrig_http::{Driver, Outgoing, Record, Start, Web};
use testrig_plan::{Attachment, Replay, Secrets, Target};
use testrig_planfile::{Draft, PlanError};

use self::findings_log::FindingsLog;
pub use self::player::{Played, Player};
use crate::rules::{Part, Rule, Source};
use crate::{Case, Document, Script, placeholders, wire};

/// Further types are counted as one.
const MOST_TYPES: usize = 500;

pub struct Replayer {
    pub script: Script,
    prepared_cases: Vec<PreparedCase>,
    kinds: Vec<String>,

    /// The targets, the primary first.
    targets: Vec<Target>,
    variables: BTreeMap<String, String>,
    /// The names of all links.
    linked: HashSet<String>,
    /// The variables that requests use.
    used: HashSet<String>,
    ignore_content: bool,
    new_connections: bool,
    /// The primary has been out of reach, so a new thread need not wait to find that out.
    has_failed_over: AtomicBool,
    findings_log: FindingsLog,
    /// Every response is kept, and not only those that mismatch.
    keeps_all: bool,
    is_learning: bool,
}

/// What is worked out once for a case.
struct PreparedCase {
    kind: usize,
    /// A request that has no placeholder is made once, for the primary, and kept here.
    ready: Option<OnceLock<Outgoing>>,
    expects_values: bool,
    /// The case's response has a hidden secret in its body.
    hides: bool,
    /// The headers that the case's response, rules and links name.
    headers: Vec<String>,
    reads_body: bool,
    /// The places of the case's rules among the script's.
    rules: Vec<usize>,
}

impl Replayer {
    /// `script` is the plan's attachment.
    pub fn new(replay: &Replay, script: Vec<u8>, secrets: &Secrets) -> Result<Self, PlanError> {
        let mut script = Document::parse(&replay.script, placeholders::string(script))?.script;
        for case in &mut script.cases {
            case.response.decode_stored_body();
        }
        let mut rules: HashMap<_, Vec<_>> = HashMap::new();
        (script.rules.iter().enumerate())
            .for_each(|(at, rule)| rules.entry(rule.kind.clone()).or_default().push(at));
        let variables = secrets.variables();
        let mut replayer = Self {
            prepared_cases: Vec::new(),
            kinds: Vec::new(),
            targets: replay.targets(),
            variables: variables
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
            linked: script.links().map(|link| link.name.clone()).collect(),
            used: script.used().into_iter().map(str::to_owned).collect(),
            ignore_content: replay.ignore_content,
            new_connections: replay.load.http.new_connections,
            has_failed_over: AtomicBool::new(false),
            findings_log: FindingsLog::default(),
            keeps_all: replay.threads == 1,
            is_learning: false,
            script,
        };
        let mut kinds = HashMap::new();
        for case in &replayer.script.cases {
            let kind = if kinds.len() < MOST_TYPES || kinds.contains_key(&*case.kind) {
                &case.kind
            } else {
                "other types"
            };
            let number = *kinds.entry(kind).or_insert_with(|| {
                replayer.kinds.push(kind.to_owned());
                replayer.kinds.len() - 1
            });
            let own = [None, Some(case.kind.clone())].map(|kind| rules.get(&kind));
            let own = own.into_iter().flatten().flatten().copied().collect();
            let prepared = replayer.prepared(case, number, own);
            replayer.prepared_cases.push(prepared);
        }
        Ok(replayer)
    }

    fn prepared(&self, case: &Case, kind: usize, mut rules: Vec<usize>) -> PreparedCase {
        rules.sort();
        let linked = case.links.iter().filter_map(|link| match &link.source {
            Source::Part(part, ..) => Some(part),
            Source::Cookie(_) => None,
        });
        let shared = rules.iter().map(|&at| &self.script.rules[at]);
        let ruled = shared.chain(&case.rules).map(|rule| &rule.part);
        let headers = ruled.chain(linked.clone()).filter_map(|part| match part {
            Part::Header(name) => Some(name.clone()),
            _ => None,
        });
        let recorded = case.response.headers.iter().map(|(name, _)| name.clone());
        let is_compared =
            !self.ignore_content && case.response.body != crate::script::Body::Unknown;
        let has_placeholder = |text| placeholders::find(text).next().is_some();
        let headers = headers.chain(recorded).chain(["content-type".to_owned()]);
        let headers = BTreeSet::from_iter(headers.map(|name| name.to_ascii_lowercase()));
        let mut names = placeholders::names(case.response.bytes());
        PreparedCase {
            kind,
            ready: (!case.request.texts().any(has_placeholder)).then(OnceLock::new),
            expects_values: case.response.texts().any(has_placeholder),
            hides: names.any(|name| name == placeholders::HIDDEN),
            headers: headers.into_iter().collect(),
            reads_body: is_compared || linked.clone().any(|part| !matches!(part, Part::Header(_))),
            rules,
        }
    }

    /// The rules for a case. Where two are for the same part, the later one counts.
    pub(crate) fn rules_of(&self, case: usize) -> Vec<&Rule> {
        let places = self.prepared_cases[case].rules.iter();
        let shared = places.map(|&at| &self.script.rules[at]);
        shared.chain(&self.script.cases[case].rules).collect()
    }
}

impl PreparedCase {
    #[inline]
    fn wants_header(&self, name: &[u8]) -> bool {
        self.headers
            .iter()
            .any(|own| own.as_bytes().eq_ignore_ascii_case(name))
    }
}

/// One thread on this machine, with no rig around it. It keeps every answer, to learn from.
pub struct LocalReplay {
    pub replayer: Replayer,
    web: Web,
    player: Player,
}

struct UnpacedDriver;

impl Driver for UnpacedDriver {
    async fn admit(&mut self, _: usize) -> Option<Start> {
        Some(Start::now())
    }

    fn record(&mut self, _: Record<'_>) {}

    async fn pause(&mut self, _: Duration) -> bool {
        true
    }
}

impl LocalReplay {
    /// Starts from the draft of a replay that has been given its script.
    pub async fn new(draft: Draft) -> Result<Self, PlanError> {
        let (mut plan, secrets, web) = wire::connect(draft).await?;
        let (Some(Attachment::Held(script)), Some(replay)) =
            (plan.attachments.pop(), plan.work.replay())
        else {
            unreachable!("a replay holds its script until it is shipped");
        };
        let replayer = Replayer {
            keeps_all: true,
            is_learning: true,
            ..Replayer::new(replay, std::sync::Arc::unwrap_or_clone(script), &secrets)?
        };
        Ok(Self {
            player: Player::new(&replayer, None),
            replayer,
            web,
        })
    }

    /// Forgets the values, cookies and connections of the pass before.
    pub fn begin(&mut self) {
        self.player = Player::new(&self.replayer, None);
    }

    pub async fn play(&mut self, case: usize) -> Played {
        let (replayer, driver) = (&self.replayer, &mut UnpacedDriver);
        let played = self.player.play(replayer, &self.web, case, driver).await;
        played.expect("nothing holds it back")
    }

    /// Passes over a case, so that those which need its values are blocked.
    pub fn skip(&mut self, case: usize) {
        self.player.skip(&self.replayer, case);
    }
}
