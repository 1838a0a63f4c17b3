//! Server-sent events: a response's body as a row of events.

mod decompressor;
mod parser;

use std::task::{Context, Poll, ready};
use std::time::Instant;

use testrig_protocol::Cause;

use self::decompressor::Decompressor;
pub use self::parser::Event;
use self::parser::Parser;
use crate::Body;
use crate::reply::Reply;

pub struct Events {
    pub body: Box<Body>,
    decompressor: Option<Box<Decompressor>>,
    parser: Parser,
    has_ended: bool,
    /// The stream has ended in the middle of a line.
    is_cut: bool,
    /// When the latest bytes came.
    pub heard: Instant,
}

impl Events {
    /// Takes the rest of a response, if it is a stream. Its head came at the time `heard`.
    pub(crate) fn of(reply: &mut Reply, heard: Instant) -> Option<Self> {
        Some(Self {
            body: reply.rest.take()?,
            decompressor: reply
                .headers("content-encoding")
                .find_map(Decompressor::new),
            parser: Parser::default(),
            has_ended: false,
            is_cut: false,
            heard,
        })
    }

    /// The next block of lines, which may be only a comment. There is none after a clean end.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Event>, Cause>> {
        while !self.has_ended {
            if let Some(event) = self.parser.next()? {
                return Poll::Ready(Ok(Some(event)));
            }
            let input = match &mut self.decompressor {
                Some(decompressor) if decompressor.has_input() => {
                    decompressor.give(&mut self.parser.input)?;
                    continue;
                }
                Some(decompressor) => &mut decompressor.input,
                None => &mut self.parser.input,
            };
            self.has_ended = !ready!(self.body.poll_more(context, input))?;
            self.heard = Instant::now();
        }
        // Some servers leave out the last empty line. Without framing, that looks the same as a cut.
        self.is_cut |= self.parser.is_within_a_line();
        Poll::Ready(match self.parser.finish()? {
            None if self.is_cut => Err(Cause::Closed),
            Some(event) if event.is_real() && self.body.ends_by_closing() => Err(Cause::Closed),
            last => Ok(last),
        })
    }
}
