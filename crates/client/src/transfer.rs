//! Moving files to and from a hub. Only what the other side lacks is sent.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use testrig_files::names::Naming;
use testrig_files::{Cache, Content, Manifest, Parcel, Piece, UploadId, pack};
use testrig_protocol::files::{BlobKind, FileAnswer, FileRequest, MOST_PIECES};
use testrig_protocol::handshake::Endpoint;
use testrig_protocol::replay::ReplayResults;
use testrig_protocol::view::RunView;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Bytes, Message};

use crate::{Access, Error, Retry, Socket};
use testrig_protocol::LeaseId;
use testrig_protocol::worker::Instance;

/// The time that one pack may take on a slow link.
const LONGEST_EXCHANGE: Duration = Duration::from_secs(120);

/// A transfer dials when it first must, and sits out a break in the connection. Its methods tell `progress` how many bytes are done, of how many.
pub struct Transfer {
    access: Access,
    socket: Option<Socket>,
    /// The lease under which a worker transfers files.
    lease: Option<(LeaseId, Instance)>,
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Error> {
    Ok(tokio::task::spawn_blocking(work)
        .await
        .map_err(io::Error::other)??)
}

impl Transfer {
    pub fn new(access: Access) -> Self {
        Self {
            access,
            socket: None,
            lease: None,
        }
    }

    pub fn for_lease(access: Access, lease: LeaseId, instance: Instance) -> Self {
        Self {
            lease: Some((lease, instance)),
            ..Self::new(access)
        }
    }

