//! The hub's shelves of files, and a connection that fills or reads them.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::extract::ws::{Message, WebSocket};
use testrig_files::{Cache, Manifest, Piece, pack};
use testrig_protocol::files::{Belongings, FileAnswer, FileRequest, Shelf};
use testrig_protocol::plan::{Attachment, Plan, Site};
use testrig_protocol::token::Role;
use testrig_protocol::units;
use tokio::task::spawn_blocking;

use crate::routes::{json, receive, send, send_message};

const LONGEST_UPLOAD: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) struct Shelves {
    inputs: Cache,
    pub results: Cache,
    /// Each open connection has a copy.
    visits: Arc<()>,
}

impl Shelves {
    /// Inputs need not be `durable`: whoever needs them sends them again.
    pub fn new(data: &Path, durable: bool) -> Self {
        Self {
            inputs: Cache::new(data.join("files/inputs"), false),
            results: Cache::new(data.join("files/results"), durable),
            visits: Arc::default(),
        }
    }

    /// Deletes the inputs that no run can need. The oldest unfinished one was submitted `busy` ago,
    /// and asked for each of its pieces shortly before.
    pub fn clean(&self, busy: Option<Duration>) -> io::Result<String> {
        // The hub's own copy, and this one.
        let is_visited = Arc::strong_count(&self.visits) > 2;
        let kept = busy
            .or(is_visited.then_some(Duration::ZERO))
            .map_or(Duration::ZERO, |busy| busy + LONGEST_UPLOAD);
        let size = || units::bytes(testrig_os::files::size_of(self.inputs.folder()));
        let before = size();
        self.inputs.drop_unused(kept)?;
        let note = if kept.is_zero() {
            ""
        } else {
            "; recent files stay while runs may need them"
        };
        Ok(format!("{before} before, {} after{note}", size()))
    }

    /// Deletes what runs have left, unless it is `needed` or has been used since `before`. Returns its size.
    pub fn drop_results_but(&self, needed: &Belongings, before: SystemTime) -> io::Result<u64> {
        let mut pieces = BTreeSet::new();
        for (_, left) in needed {
            pieces.extend(
                [&left.artifacts, &left.coverage, &left.papers]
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
                // Without their manifest, its files are of no use.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                manifest => pieces.extend(manifest?.iter().flat_map(Manifest::pieces)),
            }
        }
        self.results.drop_all_but(&pieces, before)
    }

    /// Asking keeps them from being deleted.
    pub fn has_files_of(&self, plan: &Plan) -> bool {
        let has = |pieces: &[Piece]| pieces.iter().all(|&piece| self.inputs.has(piece));
        let has_site = match &plan.deploy.site {
            Site::Shipped(manifest) => {
                has(&manifest.0)
                    && self
                        .inputs
                        .read_json(manifest)
                        .is_ok_and(|all: Manifest| has(&all.pieces()))
            }
            _ => true,
        };
        has_site
            && plan
                .attachments
                .iter()
                .all(|one| matches!(one, Attachment::Shipped(content) if has(&content.0)))
    }

    fn shelf(&self, shelf: Shelf) -> &Cache {
        match shelf {
            Shelf::Inputs => &self.inputs,
            Shelf::Results => &self.results,
        }
    }

    fn answer(
        &self,
        request: FileRequest,
        pack: &[u8],
    ) -> io::Result<(FileAnswer, Option<Vec<u8>>)> {
        Ok(match request {
            FileRequest::Missing(shelf, mut pieces) => {
                pieces.retain(|&piece| !self.shelf(shelf).has(piece));
                (FileAnswer::Missing(pieces), None)
            }
            FileRequest::Put(shelf) => {
                pack::open_into(pack, self.shelf(shelf))?;
                (FileAnswer::Stored, None)
            }
            FileRequest::Get(shelf, pieces) => {
                let pack = pack::make(&pieces, |piece| self.shelf(shelf).read(piece))?;
                (FileAnswer::Pack, Some(pack))
            }
        })
    }
}

pub(crate) async fn serve(mut socket: WebSocket, shelves: Shelves, role: Role) -> Option<()> {
    while exchange(&mut socket, shelves.clone(), role).await.is_some() {}
    let inputs = shelves.inputs.clone();
    drop(shelves);
    spawn_blocking(move || inputs.sweep()).await.ok()?.ok()
}

async fn exchange(socket: &mut WebSocket, shelves: Shelves, role: Role) -> Option<()> {
    let request = serde_json::from_str(&receive(socket).await?).ok()?;
    let pack = match request {
        FileRequest::Put(_) => socket.recv().await?.ok()?.into_data(),
        _ => Default::default(),
    };
    if role == Role::Viewer && !matches!(request, FileRequest::Get(Shelf::Results, _)) {
        let why = "a viewer token can only watch; ask for a runner's or an admin's".to_owned();
        return send(socket, json(&FileAnswer::Refused(why))).await;
    }
    let answered = spawn_blocking(move || shelves.answer(request, &pack));
    let failed = |error| {
        (
            FileAnswer::Refused(format!("the hub's files failed: {error}")),
            None,
        )
    };
    let (answer, pack) = answered.await.ok()?.unwrap_or_else(failed);
    send(socket, json(&answer)).await?;
    match pack {
        Some(pack) => send_message(socket, Message::Binary(pack.into())).await,
        None => Some(()),
    }
}
