//! What a connection does with the server's frames.

use testrig_protocol::Cause;

use super::connection::{Connection, Place, WINDOW};
use super::frames::*;
use super::heads::Fields;
use super::request::Sending;
use crate::codec::LARGEST_HEAD;

/// A server that asks for more answers than this, and reads none, is left.
const LARGEST_OUTPUT: usize = 16 << 20;

impl Connection {
    /// Takes more bytes, split anywhere. After an error the connection is finished.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<(), Reason> {
        let received = self.read_frames(bytes);
        received.inspect_err(|_| self.fail(Cause::Malformed))
    }

    fn read_frames(&mut self, bytes: &[u8]) -> Result<(), Reason> {
        let mut earlier = std::mem::take(&mut self.partial_frame);
        let mut rest = bytes;
        if !earlier.is_empty() {
            earlier.extend_from_slice(bytes);
            rest = &earlier;
        }
        while let Some(frame) = Frame::read(&mut rest)? {
            self.take_frame(frame)?;
        }
        self.partial_frame = match rest.len() {
            0 => Vec::new(),
            _ if earlier.is_empty() => rest.to_vec(),
            left => {
                earlier.drain(..earlier.len() - left);
                earlier
            }
        };
        Ok(())
    }

    fn take_frame(&mut self, frame: Frame<'_>) -> Result<(), Reason> {
        let Frame {
            kind, flags, id, ..
        } = frame;
        let continued = self.partial_block.as_ref().map(|block| block.0);
        let is_in_order = continued == (kind == CONTINUATION).then_some(id)
            && (self.most_streams.is_some() || matches!(kind, SETTINGS | GOAWAY));
        let was_opened = id % 2 == 1 && id < self.next_id;
        let is_addressed_well = match kind {
            DATA | HEADERS | RST_STREAM => was_opened,
            SETTINGS | PING | GOAWAY => id == 0,
            WINDOW_UPDATE => id == 0 || was_opened,
            PUSH_PROMISE => false,
            _ => true,
        };
        if !is_in_order || !is_addressed_well {
            return Err(Reason::PROTOCOL_ERROR);
        }
        // Frames may still come for a stream that this side has reset.
        let place = self.position(id).map(|position| self.open[position].1);
        let counts = place.map_or(&mut self.counts, |place| &mut self.requests[place].counts);
        counts[1] += (PREFIX + frame.payload.len()) as u64;
        match kind {
            DATA => self.take_data(frame, place)?,
            HEADERS if flags & END_HEADERS != 0 => {
                self.take_block(frame.content()?, place, flags & END_STREAM != 0)?
            }
            HEADERS => {
                self.partial_block = Some((id, flags & END_STREAM != 0, frame.content()?.to_vec()))
            }
            CONTINUATION => self.continue_block(frame, place)?,
            _ if self.output.len() > LARGEST_OUTPUT => return Err(Reason::ENHANCE_YOUR_CALM),
            _ => self.take_control(frame, place)?,
        }
        Ok(())
    }

    fn take_data(&mut self, frame: Frame<'_>, place: Option<Place>) -> Result<(), Reason> {
        let (data, size) = (frame.content()?, frame.payload.len() as u32);
        // The windows of the streams bound what is held, so the connection's is renewed at once.
        self.unreleased += size;
        if self.unreleased >= WINDOW / 2 {
            let room = std::mem::take(&mut self.unreleased);
            self.write([WINDOW_UPDATE, 0], 0, &room.to_be_bytes());
        }
        if let Some(place) = place {
            let (request, ends) = (&mut self.requests[place], frame.flags & END_STREAM != 0);
            request.unreleased += size;
            let taken = match request.unreleased > self.stream_window {
                true => Err(Reason::FLOW_CONTROL_ERROR),
                false => request.take_data(data, ends),
            };
            self.conclude(place, taken, ends);
        }
        Ok(())
    }

    fn continue_block(&mut self, frame: Frame<'_>, place: Option<Place>) -> Result<(), Reason> {
        let (id, ends, mut block) = self.partial_block.take().unwrap_or_default();
        block.extend_from_slice(frame.payload);
        match frame.flags & END_HEADERS {
            _ if block.len() > LARGEST_HEAD => return Err(Reason::ENHANCE_YOUR_CALM),
            0 => self.partial_block = Some((id, ends, block)),
            _ => self.take_block(&block, place, ends)?,
        }
        Ok(())
    }

    /// A block that nobody waits for is decoded too, as later ones may refer to it.
    fn take_block(&mut self, block: &[u8], place: Option<Place>, ends: bool) -> Result<(), Reason> {
        let (mut fields, text) = (Fields::default(), &mut self.text);
        text.clear();
        let decoded = (self.decoder).decode(block, |name, value| fields.add(name, value, text));
        decoded.ok_or(Reason::COMPRESSION_ERROR)?;
        if let Some(place) = place {
            let taken = self.requests[place].take_fields(fields, text, ends);
            self.conclude(place, taken, ends);
        }
        Ok(())
    }

    #[inline]
    fn conclude(&mut self, place: Place, taken: Result<(), Reason>, ends: bool) {
        match taken {
            Err(reason) => self.reset(place, reason, Err(Broken::By(Cause::Malformed))),
            Ok(()) if !ends => {}
            Ok(()) if self.requests[place].sending == Sending::Ended => {
                self.close_stream(place, Ok(()))
            }
            // The server has answered without the rest of the body.
            Ok(()) => self.reset(place, Reason::CANCEL, Ok(())),
        }
    }

    #[cold]
    fn take_control(&mut self, frame: Frame<'_>, place: Option<Place>) -> Result<(), Reason> {
        match (frame.kind, frame.payload) {
            (SETTINGS, []) | (PING, [_, _, _, _, _, _, _, _]) if frame.flags & ACK != 0 => {}
            (SETTINGS, all) if all.len() % 6 == 0 && frame.flags & ACK == 0 => {
                self.most_streams.get_or_insert(usize::MAX);
                for &[high, low, value @ ..] in all.as_chunks::<6>().0 {
                    self.take_setting(u16::from_be_bytes([high, low]), u32::from_be_bytes(value))?;
                }
                self.write([SETTINGS, ACK], 0, &[]);
            }
            (PING, all) if all.len() == 8 => self.write([PING, ACK], 0, all),
            (GOAWAY, &[a, b, c, d, e, f, g, h, ..]) => {
                let reason = Reason(u32::from_be_bytes([e, f, g, h]));
                self.farewell = Some(reason).filter(|&reason| reason != Reason::NO_ERROR);
                let broken = self.farewell.map_or(Broken::Unheard, Broken::Reset);
                self.end_streams_after(u32::from_be_bytes([a, b, c, d]) & MAX, broken);
            }
            (SETTINGS | PING | GOAWAY, _) => return Err(Reason::FRAME_SIZE_ERROR),
            (RST_STREAM, _) => {
                let broken = match Reason(frame.number()?) {
                    Reason::REFUSED_STREAM => Broken::Refused,
                    reason => Broken::Reset(reason),
                };
                place.inspect(|&place| self.close_stream(place, Err(broken)));
            }
            (WINDOW_UPDATE, _) => match (frame.number()? & MAX, place) {
                (0, _) => return Err(Reason::PROTOCOL_ERROR),
                (room, Some(place)) => widen(&mut self.requests[place].send_window, room.into())?,
                (room, None) if frame.id == 0 => widen(&mut self.send_window, room.into())?,
                (_, None) => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn take_setting(&mut self, name: u16, value: u32) -> Result<(), Reason> {
        match name {
            HEADER_TABLE_SIZE => self.encoder.limit_table(value as usize),
            MAX_CONCURRENT_STREAMS => self.most_streams = Some(value as usize),
            INITIAL_WINDOW_SIZE => {
                let change = i64::from(value) - self.first_send_window;
                widen(&mut self.first_send_window, change)?;
                for &(_, place) in &self.open {
                    widen(&mut self.requests[place].send_window, change)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn widen(window: &mut i64, room: i64) -> Result<(), Reason> {
    *window += room;
    (*window <= MAX.into())
        .then_some(())
        .ok_or(Reason::FLOW_CONTROL_ERROR)
}
