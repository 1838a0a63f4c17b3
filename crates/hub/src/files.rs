//! A connection that fills or reads the hub's shelves, as far as its token and its lease allow.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket};
use testrig_controller::Holding;
use testrig_files::pack;
use testrig_protocol::LeaseId;
use testrig_protocol::files::{FileAnswer, FileRequest, Shelf};
use testrig_protocol::token::Role;
use testrig_protocol::worker::Instance;
use tokio::task::spawn_blocking;

use crate::routes::{Shared, json, receive, send, send_message};
use crate::shelves::{Pieces, Shelves};
use crate::uploads;

struct Visit {
    shelves: Shelves,
    role: Role,
    claim: Option<(LeaseId, Instance)>,
    /// What that lease may fetch.
    reach: Arc<Pieces>,
    /// The shelf of an upload that has begun, and not ended.
    filling: Option<Shelf>,
}

pub(crate) async fn serve(mut socket: WebSocket, shared: &Shared, role: Role) -> Option<()> {
    let mut visit = Visit {
        shelves: shared.history.shelves.clone(),
        role,
        claim: None,
        reach: Arc::default(),
        filling: None,
    };
    let mut filling = None;
    while let Some(next) = visit.exchange(&mut socket, shared).await {
        (filling, visit) = (next.filling, next);
    }
    if let Some(shelf) = filling.map(|shelf| shared.history.shelves.shelf(shelf).clone()) {
        // Its sender may still come back on another connection.
        tokio::spawn(async move {
            tokio::time::sleep(2 * uploads::LONGEST_PAUSE).await;
            spawn_blocking(move || shelf.discard_abandoned(uploads::LONGEST_PAUSE)).await
        });
    }
    // A run may wait longer than files are kept, and a wall clock may jump.
    let (shelves, plans) = (
        shared.history.shelves.clone(),
        shared
            .dispatcher
            .read(|controller| controller.plans())
            .await?,
    );
    let inputs = shelves.shelf(Shelf::Inputs).clone();
    spawn_blocking(move || {
        inputs.sweep(move || {
            shelves.discard_abandoned_uploads();
            plans.iter().for_each(|plan| _ = shelves.has_files_of(plan))
        })
    })
    .await
    .ok()?
    .ok()
}

impl Visit {
    async fn exchange(mut self, socket: &mut WebSocket, shared: &Shared) -> Option<Self> {
        let request = serde_json::from_str(&receive(socket).await?).ok()?;
        let pack = match request {
            FileRequest::Put(..) => socket.recv().await?.ok()?.into_data(),
            _ => Default::default(),
        };
        let holding = match self.claim {
            Some((lease, instance)) => {
                shared
                    .dispatcher
                    .read(move |controller| controller.holding(lease, instance))
                    .await?
            }
            None => None,
        };
        let is_put = matches!(request, FileRequest::Put(..) | FileRequest::Keep(..));
        let (answered, visit) = spawn_blocking(move || {
            let answered = self.answer(request, &pack, holding);
            // Where one is damaged, others may be. The next submission then sends them all.
            if !is_put
                && answered
                    .as_ref()
                    .is_err_and(|error| error.kind() == ErrorKind::InvalidData)
            {
                self.shelves.shelf(Shelf::Inputs).scrub();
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
        Some(visit)
    }

    /// Why it is not allowed.
    fn objection(
        &mut self,
        request: &FileRequest,
        holding: Option<Holding>,
    ) -> io::Result<Option<&'static str>> {
        Ok(match (self.role, request, self.claim.zip(holding)) {
            (Role::Viewer, FileRequest::Get(Shelf::Results, _), _) => None,
            (Role::Viewer, ..) => {
                Some("a viewer token can only watch; ask for a runner's or an admin's")
            }
            (Role::Admin | Role::Runner, ..) | (_, FileRequest::Claim(..), _) => None,
            (Role::Worker, _, None) => Some("this worker has no lease in a run that is going on"),
            (_, FileRequest::Get(shelf, pieces), Some(((lease, _), holding))) => {
                self.reach = self.shelves.reach_of(lease.run, &holding)?;
                let is_its_own = holding.is_live
                    && *shelf == Shelf::Inputs
                    && pieces.iter().all(|piece| self.reach.contains(piece));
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
        holding: Option<Holding>,
    ) -> io::Result<(FileAnswer, Option<Vec<u8>>)> {
        if let Some(why) = self.objection(&request, holding)? {
            return Ok((FileAnswer::Refused(why.to_owned()), None));
        }
        Ok(match request {
            FileRequest::Claim(lease, instance) => {
                self.claim = Some((lease, instance));
                (FileAnswer::Stored, None)
            }
            FileRequest::Missing(shelf, pieces) => (
                FileAnswer::Missing(self.shelves.shelf(shelf).missing(pieces)?),
                None,
            ),
            FileRequest::Put(shelf, upload, left) => {
                self.filling = Some(shelf);
                (
                    uploads::put(self.shelves.shelf(shelf), upload, left, pack)?,
                    None,
                )
            }
            FileRequest::Keep(shelf, upload, pieces) => {
                self.filling = None;
                (
                    FileAnswer::Missing(self.shelves.shelf(shelf).keep(upload, pieces)?),
                    None,
                )
            }
            FileRequest::Get(shelf, pieces) => {
                let shelf = self.shelves.shelf(shelf);
                (
                    FileAnswer::Pack,
                    Some(pack::make(&pieces, |piece| shelf.read(piece))?),
                )
            }
        })
    }
}
