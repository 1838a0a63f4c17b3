//! A small shop to put load on, to test, to replay against and to walk, with plans, a script and a model.
//!
//! The shop behaves like a server with a database behind it: most answers are quick, a few are
//! slow, its pace drifts, and now and then it turns a customer away.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod cart;
mod feed;
mod showroom;
pub mod suite;

use std::f64::consts::TAU;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, RwLock};

/// The text of the demo's plan.
pub const PLAN: &str = include_str!("../plans/shop.toml");

/// A scenario that the dashboard's demo adds to that plan. It is the incident to find: while stock is
/// counted in one region, the orders from there wait.
pub const INCIDENT: &str = r#"
[[load.scenario]]
name = "stocktaking"
users = 1
start_after = "20s"
iterations = 2
think = "0s"
step = [{ name = "count", request = "POST /stocktaking", headers = { Region = "{{ agent.name }}" } }]
"#;

/// What the first version answers.
pub const SCRIPT: &str = include_str!("../scripts/shop.xml");

/// The model of the shop, and the plan that walks it.
pub const MODEL: &str = include_str!("../models/shop.json");
pub const K6_SCRIPT: &str = include_str!("../scripts/shop.js");
pub const WALK: &str = include_str!("../plans/walk.toml");

const CATALOGUE: &str = r#"[{"id":1,"name":"kettle","price":24},{"id":2,"name":"teapot","price":18},{"id":3,"name":"mug","price":7}]"#;
/// What every token starts with.
const TOKEN: &str = "welcome-";
/// The time from one rush hour to the next.
const DAY: Duration = Duration::from_secs(25);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shop {
    First,
    /// This version's showroom and its cart have regressions.
    Second,
}

impl Shop {
    /// Opens the shop on a port of loopback, or with 0 on a free one. It serves for as long as the runtime lasts.
    pub async fn open(self, port: u16) -> io::Result<SocketAddr> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let (address, opened) = (listener.local_addr()?, Instant::now());
        let routes = Router::new()
            .route("/login", post(login))
            .route("/items", get(items))
            .route("/orders", post(order))
            .route("/stocktaking", post(stocktaking))
            .route("/quote/{item}/{count}", get(quote))
            .route("/delivery", get(delivery))
            .route("/feed", get(feed::prices))
            .layer(Extension(Stock::default()))
            .with_state(opened)
            .merge(showroom::routes(self, opened))
            .merge(cart::routes(self));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(address)
    }
}

/// Takes the time of so many queries, and returns how busy the shop is: 0 when quiet, 1 in the rush.
async fn ask_database(opened: Instant, queries: f64) -> f64 {
    let rush = (opened.elapsed().div_duration_f64(DAY) * TAU / 2.0)
        .sin()
        .powi(4);
    let long_tail = -(1.0 - rand::random::<f64>()).ln();
    let milliseconds = 4.0 * queries + (6.0 + 18.0 * rush) * long_tail;
    tokio::time::sleep(Duration::from_secs_f64(milliseconds / 1e3)).await;
    rush
}

fn answer(status: StatusCode, json: impl ToString) -> Response {
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        json.to_string(),
    )
        .into_response()
}

fn field(body: &str, name: &str) -> Option<String> {
    Some(body.parse::<Value>().ok()?.get(name)?.as_str()?.to_owned())
}

async fn login(State(opened): State<Instant>, body: String) -> Response {
    ask_database(opened, 8.0).await;
    match field(&body, "user") {
        Some(user) => answer(
            StatusCode::OK,
            json!({ "token": format!("{TOKEN}{user}-{:08x}", rand::random::<u32>()) }),
        ),
        None => answer(StatusCode::BAD_REQUEST, json!({ "error": "name a user" })),
    }
}

async fn items(State(opened): State<Instant>) -> Response {
    match ask_database(opened, 1.0).await {
        rush if rand::random_bool(0.004 * rush) => answer(
            StatusCode::SERVICE_UNAVAILABLE,
            json!({ "error": "the shop is full" }),
        ),
        _ => answer(StatusCode::OK, CATALOGUE),
    }
}

/// The region whose stock is being counted, which holds this lock meanwhile.
type Stock = Arc<(Mutex<Option<HeaderValue>>, RwLock<()>)>;

async fn stocktaking(Extension(stock): Extension<Stock>, headers: HeaderMap) {
    *stock.0.lock().await = headers.get("region").cloned();
    let _locked = stock.1.write().await;
    tokio::time::sleep(Duration::from_millis(1500)).await;
}

async fn order(
    State(opened): State<Instant>,
    Extension(stock): Extension<Stock>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let bearer = format!("Bearer {TOKEN}");
    if !headers
        .get(header::AUTHORIZATION)
        .is_some_and(|value| value.as_bytes().starts_with(bearer.as_bytes()))
    {
        return answer(StatusCode::UNAUTHORIZED, json!({ "error": "log in first" }));
    }
    let counted = stock.0.lock().await.clone();
    if counted.is_some() && counted.as_ref() == headers.get("region") {
        drop(stock.1.read().await);
    }
    let declined = 0.002 + 0.01 * ask_database(opened, 5.0).await;
    let state = if rand::random_bool(declined) {
        "declined"
    } else {
        "paid"
    };
    answer(
        StatusCode::CREATED,
        json!({ "item": field(&body, "item"), "state": state }),
    )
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
