//! Supervisors that serve one program after another, since one costs more to start than a small program does.
//!
//! Such a supervisor's standard input is a socket for requests. A request is the ends of a program's
//! channels, with the length of its words and then those. The supervisor answers with a byte once
//! nothing is left of the program. It exits instead if that is in doubt, and when the socket closes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;

use crate::guard::{Mode, Program};
use crate::unix::guard::{Channels, Ends, open_channels, supervisor_command};
use crate::unix::supervisor::{self, command_of, serve_as, supervise};

const ARGUMENT: &str = "pooled-guard";
/// A longer request might not fit the socket at once.
const LONGEST_WORDS: usize = 64 << 10;

/// The supervisors that wait for a program. They exit when the last copy of this is dropped.
#[derive(Clone, Debug, Default)]
pub struct GuardPool(Arc<Mutex<Vec<Guard>>>);

#[derive(Debug)]
struct Guard {
    requests: UnixStream,
    /// A supervisor serves only programs that have these in common.
    setting: (Mode, PathBuf, BTreeMap<OsString, OsString>),
}

impl GuardPool {
    /// `None` if the program has not been started, and needs a supervisor of its own.
    pub(crate) fn start(
        &self,
        program: &Program,
        mode: Mode,
    ) -> Option<(Channels, impl Future<Output = ()> + use<>)> {
        let words = Vec::from_iter(program.words.iter().map(|word| word.as_bytes()));
        let has_nul = words.iter().any(|word| word.contains(&0));
        let words = words.join(&0);
        if has_nul || words.len() > LONGEST_WORDS || program.folder.is_relative() {
            return None;
        }
        let fits = |guard: &Guard| {
            let (own_mode, folder, variables) = &guard.setting;
            (*own_mode, folder, variables) == (mode, &program.folder, &program.variables)
        };
        let idle = self.0.lock().ok()?.pop().filter(fits);
        let mut guard = idle.or_else(|| Guard::start(program, mode).ok())?;
        let (channels, ends) = open_channels(mode).ok()?;
        guard.send(&words, &ends).ok()?;
        let pool = Arc::downgrade(&self.0);
        Some((channels, async move {
            if guard.requests.read_u8().await.is_ok()
                && let Some(pool) = pool.upgrade()
                && let Ok(mut idle) = pool.lock()
            {
                idle.push(guard);
            }
        }))
    }
}

impl Guard {
    fn start(program: &Program, mode: Mode) -> io::Result<Self> {
        let (requests, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut child = supervisor_command(ARGUMENT, program, mode)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        tokio::spawn(async move { child.wait().await });
        requests.set_nonblocking(true)?;
        Ok(Self {
            requests: UnixStream::from_std(requests)?,
            setting: (mode, program.folder.clone(), program.variables.clone()),
        })
    }

    /// After an error the supervisor starts nothing, as it lacks the end of the request.
    fn send(&self, words: &[u8], ends: &Ends) -> io::Result<()> {
        let request = [&(words.len() as u32).to_be_bytes(), words].concat();
        let ends = ends.each_ref().map(AsFd::as_fd);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&ends));
        let bytes = [IoSlice::new(&request)];
        match sendmsg(&self.requests, &bytes, &mut control, SendFlags::NOSIGNAL)? {
            sent if sent == request.len() => Ok(()),
            _ => Err(io::ErrorKind::WriteZero.into()),
        }
    }
}

/// Does not return if this process was started as a supervisor, of either kind.
pub fn serve_if_asked() {
    supervisor::serve_if_asked();
    serve_as(ARGUMENT, async |mode, _, signals| {
        let requests = io::stdin().as_fd().try_clone_to_owned()?;
        let requests = std::os::unix::net::UnixStream::from(requests);
        requests.set_nonblocking(true)?;
        let mut requests = UnixStream::from_std(requests)?;
        loop {
            let (words, ends) = tokio::select! {
                request = receive(&mut requests) => request?,
                _ = signals.next() => return Ok(()),
            };
            let mut command = command_of(&words);
            // An earlier program may have replaced the folder.
            command.current_dir(std::env::var_os("PWD").unwrap_or_default());
            if !supervise(mode, command, ends, signals).await? {
                return Ok(());
            }
            // A signal that this program has sent to its parent must not end the next.
            tokio::select! {
                biased;
                _ = signals.next() => return Ok(()),
                () = tokio::task::yield_now() => requests.write_u8(0).await?,
            }
        }
    });
}

async fn receive(requests: &mut UnixStream) -> io::Result<(Vec<OsString>, Ends)> {
    let (mut length, mut ends) = ([0; 4], Vec::new());
    let read = requests.async_io(Interest::READABLE, || {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let (bytes, flags) = (&mut [IoSliceMut::new(&mut length)], RecvFlags::CMSG_CLOEXEC);
        let received = recvmsg(&*requests, bytes, &mut control, flags)?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                ends.extend(rights);
            }
        }
        Ok(received.bytes)
    });
    let (4, Ok(ends)) = (read.await?, Ends::try_from(ends)) else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let mut words = vec![0; u32::from_be_bytes(length) as usize];
    requests.read_exact(&mut words).await?;
    let words = words.split(|&byte| byte == 0).map(OsStr::from_bytes);
    Ok((words.map(OsStr::to_owned).collect(), ends))
}
