//! The modules for WebSockets, server-sent events and gRPC.
//!
//! Each protocol is a `Wire`. A `Link` reads it in the background, so that messages are timed and
//! pings answered while the script does something else, and keeps the messages until the script's
//! `Handlers` take them. A `Tracker` turns all that into k6's metrics and a step of the dashboard.

mod blob;
pub(crate) mod grpc;
mod handlers;
mod link;
mod opening;
mod socket;
pub(crate) mod sse;
mod tracker;
pub(crate) mod websockets;
pub(crate) mod ws;

use std::sync::atomic::Ordering::Relaxed;

use rquickjs::function::IntoJsFunc;
use rquickjs::{Ctx, Function, Object, Result};

use crate::user::user;

fn new_module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    user(ctx).script.has_streams.store(true, Relaxed);
    Object::new(ctx.clone())
}

/// Sets a function that a script calls with `new`, and that returns its object.
fn set_constructor<'js, P>(
    module: &Object<'js>,
    (name, prototype): (&str, Option<Object<'js>>),
    make: impl IntoJsFunc<'js, P> + 'js,
) -> Result<()> {
    let ctx = module.ctx();
    let function = Function::new(ctx.clone(), make)?.with_constructor(true);
    function.prop(
        "prototype",
        prototype.map_or_else(|| Object::new(ctx.clone()), Ok)?,
    )?;
    module.set(name, function)
}
