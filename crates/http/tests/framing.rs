//! The codec must end each response where hyper does, however the bytes are split.
#![cfg(test)]

use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use testrig_http::codec::{Decoder, Malformed, Part, Response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// Feeds `wire` in pieces of the given sizes, then closes.
fn ours(
    wire: &[u8],
    head: bool,
    sizes: &[usize],
) -> Result<Option<(Response, Vec<u8>)>, Malformed> {
    let (mut decoder, mut body, mut rest) = (Decoder::new(head), Vec::new(), wire);
    for &size in sizes.iter().cycle() {
        if rest.is_empty() {
            break;
        }
        let piece = rest.split_off(..size.min(rest.len())).unwrap();
        let keep = |part: Part<'_>| {
            if let Part::Body(bytes) = part {
                body.extend(bytes);
            }
        };
        if let Some(response) = decoder.feed(piece, keep)? {
            return Ok(Some((response, body)));
        }
    }
    Ok(decoder.close().map(|response| (response, body)))
}

async fn hypers(wire: Vec<u8>, head: bool) -> Option<(u16, Vec<u8>)> {
    let (near, mut far) = tokio::io::duplex(1 << 20);
    tokio::spawn(async move {
        assert!(far.read(&mut [0; 1024]).await.unwrap() > 0);
        far.write_all(&wire).await.unwrap();
    });
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(near))
        .await
        .unwrap();
    tokio::spawn(connection);
    let request = hyper::Request::builder().method(if head { "HEAD" } else { "GET" });
    let response = sender
        .send_request(request.body(Empty::<Bytes>::new()).unwrap())
        .await
        .ok()?;
    let status = response.status().as_u16();
    Some((status, response.collect().await.ok()?.to_bytes().to_vec()))
}

prop_compose! {
    fn responses()(
        interim in vec(select(&["100 Continue", "103 Early Hints\r\nLink: </a>"][..]), 0..3),
        status in select(&[200, 201, 204, 304, 404, 503][..]),
        framing in 0..4,
        chunks in vec((vec(any::<u8>(), 1..40), select(&["", ";a=b", " ;q=\"x;y\""][..])), 0..4),
        trailers in select(&["", "Sum: 1\r\n", "A: 1\r\nB: 2\r\n"][..]),
        capitals: bool,
    ) -> Vec<u8> {
        let mut head: String = interim.iter().map(|line| format!("HTTP/1.1 {line}\r\n\r\n")).collect();
        let mut body: Vec<u8> = chunks.iter().flat_map(|(bytes, _)| bytes.clone()).collect();
        let header = match framing {
            0 => format!("content-length: {}", body.len()),
            1 => "transfer-encoding: chunked".to_owned(),
            2 => "content-length: 3\r\ntransfer-encoding: gzip, chunked".to_owned(),
            _ => "server: none".to_owned(),
        };
        if header.contains("chunked") {
            body.clear();
            for (bytes, extension) in &chunks {
                body.extend([format!("{:X}{extension}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat());
            }
            body.extend(format!("0\r\n{trailers}\r\n").bytes());
        }
        head += &format!("HTTP/1.1 {status} Reason\r\n{header}\r\n\r\n");
        [if capitals { head.to_uppercase() } else { head }.into_bytes(), body].concat()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whole_and_cut_responses_are_read_as_hyper_reads_them(
        mut wire in responses(),
        head in proptest::bool::weighted(0.1),
        sizes in vec(1..200_usize, 1..6),
        cut in prop_oneof![3 => Just(0), 1 => 1..30_usize],
    ) {
        wire.truncate(wire.len() - cut);
        let ours = ours(&wire, head, &sizes).unwrap().map(|(response, body)| (response.status, body));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        prop_assert_eq!(ours, runtime.block_on(hypers(wire, head)));
    }

    #[test]
    fn a_damaged_response_gives_the_same_outcome_however_it_is_split(
        mut wire in responses(),
        damage in vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        sizes in vec(1..20_usize, 1..6),
    ) {
        for (place, byte) in damage {
            *place.get_mut(&mut wire) = byte;
        }
        let read = |sizes| ours(&wire, false, sizes).map(|r| r.map(|(response, body)| (response.status, body)));
        prop_assert_eq!(read(&sizes), read(&[usize::MAX]));
    }
}

fn whole(wire: &str) -> Result<Option<Response>, Malformed> {
    ours(wire.as_bytes(), false, &[usize::MAX]).map(|read| read.map(|(response, _)| response))
}

#[test]
fn a_connection_is_reused_only_when_the_response_allows_it() {
    for (wire, reusable) in [
        ("HTTP/1.1 204 \r\n\r\n", true),
        ("HTTP/1.1 204 \r\nConnection: foo, Close\r\n\r\n", false),
        ("HTTP/1.0 204 \r\n\r\n", false),
        ("HTTP/1.0 204 \r\nConnection: keep-alive\r\n\r\n", true),
        ("HTTP/1.1 200 \r\n\r\nuntil the end", false),
        ("HTTP/1.1 200 \r\nContent-Length: 1\r\n\r\nsurplus", false),
        ("HTTP/1.1 101 \r\n\r\n", false),
    ] {
        assert_eq!(whole(wire).unwrap().unwrap().reusable, reusable, "{wire:?}");
    }
}

#[test]
fn contradictions_overflows_and_endless_heads_are_malformed() {
    for wire in [
        "SSH-2.0-OpenSSH\r\n",
        "HTTP/1.1 200 \r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
        "HTTP/1.1 200 \r\nContent-Length: -1\r\n\r\n",
        "HTTP/1.1 200 \r\nContent-Length: 99999999999999999999\r\n\r\n",
        "HTTP/1.1 200 \r\nTransfer-Encoding: chunked\r\n\r\nfffffffffffffffff\r\n",
        "HTTP/1.1 200 \r\nTransfer-Encoding: chunked\r\n\r\n1\r\ntoo long\r\n",
        &format!("HTTP/1.1 200 \r\nA: {}", "a".repeat(270_000)),
        &format!("HTTP/1.1 200 \r\n{}", "A: b\r\n".repeat(1100)),
    ] {
        assert_eq!(whole(wire), Err(Malformed), "{:.80}", wire);
    }
}

#[test]
fn a_head_that_comes_again_is_read_for_its_own_request() {
    let wire = b"HTTP/1.1 200 \r\nContent-Length: 2\r\n\r\nok";
    for to_head in [false, false, true, true, false] {
        let (_, body) = ours(wire, to_head, &[usize::MAX]).unwrap().unwrap();
        assert_eq!(body.is_empty(), to_head);
    }
}
