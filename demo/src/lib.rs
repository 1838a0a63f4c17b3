//! A small shop to put load on and to test, with plans for both.
//!
//! The shop behaves like a server with a database behind it: most answers are quick, a few are
//! slow, its pace drifts, and now and then it turns a customer away.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

pub mod suite;

use std::f64::consts::TAU;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;

/// The text of the demo's plan.
pub const PLAN: &str = include_str!("../plans/browse.toml");

const CATALOGUE: &str = r#"[{"id":1,"name":"kettle","price":24},{"id":2,"name":"teapot","price":18},{"id":3,"name":"mug","price":7}]"#;
/// The time from one rush hour to the next.
const DAY: Duration = Duration::from_secs(25);

/// Opens the shop on a free port of loopback. It serves for as long as the runtime lasts.
pub async fn open_shop() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let routes = Router::new()
        .route("/items", get(items))
        .route("/quote/{item}/{count}", get(quote))
        .route("/delivery", get(delivery));
    tokio::spawn(axum::serve(listener, routes.with_state(Instant::now())).into_future());
    Ok(address)
}

async fn items(State(opened): State<Instant>) -> Response {
    // From 0 in the quiet hours to 1 in the rush.
    let rush = (opened.elapsed().div_duration_f64(DAY) * TAU / 2.0)
        .sin()
        .powi(4);
    let long_tail = -(1.0 - rand::random::<f64>()).ln();
    let milliseconds = 4.0 + (6.0 + 18.0 * rush) * long_tail;
    tokio::time::sleep(Duration::from_secs_f64(milliseconds / 1e3)).await;
    if rand::random_bool(0.006 * rush) {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    ([(header::CONTENT_TYPE, "application/json")], CATALOGUE).into_response()
}

/// The till is slow, and slower for large orders.
async fn quote(Path((item, count)): Path<(String, u32)>) -> Result<String, StatusCode> {
    let price: u64 = match item.as_str() {
        "kettle" => 24,
        "teapot" => 18,
        "mug" => 7,
        _ => return Err(StatusCode::NOT_FOUND),
    };
    tokio::time::sleep(Duration::from_millis(100 + 4 * u64::from(count.min(100)))).await;
    let (tens, rest) = (u64::from(count / 10), u64::from(count % 10));
    Ok((price * (9 * tens + rest)).to_string())
}

/// The first to ask finds the carrier asleep, which makes a test of this flaky.
async fn delivery() -> &'static str {
    static AWAKE: AtomicBool = AtomicBool::new(false);
    if AWAKE.swap(true, Ordering::Relaxed) {
        "2 days"
    } else {
        "unknown"
    }
}
