//! A server with a thread for each connection, for benchmarks that decide what a request costs.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

/// Does `work` between each request and its answer, until this process ends. Returns its URL.
pub fn serve(work: impl Fn() + Send + Sync + 'static) -> io::Result<String> {
    answer_by(move |mut stream| {
        work();
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
    })
}

/// Lets `answer` write the response to each request, until this process ends. Returns its URL.
pub fn answer_by(
    answer: impl Fn(&TcpStream) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<String> {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0")?, Arc::new(answer));
    let url = format!("http://{}/", listener.local_addr()?);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || converse(&stream, &*answer));
        }
    });
    Ok(url)
}

fn converse(stream: &TcpStream, answer: &impl Fn(&TcpStream) -> io::Result<()>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            answer(stream)?;
        }
    }
    Ok(())
}
