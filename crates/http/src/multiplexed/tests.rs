//! The client against the h2 crate's server, and against frames that no good server sends.

use std::future::poll_fn;

use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testrig_protocol::Cause;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::connection::{Connection, Place};
use super::frames::{self, *};
use super::hpack::{Decoder, Encoder};
use super::{Multiplexed, huffman};
use crate::codec::Part;
use crate::reply::header_lines;
use crate::stream::Stream;

const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n";
const WHOLE: u8 = END_HEADERS | END_STREAM;
const MALFORMED: Option<Result<(), Broken>> = Some(Err(Broken::By(Cause::Malformed)));

fn frame(kind: u8, flags: u8, id: u32, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frames::write(&mut bytes, [kind, flags], id, payload);
    bytes
}

fn setting(name: u16, value: u32) -> Vec<u8> {
    frame(
        SETTINGS,
        0,
        0,
        &[&name.to_be_bytes()[..], &value.to_be_bytes()].concat(),
    )
}

/// Fields, with `=` within each and `|` between them.
fn block(fields: &str) -> Vec<u8> {
    let (mut encoder, mut bytes) = (Encoder::default(), Vec::new());
    encoder.limit_table(0);
    for (name, value) in fields.split('|').filter_map(|field| field.split_once('=')) {
        encoder.encode(name.as_bytes(), value.as_bytes(), &mut bytes);
    }
    bytes
}

fn head(flags: u8, fields: &str) -> Vec<u8> {
    frame(HEADERS, flags, 1, &block(fields))
}

/// The kind, the flags, the stream and the size of each frame that is sent now.
fn sent(connection: &mut Connection) -> Vec<(u8, u8, u32, usize)> {
    connection.fill_output();
    let output = std::mem::take(&mut connection.output);
    let mut rest = &output[..];
    let all = std::iter::from_fn(|| Frame::read(&mut rest).unwrap());
    all.map(|one| (one.kind, one.flags, one.id, one.payload.len()))
        .collect()
}

/// A connection with so many requests, on the streams 1, 3 and so on.
fn asking(count: usize) -> Connection {
    let mut connection = Connection::new("http", 100);
    connection.receive(&frame(SETTINGS, 0, 0, &[])).unwrap();
    (0..count).for_each(|_| _ = connection.begin(GET, false).unwrap());
    connection.output.clear();
    connection
}

fn ends(connection: &Connection) -> Vec<Option<Result<(), Broken>>> {
    connection.requests.iter().map(|one| one.end).collect()
}

fn decoded(decoder: &mut Decoder, block: &[u8]) -> Option<Vec<[Vec<u8>; 2]>> {
    let mut all = Vec::new();
    decoder.decode(block, |name, value| {
        all.push([name.to_vec(), value.to_vec()])
    })?;
    Some(all)
}

#[test]
fn a_response_may_be_padded_continued_and_split_anywhere() {
    let fields = block(":status=200|content-length=5|content-type=a/b");
    let wire = [
        head(END_HEADERS, ":status=103|link=</a>"),
        frame(0xee, 0, 7, b"unknown"),
        frame(
            HEADERS,
            0x28,
            1,
            &[&[2, 0, 0, 0, 0, 9], &fields[..3], &[0, 0]].concat(),
        ),
        frame(CONTINUATION, 0, 1, &[]),
        frame(CONTINUATION, END_HEADERS, 1, &fields[3..]),
        frame(DATA, 8, 1, b"\x03te\0\0\0"),
        frame(PING, 0, 0, b"12345678"),
        frame(DATA, 0, 1, b"as!"),
        head(WHOLE, "sum=1"),
        frame(RST_STREAM, 0, 1, &[0; 4]),
    ]
    .concat();
    for size in 1..=wire.len() {
        let mut connection = asking(1);
        (wire.chunks(size)).for_each(|part| connection.receive(part).unwrap());
        let request = &connection.requests[0];
        let head = "HTTP/2 200 OK\r\ncontent-length: 5\r\ncontent-type: a/b\r\n\r\n";
        assert_eq!(
            (&request.head[..], &request.data[..]),
            (head.as_bytes(), &b"teas!"[..])
        );
        let [start, end] = request.response.unwrap().plain_type.unwrap();
        assert_eq!(&head[start as usize..end as usize], "a/b");
        assert_eq!(
            (request.end, &request.trailers[..]),
            (Some(Ok(())), &b"\r\nsum: 1\r\n\r\n"[..])
        );
        assert_eq!(sent(&mut connection), [(PING, ACK, 0, 8)]);
    }
}

