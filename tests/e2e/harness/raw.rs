//! A server that answers with the very bytes that a test gives it.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Raw {
    pub url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Raw {
    /// Each request gets this, and then the end of its connection.
    pub fn answering(answer: Vec<u8>) -> Self {
        Self::start(move |_, mut socket| _ = socket.write_all(&answer))
    }

    /// `serve` gets the first head of each connection.
    pub fn start(serve: impl Fn(&str, TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let raw = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            heads: Arc::default(),
        };
        let (heads, serve) = (raw.heads.clone(), Arc::new(serve));
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (heads, serve) = (heads.clone(), serve.clone());
                thread::spawn(move || {
                    let lines = BufReader::with_capacity(1, &socket)
                        .lines()
                        .map_while(Result::ok);
                    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
                    heads.lock().unwrap().push(head.clone());
                    serve(&head, socket);
                });
            }
        });
        raw
    }

    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}
