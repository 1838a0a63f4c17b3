//! The cart that the demo's model walks. It is kept in a cookie.
//!
//! The second version takes an item's full price off when it is removed, even with a coupon.

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::json;

use crate::{Shop, answer};

const PRICE: i64 = 10;

#[derive(Default)]
struct Cart {
    items: i64,
    /// The discount for each item.
    discount: i64,
    total: i64,
}

pub(crate) fn routes(shop: Shop) -> Router {
    Router::new()
        .route("/help", get("A coupon takes a tenth off.\n"))
        .route("/cart", get(async |headers: HeaderMap| Cart::of(&headers)))
        .route("/cart/{change}", post(change))
        .with_state(shop)
}

impl Cart {
    fn of(headers: &HeaderMap) -> Self {
        let cookie = headers.get(header::COOKIE).and_then(|value| {
            value
                .to_str()
                .ok()?
                .split("; ")
                .find_map(|one| one.strip_prefix("cart="))
        });
        let mut numbers = cookie
            .unwrap_or_default()
            .split('_')
            .map(|number| number.parse::<i16>().map_or(0, i64::from));
        let [items, discount, total] = [(); 3].map(|()| numbers.next().unwrap_or(0));
        Self {
            items,
            discount,
            total,
        }
    }
}

impl IntoResponse for Cart {
    fn into_response(self) -> Response {
        let Self {
            items,
            discount,
            total,
        } = self;
        let cookie = [(
            header::SET_COOKIE,
            format!("cart={items}_{discount}_{total}; Path=/"),
        )];
        (
            cookie,
            answer(StatusCode::OK, json!({ "items": items, "total": total })),
        )
            .into_response()
    }
}

async fn change(
    State(shop): State<Shop>,
    Path(change): Path<String>,
    headers: HeaderMap,
) -> Result<Cart, StatusCode> {
    let Cart {
        items,
        discount,
        total,
    } = Cart::of(&headers);
    let (items, discount, total) = match change.as_str() {
        "add" => (items + 1, discount, total + PRICE - discount),
        "remove" | "pay" if items == 0 => return Err(StatusCode::CONFLICT),
        "remove" if shop == Shop::Second => (items - 1, discount, total - PRICE),
        "remove" => (items - 1, discount, total - (PRICE - discount)),
        "coupon" => (items, 1, items * (PRICE - 1)),
        "empty" | "pay" => Default::default(),
        _ => return Err(StatusCode::NOT_FOUND),
    };
    Ok(Cart {
        items,
        discount,
        total,
    })
}
