//! The status and the headers of an HTTP/1 answer.

const LARGEST: usize = 64 << 10;
const MOST_HEADERS: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub struct NotHttp;

#[derive(Debug)]
pub struct Head {
    pub status: u16,
    headers: Vec<(String, String)>,
}

impl Head {
    /// Reads all that has come so far, and gives `None` if more is needed. Interim answers are
    /// passed over, but for 101.
    pub fn parse(mut bytes: &[u8]) -> Result<Option<Self>, NotHttp> {
        if bytes.len() > LARGEST {
            return Err(NotHttp);
        }
        loop {
            let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
            let mut answer = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(length) = answer.parse(bytes).or(Err(NotHttp))? else {
                return Ok(None);
            };
            let status = answer.code.ok_or(NotHttp)?;
            if status == 101 || status >= 200 {
                let headers = answer.headers.iter().map(|header| {
                    let value = String::from_utf8_lossy(header.value);
                    (header.name.to_owned(), value.into_owned())
                });
                let headers = headers.collect();
                return Ok(Some(Self { status, headers }));
            }
            bytes = &bytes[length..];
        }
    }

    /// The values of all headers with this name.
    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        let all = self.headers.iter();
        all.filter(move |(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_is_whole_only_with_its_last_byte_and_after_interim_ones() {
        let answer = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 407\r\nVia: a\r\nvia: b\r\n\r\n";
        for length in 0..answer.len() {
            assert!(Head::parse(&answer[..length]).unwrap().is_none());
        }
        let head = Head::parse(answer).unwrap().unwrap();
        assert_eq!(head.status, 407);
        assert_eq!(Vec::from_iter(head.headers("VIA")), ["a", "b"]);
    }

    #[test]
    fn another_protocol_and_an_endless_head_are_refused() {
        let endless = format!("HTTP/1.1 200 OK\r\nVia: {}", "a".repeat(LARGEST));
        for bytes in [b"SSH-2.0", endless.as_bytes()] {
            assert_eq!(Head::parse(bytes).unwrap_err(), NotHttp);
        }
    }
}
