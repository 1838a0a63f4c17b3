//! Reaching a PostgreSQL server as `psql` would.
//!
//! sqlx reads a URL in its own way: it trusts the platform's authorities beside `sslrootcert`, knows
//! one host, and sends a parameter that PgBouncer refuses. It cannot be handed a socket either. So
//! [`session`] connects and signs in by the rules of libpq, and [`relay`] passes that session to sqlx.

mod files;
mod parameters;
mod relay;
mod server;
mod session;
mod sign_in;
mod tls;
mod wire;

pub(crate) use relay::Relay;
pub use server::Server;
pub(crate) use wire::Fault;
