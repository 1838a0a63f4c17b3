//! A test suite for the shop, in a framework of its own that speaks TAP.

use std::env;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

/// The text of the suite's plan.
pub const PLAN: &str = include_str!("../plans/checks.toml");

/// The prices as the shop's owner wrote them down.
const PRICES: [(&str, u32); 3] = [("kettle", 24), ("teapot", 18), ("mug", 7)];
const MOST_OF_EACH: u32 = 80;
/// With this variable set, the suite also has tests that fail and one that hangs.
pub const TROUBLE: &str = "TESTRIG_DEMO_TROUBLE";
/// With this variable set, the suite has only the test that hangs, and that passes. So it has a usual time.
pub const BEFORE_TROUBLE: &str = "TESTRIG_DEMO_BEFORE_TROUBLE";
/// The time of that test when it passes. It is the suite's longest, so the next run starts with it.
const PRINTING: Duration = Duration::from_millis(500);
const HANGING: &str = "receipt::is_printed";
const DELIVERY: &str = "delivery::is_estimated";

/// Does not return if this process was started to list the tests, or to run one.
pub fn serve_if_asked() {
    let mut words = env::args_os().skip(1);
    if words.next().is_none_or(|word| word != "demo-suite") {
        return;
    }
    let is_before = env::var_os(BEFORE_TROUBLE).is_some();
    let check = if is_before { print_receipt } else { check };
    let text = match words.next().map(|id| check(&id.to_string_lossy())) {
        None if is_before => format!("{HANGING}\n"),
        None => tests().map(|(id, ..)| id + "\n").collect(),
        Some(Ok(())) => "1..1\nok 1\n".to_owned(),
        Some(Err(why)) => format!("1..1\nnot ok 1\n# {why}\n"),
    };
    std::process::exit(io::stdout().write_all(text.as_bytes()).is_err().into());
}

/// The tests, each with the path that it asks for, and the answer that it expects.
fn tests() -> impl Iterator<Item = (String, String, String)> {
    let quotes = PRICES.into_iter().flat_map(|(item, price)| {
        (1..=MOST_OF_EACH).map(move |count| {
            // Every tenth is free.
            let total = price * (count - count / 10);
            (
                format!("quote::{item}[{count}]"),
                format!("/quote/{item}/{count}"),
                total.to_string(),
            )
        })
    });
    // The shop has no teacups, and gives no discount before the tenth mug.
    let wrong = (1..=4).flat_map(|count| {
        let test = |item: &str, total: u32| {
            (
                format!("offer::{item}[{count}]"),
                format!("/quote/{item}/{count}"),
                total.to_string(),
            )
        };
        [
            Some(test("mug", 6 * count)),
            (count < 3).then(|| test("teacup", 5 * count)),
        ]
    });
    let troubles = [(HANGING.to_owned(), String::new(), String::new())]
        .into_iter()
        .chain(wrong.flatten());
    [(
        DELIVERY.to_owned(),
        "/delivery".to_owned(),
        "2 days".to_owned(),
    )]
    .into_iter()
    .chain(troubles.filter(|_| env::var_os(TROUBLE).is_some()))
    .chain(quotes)
}

fn print_receipt(_: &str) -> Result<(), String> {
    sleep(PRINTING);
    Ok(())
}

fn check(id: &str) -> Result<(), String> {
    let (_, path, expected) = tests()
        .find(|(own, ..)| own == id)
        .ok_or("there is no such test")?;
    for attempt in (1..).take_while(|_| id == HANGING) {
        eprintln!("the printer does not answer; trying again ({attempt})");
        sleep(Duration::from_secs(2));
    }
    let response = get(&path).map_err(|error| error.to_string())?;
    match response.split_once("\r\n\r\n") {
        Some((_, body)) if body == expected => Ok(()),
        Some((head, "")) => Err(format!(
            "the shop answered {}",
            head.lines().next().unwrap_or_default()
        )),
        Some((_, body)) => Err(format!("GET {path} gave {body:?}, not {expected:?}")),
        None => Err(format!("GET {path} got no answer")),
    }
}

fn get(path: &str) -> io::Result<String> {
    let target = env::var("TESTRIG_TARGET").map_err(io::Error::other)?;
    let mut shop = TcpStream::connect(target.trim_start_matches("http://"))?;
    shop.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut response = String::new();
    shop.read_to_string(&mut response)?;
    Ok(response)
}