#[test]
fn a_malformed_response_fails_its_own_request_only() {
    let (ok, data) = (head(END_HEADERS, ":status=200"), |flags, size| {
        frame(DATA, flags, 1, &vec![0; size])
    });
    let promise = head(END_HEADERS, ":status=200|content-length=2");
    let heads = [
        "a=b",
        ":status=20",
        ":status=100",
        "a=b|:status=200",
        ":status=200|:status=200",
        ":status=200|Big=b",
        ":status=200|a=b\r\nset-cookie: c",
        ":status=200|connection=close",
        ":status=200|content-length=2",
    ];
    let others = [
        data(END_STREAM, 1),
        [promise.clone(), data(END_STREAM, 1)].concat(),
        [promise.clone(), data(0, 3)].concat(),
        [promise, head(WHOLE, "a=b")].concat(),
        [ok.clone(), head(END_HEADERS, "a=b")].concat(),
        [ok.clone(), head(WHOLE, ":status=200")].concat(),
        [ok, data(0, 101)].concat(),
    ];
    for wire in heads
        .map(|fields| head(WHOLE, fields))
        .into_iter()
        .chain(others)
    {
        let mut connection = asking(2);
        connection.receive(&wire).unwrap();
        assert_eq!(
            ends(&connection),
            [MALFORMED, None],
            "{}",
            wire.escape_ascii()
        );
        assert_eq!(sent(&mut connection), [(RST_STREAM, 0, 1, 4)]);
    }
}

#[test]
fn a_breach_of_the_protocol_fails_every_request() {
    let endless = frame(CONTINUATION, 0, 1, &[0x88; LARGEST_PAYLOAD]).repeat(17);
    for wire in [
        b"HTTP/1.1 400 Bad Request\r\n".to_vec(),
        frame(DATA, 0, 0, b"a"),
        frame(DATA, 8, 1, b"\x02a"),
        frame(HEADERS, WHOLE, 5, &[0x88]),
        frame(HEADERS, WHOLE, 1, &[0xbe]),
        frame(HEADERS, WHOLE, 1, &[0x88, 0x20]),
        frame(HEADERS, WHOLE, 1, &[0x3f, 0xe2, 0x1f, 0x88]),
        frame(CONTINUATION, END_HEADERS, 1, &[0x88]),
        [head(0, ":status=200"), frame(PING, 0, 0, &[0; 8])].concat(),
        [head(0, ":status=200"), endless].concat(),
        frame(PUSH_PROMISE, END_HEADERS, 1, &[0, 0, 0, 2]),
        frame(WINDOW_UPDATE, 0, 0, &MAX.to_be_bytes()),
        setting(INITIAL_WINDOW_SIZE, MAX + 1),
    ] {
        let mut connection = asking(2);
        assert!(
            connection.receive(&wire).is_err(),
            "{:.99}",
            wire.escape_ascii()
        );
        assert_eq!(ends(&connection), [MALFORMED; 2]);
        assert_eq!(connection.begin(GET, false), Err(Broken::Unheard));
    }
}

#[test]
fn only_a_request_that_the_server_has_not_acted_on_may_be_sent_again() {
    let goaway = |last: u64, code: u64| frame(GOAWAY, 0, 0, &(last << 32 | code).to_be_bytes());
    let refusal = frame(RST_STREAM, 0, 1, &[0, 0, 0, 7]);
    let (begun, closed) = (head(END_HEADERS, ":status=200"), Broken::By(Cause::Closed));
    let reset = |code| Broken::Reset(Reason(code));
    for (wire, expected) in [
        (goaway(1, 0), [closed, Broken::Unheard]),
        (goaway(1, 2), [reset(2), reset(2)]),
        (
            [begun.clone(), goaway(0, 0)].concat(),
            [closed, Broken::Unheard],
        ),
        (refusal.clone(), [Broken::Refused, closed]),
        ([begun, refusal].concat(), [reset(7), closed]),
    ] {
        let mut connection = asking(2);
        connection.receive(&wire).unwrap();
        connection.fail(Cause::Closed);
        assert_eq!(ends(&connection), expected.map(|broken| Some(Err(broken))));
    }
    let mut connection = asking(2);
    connection
        .receive(&[goaway(1, 0), head(WHOLE, ":status=204")].concat())
        .unwrap();
    assert_eq!(ends(&connection)[0], Some(Ok(())));
    assert!(connection.is_finished());
}

