//! A server that counts what it is sent, by path.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

const DELAY: Duration = Duration::from_millis(40);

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

    fn serve(&self, mut socket: &TcpStream) -> io::Result<()> {
        for line in BufReader::new(socket).lines() {
            match line?.split(' ').collect::<Vec<_>>()[..] {
                ["GET", path, _] => {
                    let mut counts = self.counts.lock().expect("no holder panics");
                    *counts.entry(path.to_owned()).or_default() += 1;
                }
                [""] => {
                    thread::sleep(DELAY);
                    socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn seen(&self, path: &str) -> u64 {
        let counts = self.counts.lock().expect("no holder panics");
        counts.get(path).copied().unwrap_or(0)
    }
}
