//! A site with a login, fresh ids and a clock, and a client that shops in it.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use serde_json::json;

use super::{Reply, Site};

pub const PASSWORD: &str = "s3cret p@ss";

/// What a version of it does differently.
#[derive(Clone, Copy, Default)]
pub struct Shop {
    pub dearer: bool,
    pub login_is_broken: bool,
}

impl Shop {
    pub const VARIABLES: &str = "--var 'password=s3cret p@ss'";

    pub fn open(self) -> Site {
        // No two shops give out the same value.
        static SERIAL: AtomicU64 = AtomicU64::new(7);
        let given = Mutex::new(Vec::<String>::new());
        Site::start(move |visit| {
            let (serial, given) = (SERIAL.fetch_add(1, Relaxed), &mut *given.lock().unwrap());
            let is_known = |text: String| given.contains(&text);
            let json = |value: serde_json::Value| {
                Reply::ok(value.to_string()).header("content-type", "application/json")
            };
            let form = String::from_utf8_lossy(&visit.body).into_owned();
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
            let fresh =
                |kind: &str| format!("{kind}{:016x}", serial.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let (reply, gift) = match visit.line.as_str() {
                "GET /login" => {
                    let page = format!(
                        "<input type=\"hidden\" name=\"csrf\" value=\"{}\">\n<p>Visitor {serial} today</p>\n<p>From 12 euros</p>",
                        fresh("c")
                    );
                    (
                        Reply::ok(page).header("content-type", "text/html"),
                        format!("csrf={}&password=s3cret+p%40ss", fresh("c")),
                    )
                }
                "POST /login" if self.login_is_broken || !is_known(form.replace("%20", "+")) => {
                    return Reply::ok("no").status(403);
                }
                "POST /login" => {
                    let reply = Reply::ok("")
                        .status(302)
                        .header("location", &format!("http://{}/home", visit.to));
                    (
                        reply.header(
                            "set-cookie",
                            &format!("sid={}; Domain=127.0.0.1; Secure; Path=/", fresh("s")),
                        ),
                        format!("sid={}", fresh("s")),
                    )
                }
                "GET /items" => {
                    let mut items = Vec::from_iter((1..=4).map(|id| json!({ "id": id, "price": 10 * id + u64::from(self.dearer && id == 3), "seen": now })));
                    items.rotate_left(visit.earlier % 4);
                    return json(
                        json!({ "items": items, "next": format!("http://{}/items?page=2", visit.to) }),
                    );
                }
                _ if !is_known(visit.header("cookie")) => return Reply::ok("log in").status(401),
                "POST /orders" => (
                    json(json!({ "id": serial })).status(201),
                    format!("GET /orders/{serial}"),
                ),
                line if is_known(line.to_owned()) => {
                    return json(json!({ "id": line[12..].parse::<u64>().unwrap(), "count": 1 }));
                }
                _ => return Reply::ok("").status(404),
            };
            given.push(gift);
            reply
        })
    }
}

/// Sends one request as a browser would, and returns the whole response.
fn ask(address: &str, line: &str, rest: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let head = format!(
        "Host: {address}\r\nConnection: close\r\nContent-Length: {}",
        body.len()
    );
    write!(stream, "{line} HTTP/1.1\r\n{head}\r\n{rest}\r\n{body}").unwrap();
    std::io::read_to_string(stream).unwrap()
}

/// Logs in, orders and looks at the order: five requests. Returns the answer to the login.
pub fn browse(address: &str) -> String {
    let between = |text: &str, start: &str, end: char| {
        text.split_once(start)
            .unwrap()
            .1
            .split(end)
            .next()
            .unwrap()
            .to_owned()
    };
    let csrf = between(&ask(address, "GET /login", "", ""), "value=\"", '"');
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("csrf", &csrf)
        .append_pair("password", PASSWORD)
        .finish();
    let login = ask(
        address,
        "POST /login",
        "Content-Type: application/x-www-form-urlencoded\r\n",
        &form,
    );
    let cookie = format!("Cookie: sid={}\r\n", between(&login, "sid=", ';'));
    let id = between(&ask(address, "POST /orders", &cookie, "{}"), "\"id\":", '}');
    ask(address, &format!("GET /orders/{id}"), &cookie, "");
    ask(address, "GET /items", "", "");
    login
}

/// A case of a script, such as `case("GET /a", 200, "{}")`. Its uuid is its path.
pub fn case(line: &str, status: u16, body: &str) -> String {
    let (method, path) = line.split_once(' ').unwrap();
    format!(
        "<case uuid=\"{path}\" elapsed-ms=\"5\"><request method=\"{method}\" path=\"{path}\"/><response status=\"{status}\"><body>{body}</body></response></case>\n"
    )
}