#[test]
fn a_body_stays_within_a_window_that_shrinks_and_ends_with_an_early_answer() {
    let mut connection = asking(0);
    let widen = |room: u32| frame(WINDOW_UPDATE, 0, 1, &room.to_be_bytes());
    connection
        .receive(&setting(INITIAL_WINDOW_SIZE, 10))
        .unwrap();
    let place = connection.begin(GET, true).unwrap();
    connection.send(place, vec![0; 99].into(), true);
    assert_eq!(sent(&mut connection)[2..], [(DATA, 0, 1, 10)]);
    connection
        .receive(&[setting(INITIAL_WINDOW_SIZE, 4), widen(6)].concat())
        .unwrap();
    assert_eq!(sent(&mut connection), [(SETTINGS, ACK, 0, 0)]);
    connection.receive(&widen(3)).unwrap();
    assert_eq!(sent(&mut connection), [(DATA, 0, 1, 3)]);
    connection
        .receive(&[head(WHOLE, ":status=413"), widen(99)].concat())
        .unwrap();
    assert_eq!(sent(&mut connection), [(RST_STREAM, 0, 1, 4)]);
    assert_eq!(ends(&connection), [Some(Ok(()))]);
}

#[test]
fn requests_wait_in_line_for_a_stream_and_a_cancelled_one_keeps_the_table_right() {
    let mut connection = asking(0);
    connection
        .receive(&setting(MAX_CONCURRENT_STREAMS, 1))
        .unwrap();
    let places: [Place; 3] = [(); 3].map(|()| connection.begin(GET, false).unwrap());
    assert_eq!(sent(&mut connection).len(), 2);
    assert_eq!(
        [places[1], places[0]].map(|place| connection.forget(place)),
        [false, true]
    );
    assert_eq!(
        sent(&mut connection),
        [(RST_STREAM, 0, 1, 4), (HEADERS, WHOLE, 3, 4)]
    );
    let late = frame(HEADERS, WHOLE, 1, b"\x88\x40\x01a\x01b");
    connection
        .receive(&[late, frame(HEADERS, WHOLE, 3, b"\x88\xbe")].concat())
        .unwrap();
    assert_eq!(
        connection.requests[places[2]].head,
        b"HTTP/2 200 OK\r\na: b\r\n\r\n"
    );
}

#[test]
fn the_last_id_of_a_stream_retires_its_connection() {
    let mut connection = asking(0);
    connection.next_id = MAX;
    let begun = [(); 2].map(|()| connection.begin(GET, false));
    assert_eq!(begun, [Ok(0), Err(Broken::Unheard)]);
}

#[test]
fn huffman_codes_are_those_of_the_standard_and_need_their_padding() {
    let decode = |bytes: &[u8]| {
        let mut text = Vec::new();
        huffman::decode(bytes, &mut text).map(|()| text)
    };
    let coded = b"\xf1\xe3\xc2\xe5\xf2\x3a\x6b\xa0\xab\x90\xf4\xff";
    assert_eq!(decode(coded).unwrap(), b"www.example.com");
    for wrong in [&b"\x18"[..], b"\x1f\xff", b"\xff\xff\xff\xff"] {
        assert_eq!(decode(wrong), None);
    }
    let (all, mut coded) = (Vec::from_iter(0..=255), Vec::new());
    huffman::encode(&all, &mut coded);
    assert_eq!(
        (huffman::encoded_length(&all), decode(&coded)),
        (coded.len(), Some(all))
    );
}

/// Answers each request with its own headers and body, and then with a trailer.
async fn echo(socket: TcpStream, [window, streams, table]: [u32; 3]) {
    let mut builder = h2::server::Builder::new();
    (builder
        .initial_window_size(window)
        .max_concurrent_streams(streams))
    .header_table_size(table);
    let mut connection = builder.handshake(socket).await.unwrap();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        tokio::spawn(async move {
            let ((head, mut body), mut response) = (request.into_parts(), http::Response::new(()));
            *response.headers_mut() = head.headers;
            let mut answer = respond.send_response(response, false).unwrap();
            while let Some(data) = body.data().await.transpose().unwrap() {
                body.flow_control().release_capacity(data.len()).unwrap();
                answer.send_data(data, false).unwrap();
            }
            let path = (
                "path".parse().unwrap(),
                head.uri.to_string().parse().unwrap(),
            );
            answer.send_trailers([path].into_iter().collect()).unwrap();
        });
    }
}

