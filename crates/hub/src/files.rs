//! A connection that fills or reads the hub's files, as far as its token and its lease allow.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket};
use testrig_controller::LeaseFiles;
use testrig_files::pack;
use testrig_protocol::LeaseId;
use testrig_protocol::files::{BlobKind, FileAnswer, FileRequest};
use testrig_protocol::token::Role;
use testrig_protocol::worker::Instance;
use tokio::task::spawn_blocking;

use crate::blobs::{BlobStore, Pieces};
use crate::socket::{json, receive, send, send_message};
use crate::state::HubState;
use crate::uploads;

struct FileSession {
    blobs: BlobStore,
    role: Role,
    claim: Option<(LeaseId, Instance)>,
    /// What the claimed lease may fetch.
    allowed: Arc<Pieces>,
    /// The kind of an upload that has begun, and not ended.
    filling: Option<BlobKind>,
}

pub(crate) async fn serve(mut socket: WebSocket, hub: &HubState, role: Role) -> Option<()> {
    let mut session = FileSession {
        blobs: hub.history.blobs.clone(),
        role,
        claim: None,
        allowed: Arc::default(),
        filling: None,
    };
    let mut filling = None;
    while let Some(next) = session.exchange(&mut socket, hub).await {
        (filling, session) = (next.filling, next);
    }
    if let Some(cache) = filling.map(|kind| hub.history.blobs.cache(kind).clone()) {
        // The upload's sender may still come back on another connection.
        tokio::spawn(async move {
            tokio::time::sleep(2 * uploads::LONGEST_PAUSE).await;
            spawn_blocking(move || cache.discard_abandoned(uploads::LONGEST_PAUSE)).await
        });
    }
    // A run may wait longer than files are kept, and a wall clock may jump.
    let blobs = hub.history.blobs.clone();
    let plans = hub.dispatcher.read(|controller| controller.plans()).await?;
    let inputs = blobs.cache(BlobKind::Inputs).clone();
    spawn_blocking(move || {
        inputs.sweep(move || {
            blobs.discard_abandoned_uploads();
            plans.iter().for_each(|plan| _ = blobs.has_files_of(plan))
        })
    })
    .await
    .ok()?
    .ok()
}

impl FileSession {
    async fn exchange(mut self, socket: &mut WebSocket, hub: &HubState) -> Option<Self> {
        let request = serde_json::from_str(&receive(socket).await?).ok()?;
        let pack = match request {
            FileRequest::Put(..) => socket.recv().await?.ok()?.into_data(),
            _ => Default::default(),
        };
        let holding = match self.claim {
            Some((lease, instance)) => {
                hub.dispatcher
                    .read(move |controller| controller.holding(lease, instance))
                    .await?
            }
            None => None,
        };
        let is_put = matches!(request, FileRequest::Put(..) | FileRequest::Keep(..));
        let (answered, session) = spawn_blocking(move || {
            let answered = self.answer(request, &pack, holding);
            // Where one piece is damaged, others may be. The next submission then sends them all.
            if !is_put
                && answered
                    .as_ref()
                    .is_err_and(|error| error.kind() == ErrorKind::InvalidData)
            {
                self.blobs.cache(BlobKind::Inputs).scrub();
            }
            (answered, self)
        })
        .await
        .ok()?;
        let (answer, pack) = answered.unwrap_or_else(|error| match error.kind() {
            ErrorKind::InvalidData | ErrorKind::NotFound if !is_put => (
                FileAnswer::Refused(format!(
                    "the hub has lost a file: {error}; submit the run again"
                )),
                None,
            ),
            ErrorKind::InvalidInput => (FileAnswer::Refused(error.to_string()), None),
            _ => (
                FileAnswer::Failed(format!("the hub's files failed: {error}")),
                None,
            ),
        });
        send(socket, json(&answer)).await?;
        if let Some(pack) = pack {
            send_message(socket, Message::Binary(pack.into())).await?;
        }
        Some(session)
    }

    fn reason_to_refuse(
        &mut self,
        request: &FileRequest,
        holding: Option<LeaseFiles>,
    ) -> io::Result<Option<&'static str>> {
        Ok(match (self.role, request, self.claim.zip(holding)) {
            (Role::Viewer, FileRequest::Get(BlobKind::Results, _), _) => None,
            (Role::Viewer, ..) => {
                Some("a viewer token can only watch; ask for a runner's or an admin's")
            }
            (Role::Admin | Role::Runner, ..) | (_, FileRequest::Claim(..), _) => None,
            (Role::Worker, _, None) => Some("this worker has no lease in a run that is going on"),
            (_, FileRequest::Get(kind, pieces), Some(((lease, _), holding))) => {
                self.allowed = self.blobs.allowed_pieces(lease.run, &holding)?;
                let is_its_own = holding.is_live
                    && *kind == BlobKind::Inputs
                    && pieces.iter().all(|piece| self.allowed.contains(piece));
                (!is_its_own).then_some(
                    "a worker may fetch only the files of the run that it is working for",
                )
            }
            _ => None,
        })
    }

    fn answer(
        &mut self,
        request: FileRequest,
        pack: &[u8],
        holding: Option<LeaseFiles>,
    ) -> io::Result<(FileAnswer, Option<Vec<u8>>)> {
        if let Some(why) = self.reason_to_refuse(&request, holding)? {
            return Ok((FileAnswer::Refused(why.to_owned()), None));
        }
        let answer = match request {
            FileRequest::Claim(lease, instance) => {
                self.claim = Some((lease, instance));
                FileAnswer::Stored
            }
            FileRequest::Missing(kind, pieces) => {
                FileAnswer::Missing(self.blobs.cache(kind).missing(pieces)?)
            }
            FileRequest::Put(kind, upload, left) => {
                self.filling = Some(kind);
                uploads::put(self.blobs.cache(kind), upload, left, pack)?
            }
            FileRequest::Keep(kind, upload, pieces) => {
                self.filling = None;
                FileAnswer::Missing(self.blobs.cache(kind).keep(upload, pieces)?)
            }
            FileRequest::Get(kind, pieces) => {
                let pack = pack::make(&pieces, |piece| self.blobs.cache(kind).read(piece))?;
                return Ok((FileAnswer::Pack, Some(pack)));
            }
        };
        Ok((answer, None))
    }
}
