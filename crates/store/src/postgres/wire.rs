//! The messages of PostgreSQL's protocol, as far as a session's start needs them.

use std::io;

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Far more than any message of a start.
const LARGEST: u32 = 1 << 16;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Why there is no session.
#[derive(Debug)]
pub(crate) struct Fault {
    /// An SQLSTATE.
    code: String,
    pub message: String,
}

impl Fault {
    pub(super) fn unreachable(why: impl ToString) -> Self {
        let (code, message) = ("08001".to_owned(), why.to_string());
        Self { code, message }
    }

    /// A fault for which trying again would not help.
    pub(super) fn refused(why: impl ToString) -> Self {
        let (code, message) = ("28000".to_owned(), why.to_string());
        Self { code, message }
    }

    /// Whether an SQLSTATE says that the server is out of reach, starting, shutting down or full.
    pub fn may_pass(code: &str) -> bool {
        ["08001", "57P03", "53300"].contains(&code)
    }

    pub(super) fn is_passing(&self) -> bool {
        Self::may_pass(&self.code)
    }

    fn of_response(body: &[u8]) -> Self {
        let field = |kind| {
            let mut fields = body.split(|&byte| byte == 0);
            let text = fields.find_map(|field| field.strip_prefix(&[kind]));
            String::from_utf8_lossy(text.unwrap_or_default()).into_owned()
        };
        let (code, message) = (field(b'C'), field(b'M'));
        Self { code, message }
    }

    pub(super) fn into_response(self) -> Vec<u8> {
        let message = self.message.replace('\0', "");
        let body = format!("SFATAL\0VFATAL\0C{}\0M{message}\0\0", self.code);
        framed(b'E', body.as_bytes())
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => Self::refused(error),
            io::ErrorKind::UnexpectedEof => Self::unreachable("it closed the connection"),
            _ => Self::unreachable(error),
        }
    }
}

pub(super) fn framed(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

pub(super) fn foreign() -> Fault {
    Fault::refused("it does not answer as PostgreSQL does; check the port")
}

/// What follows a message's kind, and all of a client's first message.
pub(super) async fn read_body(stream: &mut dyn Stream) -> Result<Vec<u8>, Fault> {
    let length = stream.read_u32().await?.checked_sub(4);
    let length = length
        .filter(|&length| length <= LARGEST)
        .ok_or_else(foreign)?;
    let mut body = vec![0; length as usize];
    stream.read_exact(&mut body).await?;
    Ok(body)
}

/// The next message that is neither an error nor a notice.
pub(super) async fn read(stream: &mut dyn Stream) -> Result<(u8, Vec<u8>), Fault> {
    loop {
        match (stream.read_u8().await?, read_body(stream).await?) {
            (b'E', body) => return Err(Fault::of_response(&body)),
            (b'N', _) => {}
            message => return Ok(message),
        }
    }
}

pub(super) async fn send(
    stream: &mut dyn Stream,
    write: impl FnOnce(&mut BytesMut) -> io::Result<()>,
) -> Result<(), Fault> {
    let mut bytes = BytesMut::new();
    write(&mut bytes)?;
    stream.write_all(&bytes).await?;
    Ok(stream.flush().await?)
}
