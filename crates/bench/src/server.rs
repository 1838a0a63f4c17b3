//! A server with a thread for each connection, for benchmarks that decide what a request costs.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

/// Does `work` between each request and its answer, until this process ends. Returns its URL.
pub fn serve(work: impl Fn() + Send + Sync + 'static) -> io::Result<String> {
    let (listener, work) = (TcpListener::bind("127.0.0.1:0")?, Arc::new(work));
    let url = format!("http://{}/", listener.local_addr()?);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let work = work.clone();
            thread::spawn(move || answer(&stream, &*work));
        }
    });
    Ok(url)
}

fn answer(mut stream: &TcpStream, work: &impl Fn()) -> io::Result<()> {
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            work();
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
        }
    }
    Ok(())
}
