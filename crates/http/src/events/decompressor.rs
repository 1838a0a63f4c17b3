//! Undoes the Content-Encoding of a stream, a little at a time.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flate2::write::{MultiGzDecoder, ZlibDecoder};
use testrig_protocol::Cause;

use crate::LARGEST_MESSAGE;

/// So much input is taken at a time, so that a fast stream of small events stays below the limit.
const SIP: usize = 2 << 10;

pub(super) struct Decompressor {
    /// New bytes are appended here.
    pub input: Vec<u8>,
    decoder: Box<dyn Write + Send>,
    output: Output,
}

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Output {
    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Output {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes();
        match bytes.len() > LARGEST_MESSAGE {
            true => Err(io::ErrorKind::OutOfMemory.into()),
            false => bytes.write(more),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Decompressor {
    /// As in a browser, a coding that is not known is ignored.
    pub fn new(coding: &[u8]) -> Option<Box<Self>> {
        let output = Output::default();
        let decoder: Box<dyn Write + Send> = match &*coding.to_ascii_lowercase() {
            b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(output.clone())),
            b"deflate" => Box::new(ZlibDecoder::new(output.clone())),
            b"br" => Box::new(brotli_decompressor::DecompressorWriter::new(
                output.clone(),
                4096,
            )),
            b"zstd" => Box::new(zstd::stream::write::Decoder::new(output.clone()).ok()?),
            _ => return None,
        };
        Some(Box::new(Self {
            input: Vec::new(),
            decoder,
            output,
        }))
    }

    pub fn has_input(&self) -> bool {
        !self.input.is_empty()
    }

    pub fn give(&mut self, plain: &mut Vec<u8>) -> Result<(), Cause> {
        let length = self.input.len().min(SIP);
        let written = self
            .decoder
            .write_all(self.input.drain(..length).as_slice());
        let written = written.and_then(|()| self.decoder.flush());
        let output = std::mem::take(&mut *self.output.bytes());
        match written {
            _ if output.len() > LARGEST_MESSAGE => return Err(Cause::LargeMessage),
            Ok(()) => plain.extend(output),
            Err(_) => return Err(Cause::Undecodable),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(coding: &str, packed: &[u8]) -> Result<Vec<u8>, Cause> {
        let (mut decompressor, mut plain) =
            (Decompressor::new(coding.as_bytes()).unwrap(), Vec::new());
        decompressor.input.extend(packed);
        while decompressor.has_input() {
            decompressor.give(&mut plain)?;
        }
        Ok(plain)
    }

    #[test]
    fn what_a_server_has_flushed_comes_out_before_its_stream_ends() {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        let mut zstd = zstd::Encoder::new(Vec::new(), 0).unwrap();
        for encoder in [&mut gzip as &mut dyn Write, &mut zstd] {
            encoder
                .write_all(b"data: a\n\n")
                .and_then(|()| encoder.flush())
                .unwrap();
        }
        assert_eq!(plain("GZIP", gzip.get_ref()).unwrap(), b"data: a\n\n");
        assert_eq!(plain("zstd", zstd.get_ref()).unwrap(), b"data: a\n\n");
        assert_eq!(plain("gzip", b"data: it is plain"), Err(Cause::Undecodable));
    }

    #[test]
    fn a_bomb_is_refused() {
        let bomb = zstd::encode_all(&*vec![0; 3 * LARGEST_MESSAGE], 0).unwrap();
        assert_eq!(plain("zstd", &bomb), Err(Cause::LargeMessage));
    }
}
