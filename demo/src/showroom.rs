//! The pages that the demo's script replays. The second version has four regressions in them.

use std::time::{Instant, SystemTime};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{Html, Response};
use axum::routing::{get, post};
use rand::seq::SliceRandom;
use serde_json::json;

use crate::{Shop, answer, ask_database};

const GOODS: [&str; 4] = ["kettle", "teapot", "mug", "tray"];
const COLOURS: [&str; 4] = ["white", "blue", "copper", "black"];

type Showroom = State<(Shop, Instant)>;

pub(crate) fn routes(shop: Shop, opened: Instant) -> Router {
    Router::new()
        .route("/", get(front))
        .route("/products/{id}", get(product))
        .route("/offers", get(offers))
        .route("/coupons", post(issue))
        .route("/coupons/{code}", get(coupon))
        .with_state((shop, opened))
}

fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

async fn front(State((shop, opened)): Showroom) -> Html<String> {
    ask_database(opened, 1.0).await;
    let limit = if shop == Shop::First { "30" } else { "NaN" };
    Html(format!(
        "<h1>The shop</h1>\n<p>Delivery is free from {limit} euros.</p>\n<footer>Made at {}</footer>\n",
        now()
    ))
}

async fn product(State((shop, opened)): Showroom, Path(id): Path<usize>) -> Response {
    // The second version asks the database twice.
    ask_database(opened, if shop == Shop::First { 1.0 } else { 2.0 }).await;
    let Some(index) = id
        .checked_sub(1)
        .filter(|index| *index < GOODS.len() * COLOURS.len())
    else {
        return answer(StatusCode::NOT_FOUND, json!({ "error": "no such product" }));
    };
    let (name, price) = (
        format!("{} {}", COLOURS[index / 4], GOODS[index % 4]),
        6 + 3 * id,
    );
    let mut product = json!({ "id": id, "name": name, "price": price, "in_stock": id % 5 != 0, "checked_at": now() });
    if shop == Shop::Second && name.starts_with("copper") {
        product["price"] = price.to_string().into();
    }
    if shop == Shop::Second && id % 5 == 0 {
        product["in_stock"] = true.into();
    }
    answer(StatusCode::OK, product)
}

async fn offers(State((_, opened)): Showroom) -> Response {
    ask_database(opened, 3.0).await;
    let mut goods = GOODS;
    goods.shuffle(&mut rand::rng());
    answer(StatusCode::OK, json!({ "offers": goods }))
}

async fn issue(State((shop, opened)): Showroom) -> Response {
    ask_database(opened, 4.0).await;
    match shop {
        Shop::First => answer(
            StatusCode::CREATED,
            json!({ "code": format!("c0{:08x}", rand::random::<u32>()) }),
        ),
        Shop::Second => answer(
            StatusCode::INTERNAL_SERVER_ERROR,
            json!({ "error": "no such table: coupons" }),
        ),
    }
}

async fn coupon(State((_, opened)): Showroom, Path(code): Path<String>) -> Response {
    ask_database(opened, 1.0).await;
    answer(StatusCode::OK, json!({ "code": code, "percent": 10 }))
}