async fn ask_for_an_echo(connection: Multiplexed, number: usize, values: Vec<String>, size: usize) {
    let lines = (0..)
        .zip(&values)
        .map(|(at, value)| format!("X-{at}: {value}\r\n"));
    let head = format!(
        "PUT /{number} HTTP/1.1\r\nHost: shop\r\n{}\r\n",
        String::from_iter(lines)
    );
    let body = Bytes::from_iter((0..size).map(|at| ((at + number) % 251) as u8));
    let (mut exchange, mut echoed) = (
        connection.begin(head.as_bytes()).unwrap(),
        [Vec::new(), Vec::new()],
    );
    exchange.send(body.slice(..size / 3), false);
    exchange.send(body.slice(size / 3..), true);
    let mut take = |part: Part<'_>| match part {
        Part::Head(head, _) => echoed[0].extend(head),
        Part::Body(data) => echoed[1].extend(data),
    };
    while !poll_fn(|context| exchange.poll(context, &mut take))
        .await
        .unwrap()
    {}
    assert!(
        header_lines(&echoed[0])
            .map(|line| line.value)
            .eq(values.iter().map(String::as_bytes))
    );
    assert!(echoed[1] == body);
    assert_eq!(
        exchange.trailers(),
        format!("\r\npath: http://shop/{number}\r\n\r\n").as_bytes()
    );
}

fn values() -> impl Strategy<Value = Vec<String>> {
    let long = (0..30_000_usize).prop_map(|length| "a^".repeat(length / 2));
    vec(
        prop_oneof![9 => "[ab]{0,2}", 9 => "[!-~é]{0,300}", 1 => long],
        0..6,
    )
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn the_h2_crates_server_echoes_overlapping_requests_under_any_settings(
        windows in [500..100_000_u32, 500..100_000_u32],
        streams in 1..5_u32,
        table in prop_oneof![Just(0), 1..5_000_u32],
        requests in vec((values(), prop_oneof![0..3_usize, 0..150_000_usize]), 1..10),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let own = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let theirs = listener.accept().await.unwrap().0;
            [&own, &theirs].iter().for_each(|socket| socket.set_nodelay(true).unwrap());
            let server = tokio::spawn(echo(theirs, [windows[0], streams, table]));
            let connection = Multiplexed::open(Stream::Plain(own), windows[1]);
            // Before a server's settings have come, they cannot be kept to.
            ask_for_an_echo(connection.clone(), 0, Vec::new(), 0).await;
            let ask = |(number, (values, size))| ask_for_an_echo(connection.share(), number, values, size);
            JoinSet::from_iter(requests.into_iter().enumerate().map(ask)).join_all().await;
            drop(connection);
            server.await.unwrap();
        });
    }

    #[test]
    fn fields_survive_a_table_that_fills_up_and_changes_its_size(
        blocks in vec((vec(0..6_000_usize, 0..3), vec(("[ab]|date", "[ab]{0,2}|.{0,300}"), 0..20)), 1..20),
    ) {
        let (mut encoder, mut decoder) = (Encoder::default(), Decoder::default());
        for (sizes, fields) in blocks {
            sizes.into_iter().for_each(|size| encoder.limit_table(size));
            let fields = Vec::from_iter(fields.into_iter().map(|(name, value)| [name.into_bytes(), value.into_bytes()]));
            let mut block = Vec::new();
            encoder.begin_block(&mut block);
            fields.iter().for_each(|[name, value]| encoder.encode(name, value, &mut block));
            prop_assert_eq!(decoded(&mut decoder, &block), Some(fields));
        }
    }
}

proptest! {
    #![proptest_config(config(2_000))]

    #[test]
    fn no_frames_leave_a_request_without_an_end(
        wire in vec((0..11_u8, any::<u8>(), 0..5_u32, vec(prop_oneof![Just(0), Just(0x88), any::<u8>()], 0..9)), 0..5),
    ) {
        let mut connection = asking(2);
        for (kind, flags, id, payload) in wire {
            let _ = connection.receive(&frame(kind, flags, id, &payload));
        }
        connection.fail(Cause::Closed);
        for request in &connection.requests {
            prop_assert!(request.end.is_some_and(|end| end.is_err() || request.response.is_some()));
        }
    }
}