    /// Returns how many bytes it sent. If the hub has no room for them all, it says so at once and keeps none.
    pub async fn upload(
        &mut self,
        kind: BlobKind,
        parcel: &Arc<Parcel>,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<u64, Error> {
        let mut missing = Vec::new();
        for pieces in parcel.pieces().chunks(MOST_PIECES) {
            if let (FileAnswer::Missing(pieces), _) = self
                .ask(FileRequest::Missing(kind, pieces.to_vec()), None)
                .await?
            {
                missing.extend(pieces);
            }
        }
        let (mut done, all) = (0, Content::size_of(&missing));
        let upload = UploadId(rand::random());
        for portion in pack::portions(&missing) {
            progress(done, all);
            let (parcel, pieces) = (parcel.clone(), portion.to_vec());
            let pack = on_disk(move || pack::make(&pieces, |piece| parcel.read(piece))).await?;
            let put = FileRequest::Put(kind, upload, all - done);
            if let (FileAnswer::Full(why), _) = self.ask(put, Some(pack)).await? {
                return Err(Error::Failed(why));
            }
            done += Content::size_of(portion);
        }
        for pieces in missing.chunks(MOST_PIECES) {
            let keep = FileRequest::Keep(kind, upload, pieces.to_vec());
            if matches!(self.ask(keep, None).await?.0, FileAnswer::Missing(lost) if !lost.is_empty())
            {
                return Err(Error::Failed(
                    "the hub has lost a part of an upload; try again".to_owned(),
                ));
            }
        }
        Ok(all)
    }

    /// Returns how many bytes it fetched.
    pub async fn download(
        &mut self,
        kind: BlobKind,
        pieces: Vec<Piece>,
        cache: &Cache,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<u64, Error> {
        let own = cache.clone();
        let missing = on_disk(move || own.missing(pieces)).await?;
        let (mut done, all) = (0, Content::size_of(&missing));
        for portion in missing
            .chunks(MOST_PIECES)
            .flat_map(pack::portions)
            .collect::<Vec<_>>()
        {
            progress(done, all);
            let (_, pack) = self
                .ask(FileRequest::Get(kind, portion.to_vec()), None)
                .await?;
            let cache = cache.clone();
            on_disk(move || pack::open_into(&pack, &cache)).await?;
            done += Content::size_of(portion);
        }
        Ok(all)
    }

    pub async fn read(
        &mut self,
        kind: BlobKind,
        content: &Content,
        cache: &Cache,
    ) -> Result<Vec<u8>, Error> {
        self.fill(kind, content.0.clone(), cache, |_, _| {}, {
            let (cache, content) = (cache.clone(), content.clone());
            move || cache.read_all(&content)
        })
        .await
        .map(|(bytes, _)| bytes)
    }

    /// Downloads pieces and does `work` with them, once more if the cache had any damaged. Returns the bytes fetched too.
    async fn fill<T: Send + 'static>(
        &mut self,
        kind: BlobKind,
        pieces: Vec<Piece>,
        cache: &Cache,
        mut progress: impl FnMut(u64, u64),
        work: impl Fn() -> io::Result<T> + Clone + Send + 'static,
    ) -> Result<(T, u64), Error> {
        let fetched = self
            .download(kind, pieces.clone(), cache, &mut progress)
            .await?;
        match on_disk(work.clone()).await {
            Err(Error::Disk(error)) if error.kind() == io::ErrorKind::InvalidData => {
                let own = cache.clone();
                on_disk(move || {
                    own.scrub();
                    Ok(())
                })
                .await?;
                let again = self.download(kind, pieces, cache, progress).await?;
                Ok((on_disk(work).await?, fetched + again))
            }
            outcome => Ok((outcome?, fetched)),
        }
    }

    /// What the agents of a finished replay have left, the earliest first.
    pub async fn replay_results(&mut self, run: &RunView) -> Result<Vec<ReplayResults>, Error> {
        let (pieces, mut all) = (tempfile::tempdir()?, Vec::new());
        let cache = Cache::new(pieces.path().to_owned(), false);
        for content in run
            .uploads
            .iter()
            .filter_map(|(_, left)| left.replay_results.clone())
        {
            let json = self.read(BlobKind::Results, &content, &cache).await?;
            all.push(on_disk(move || Ok(serde_json::from_slice(&json)?)).await?);
        }
        Ok(all)
    }

    /// Makes the folder that a manifest describes. Returns how many bytes it fetched.
    pub async fn unpack(
        &mut self,
        (kind, manifest): (BlobKind, &Content),
        cache: &Cache,
        root: &Path,
        progress: impl FnMut(u64, u64),
    ) -> Result<u64, Error> {
        let manifest = self.manifest(kind, manifest, cache).await?;
        self.make((kind, manifest), cache, root, progress).await
    }

    /// Unpacks results, under other names where this machine cannot hold theirs. Says which those are.
    pub async fn save(
        &mut self,
        (kind, manifest): (BlobKind, &Content),
        cache: &Cache,
        root: &Path,
    ) -> Result<Vec<String>, Error> {
        let manifest = self.manifest(kind, manifest, cache).await?;
        let (manifest, changes) = manifest.mended(Naming::here());
        self.make((kind, manifest), cache, root, |_, _| {}).await?;
        Ok(changes)
    }

    pub async fn manifest(
        &mut self,
        kind: BlobKind,
        content: &Content,
        cache: &Cache,
    ) -> Result<Manifest, Error> {
        let bytes = self.read(kind, content, cache).await?;
        on_disk(move || Ok(serde_json::from_slice(&bytes)?)).await
    }

    /// Unpacks a manifest that is at hand. Returns how many bytes it fetched.
    pub async fn make(
        &mut self,
        (kind, manifest): (BlobKind, Manifest),
        cache: &Cache,
        root: &Path,
        progress: impl FnMut(u64, u64),
    ) -> Result<u64, Error> {
        let (pieces, own, root) = (manifest.pieces(), cache.clone(), root.to_owned());
        let manifest = Arc::new(manifest);
        let unpack = move || manifest.unpack(&own, &root);
        Ok(self.fill(kind, pieces, cache, progress, unpack).await?.1)
    }

    /// Every request can be repeated. A worker also waits for a hub whose files fail, where a person is told at once.
    async fn ask(
        &mut self,
        request: FileRequest,
        pack: Option<Vec<u8>>,
    ) -> Result<(FileAnswer, Bytes), Error> {
        let (mut patience, pack) = (
            if self.lease.is_some() {
                Retry::of_a_worker()
            } else {
                Retry::default()
            },
            pack.map(Bytes::from),
        );
        loop {
            match self.attempt(&request, pack.clone()).await {
                Err(error) => patience.bear(error).await?,
                answer => return answer,
            }
        }
    }

    /// A connection that fails, or is given up in the middle, is not used again.
    async fn attempt(
        &mut self,
        request: &FileRequest,
        pack: Option<Bytes>,
    ) -> Result<(FileAnswer, Bytes), Error> {
        let (mut socket, claim) = match self.socket.take() {
            Some(socket) => (socket, None),
            None => (
                Socket::dial(&self.access, Endpoint::Files).await?,
                self.lease,
            ),
        };
        let exchange = async {
            if let Some((lease, instance)) = claim {
                socket.send(&FileRequest::Claim(lease, instance)).await?;
                socket.receive::<FileAnswer>().await?;
            }
            socket.send(request).await?;
            if let Some(pack) = pack {
                socket.send_message(Message::binary(pack)).await?;
            }
            match socket.receive().await? {
                FileAnswer::Refused(why) => Err(Error::Refused(why)),
                FileAnswer::Failed(why) => Err(Error::Failed(why)),
                FileAnswer::Pack => Ok((FileAnswer::Pack, socket.receive_bytes().await?)),
                answer => Ok((answer, Bytes::new())),
            }
        };
        let answer = timeout(LONGEST_EXCHANGE, exchange).await;
        let answer = answer.map_err(|_| socket.lost("it did not answer"))??;
        self.socket = Some(socket);
        Ok(answer)
    }
}
