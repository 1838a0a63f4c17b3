//! The hub's shelves of files, and a connection that fills or reads them.

use std::io;
use std::path::Path;

use axum::extract::ws::{Message, WebSocket};
use testrig_files::{Cache, pack};
use testrig_protocol::files::{FileAnswer, FileRequest, Shelf};
use testrig_protocol::token::Role;
use tokio::task::spawn_blocking;

use crate::routes::{json, receive, send, send_message};

#[derive(Clone)]
pub(crate) struct Shelves {
    inputs: Cache,
    pub results: Cache,
}

impl Shelves {
    /// Inputs need not be `durable`: whoever needs them sends them again.
    pub fn new(data: &Path, durable: bool) -> Self {
        Self {
            inputs: Cache::new(data.join("files/inputs"), false),
            results: Cache::new(data.join("files/results"), durable),
        }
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

pub(crate) async fn serve(mut socket: WebSocket, shelves: &Shelves, role: Role) -> Option<()> {
    while exchange(&mut socket, shelves.clone(), role).await.is_some() {}
    let inputs = shelves.inputs.clone();
    spawn_blocking(move || inputs.sweep()).await.ok()?.ok()
}

async fn exchange(socket: &mut WebSocket, shelves: Shelves, role: Role) -> Option<()> {
    let request = serde_json::from_str(&receive(socket).await?).ok()?;
    let pack = match request {
        FileRequest::Put(_) => socket.recv().await?.ok()?.into_data(),
        _ => Default::default(),
    };
    if role == Role::Viewer && !matches!(request, FileRequest::Get(Shelf::Results, _)) {
        let why = "a viewer token can only watch; use the hub's admin token".to_owned();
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
