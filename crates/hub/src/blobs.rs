//! The hub's files: what runs need, and what they leave.

use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};
use testrig_controller::LeaseFiles;
use testrig_protocol::RunId;

use testrig_files::{Cache, Content, Manifest, Piece};
use testrig_plan::{Attachment, Plan, Site};
use testrig_protocol::files::{BlobKind, RunUploads};
use testrig_protocol::units;

use crate::uploads::LONGEST_PAUSE;

const LONGEST_UPLOAD: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) struct BlobStore {
    inputs: Cache,
    pub results: Cache,
    /// Each open connection holds a clone, so that the connections can be counted.
    sessions: Arc<()>,
    /// The key is a run and its number of builds. The workers of a run share one set, while any is connected.
    allowed: Arc<Mutex<AllowedPieces>>,
}

pub(crate) type Pieces = BTreeSet<Piece>;
type AllowedPieces = BTreeMap<(RunId, usize), Weak<Pieces>>;

/// The part of a build, or of an agent's evidence, that names other files.
#[derive(Deserialize)]
struct Build {
    files: Option<Content>,
}

impl BlobStore {
    /// Inputs need not be `durable`: whoever needs them sends them again.
    pub fn new(data: &Path, durable: bool) -> Self {
        Self {
            inputs: Cache::new(data.join("files/inputs"), false),
            results: Cache::new(data.join("files/results"), durable),
            sessions: Arc::default(),
            allowed: Arc::default(),
        }
    }

    /// Deletes the inputs that no run can need. The oldest unfinished run was submitted `busy` ago,
    /// and asked for each of its pieces shortly before.
    pub fn clean(&self, busy: Option<Duration>) -> io::Result<String> {
        // The hub's own copy, and this one.
        let has_sessions = Arc::strong_count(&self.sessions) > 2;
        let kept = busy
            .or(has_sessions.then_some(Duration::ZERO))
            .map_or(Duration::ZERO, |busy| busy + LONGEST_UPLOAD);
        let size = || units::bytes(testrig_os::files::size_of(self.inputs.folder()));
        let before = size();
        self.inputs.drop_unused(kept)?;
        self.discard_abandoned_uploads();
        let note = if kept.is_zero() {
            ""
        } else {
            "; recent files stay while runs may need them"
        };
        Ok(format!("{before} before, {} after{note}", size()))
    }

    /// Deletes what runs have left, unless it is `needed` or has been used since `before`. Returns its size.
    pub fn drop_results_but(&self, needed: &RunUploads, before: SystemTime) -> io::Result<u64> {
        self.results
            .drop_all_but(&self.pieces_left_by(needed)?, before)
    }

    /// How many pieces of what runs have left are missing or damaged.
    pub fn count_lost(&self, needed: &RunUploads) -> io::Result<usize> {
        let pieces = self.pieces_left_by(needed)?.into_iter();
        Ok(pieces
            .filter(|&piece| self.results.read(piece).is_err())
            .count())
    }

    fn pieces_left_by(&self, needed: &RunUploads) -> io::Result<Pieces> {
        let mut pieces = BTreeSet::new();
        for (_, left) in needed {
            pieces.extend(
                [&left.artifacts, &left.coverage, &left.replay_results]
                    .into_iter()
                    .flatten()
                    .flat_map(|content| &content.0),
            );
            match left
                .artifacts
                .as_ref()
                .map(|manifest| self.results.read_json::<Manifest>(manifest))
                .transpose()
            {
                // Artifacts whose manifest is gone are of no use.
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::InvalidData
                    ) => {}
                manifest => pieces.extend(manifest?.iter().flat_map(Manifest::pieces)),
            }
        }
        Ok(pieces)
    }

    /// All that a plan's agents fetch, given the builds that they have made.
    fn pieces_of(&self, plan: &Plan, builds: &[Content]) -> io::Result<Pieces> {
        let (mut manifests, mut pieces) = (Vec::new(), Pieces::new());
        if let Site::Shipped(manifest) = &plan.deploy.site {
            manifests.push(manifest.clone());
        }
        for build in plan
            .work
            .tests()
            .iter()
            .flat_map(|tests| tests.builds.values())
            .chain(builds)
        {
            manifests.extend(self.inputs.read_json::<Build>(build)?.files);
            pieces.extend(&build.0);
        }
        for manifest in manifests {
            pieces.extend(
                self.inputs
                    .read_json::<Manifest>(&manifest)?
                    .pieces()
                    .into_iter()
                    .chain(manifest.0),
            );
        }
        for attachment in &plan.attachments {
            if let Attachment::Shipped(content) = attachment {
                pieces.extend(&content.0);
            }
        }
        pieces.extend(plan.secret_contents().flat_map(|content| &content.0));
        Ok(pieces)
    }

    /// The check also marks the files as used, which keeps them from being deleted.
    pub fn has_files_of(&self, plan: &Plan) -> bool {
        self.pieces_of(plan, &[])
            .is_ok_and(|pieces| pieces.into_iter().all(|piece| self.inputs.has(piece)))
    }

    /// What the holder of a lease may fetch.
    pub fn allowed_pieces(&self, run: RunId, holding: &LeaseFiles) -> io::Result<Arc<Pieces>> {
        let mut allowed = self.allowed.lock().expect("no holder panics");
        let key = (run, holding.builds.len());
        if let Some(known) = allowed.get(&key).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let pieces = Arc::new(self.pieces_of(&holding.plan, &holding.builds)?);
        allowed.retain(|_, allowed| allowed.strong_count() > 0);
        allowed.insert(key, Arc::downgrade(&pieces));
        Ok(pieces)
    }

    pub fn discard_abandoned_uploads(&self) {
        self.inputs.discard_abandoned(LONGEST_PAUSE);
        self.results.discard_abandoned(LONGEST_PAUSE);
    }

    pub fn cache(&self, kind: BlobKind) -> &Cache {
        match kind {
            BlobKind::Inputs => &self.inputs,
            BlobKind::Results => &self.results,
        }
    }
}
