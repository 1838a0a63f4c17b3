//! A server that counts what it is sent, by path: requests, event streams and the messages of WebSockets.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio_tungstenite::tungstenite::{self, Message};

const DELAY: Duration = Duration::from_millis(40);
const SOCKET: &[u8; 11] = b"GET /socket";
const PLAIN: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const EVENTS: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: 18\r\n\r\ndata: a\n\ndata: b\n\n";

#[derive(Clone)]
pub struct Target {
    pub url: String,
    counts: Arc<Mutex<HashMap<String, u64>>>,
}

impl Target {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let target = Self {
            url: format!("http://{}", listener.local_addr()?),
            counts: Arc::default(),
        };
        let own = target.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let own = own.clone();
                thread::spawn(move || own.serve(&socket));
            }
        });
        Ok(target)
    }

    fn serve(&self, socket: &TcpStream) -> Result<()> {
        let mut start = [0; SOCKET.len()];
        socket.peek(&mut start)?;
        match &start {
            SOCKET => self.answer_messages(socket),
            _ => self.answer_requests(socket),
        }
    }

    fn answer_requests(&self, mut socket: &TcpStream) -> Result<()> {
        let mut answer = PLAIN;
        for line in BufReader::new(socket).lines() {
            match line?.split(' ').collect::<Vec<_>>()[..] {
                ["GET", path, _] => {
                    let stream = path.strip_suffix("?events");
                    answer = if stream.is_some() { EVENTS } else { PLAIN };
                    self.count(stream.unwrap_or(path));
                }
                [""] => {
                    thread::sleep(DELAY);
                    socket.write_all(answer)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Each message is a path.
    fn answer_messages(&self, socket: &TcpStream) -> Result<()> {
        let mut socket = tungstenite::accept(socket).map_err(|error| anyhow!("{error}"))?;
        loop {
            if let Message::Text(path) = socket.read()? {
                self.count(&path);
                thread::sleep(DELAY);
                socket.send(Message::text("ok"))?;
            }
        }
    }

    fn count(&self, path: &str) {
        let mut counts = self.counts.lock().expect("no holder panics");
        *counts.entry(path.to_owned()).or_default() += 1;
    }

    pub fn seen(&self, path: &str) -> u64 {
        let counts = self.counts.lock().expect("no holder panics");
        counts.get(path).copied().unwrap_or(0)
    }
}
