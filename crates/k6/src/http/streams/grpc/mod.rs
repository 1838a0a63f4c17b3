//! The module `k6/net/grpc`.

mod call;
mod client;
mod codes;
mod params;
mod response;
mod schemas;
mod stream;

use rquickjs::{Ctx, Object, Result};

pub(in crate::http) use self::schemas::Schemas;

pub(crate) fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = super::new_module(ctx)?;
    codes::set_constants(&module)?;
    super::set_constructor(&module, ("Client", None), client::construct)?;
    super::set_constructor(&module, ("Stream", None), stream::construct)?;
    Ok(module)
}
