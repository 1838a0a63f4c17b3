//! Proving to a server who the user is.

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;

use super::server::{Binding, Host, Settings};
use super::wire::{self, Fault, Stream};

pub(super) const ACCEPTED: u32 = 0;
const CLEAR_TEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_GOES_ON: u32 = 11;
const SASL_ENDS: u32 = 12;

/// Returns once the server has accepted. `end_point` is the hash of its certificate, if it has shown one.
pub(super) async fn sign_in(
    stream: &mut dyn Stream,
    settings: &Settings,
    host: &Host,
    end_point: Option<Vec<u8>>,
) -> Result<(), Fault> {
    let parameters = [
        ("user", settings.user.as_str()),
        ("database", &settings.database),
        ("application_name", &settings.application),
        ("client_encoding", "UTF8"),
    ];
    let options = settings.options.as_deref().map(|all| ("options", all));
    let parameters = parameters.into_iter().chain(options);
    wire::send(stream, |out| frontend::startup_message(parameters, out)).await?;

    let (method, data) = request(stream).await?;
    let mut offers = data.split(|&byte| byte == 0);
    let can_bind = method == SASL && offers.any(|offer| offer == SCRAM_SHA_256_PLUS.as_bytes());
    let end_point = end_point.filter(|_| settings.binding != Binding::Disable);
    if settings.binding == Binding::Require && !(can_bind && end_point.is_some()) {
        return Err(Fault::refused(
            "`channel_binding` is required, but the server does not offer it; it needs TLS and scram-sha-256",
        ));
    }
    let password = || {
        settings.password_for(host).ok_or_else(|| {
            Fault::refused("it asks for a password; put one in the URL, PGPASSWORD or ~/.pgpass")
        })
    };
    match method {
        ACCEPTED => return Ok(()),
        CLEAR_TEXT | MD5 => {
            let mut answer = password()?;
            if method == MD5 {
                let salt = data.try_into().map_err(|_| wire::foreign())?;
                answer = md5_hash(settings.user.as_bytes(), answer.as_bytes(), salt);
            }
            wire::send(stream, |out| {
                frontend::password_message(answer.as_bytes(), out)
            })
            .await?;
        }
        SASL => {
            let (mechanism, binding) = match end_point {
                Some(hash) if can_bind => (
                    SCRAM_SHA_256_PLUS,
                    ChannelBinding::tls_server_end_point(hash),
                ),
                Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
                None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
            };
            let mut scram = ScramSha256::new(password()?.as_bytes(), binding);
            wire::send(stream, |out| {
                frontend::sasl_initial_response(mechanism, scram.message(), out)
            })
            .await?;
            scram.update(&expect(stream, SASL_GOES_ON).await?)?;
            wire::send(stream, |out| frontend::sasl_response(scram.message(), out)).await?;
            let proof = expect(stream, SASL_ENDS).await?;
            scram.finish(&proof).map_err(Fault::refused)?;
        }
        _ => {
            return Err(Fault::refused(
                "it asks for GSSAPI or the like; let the hub's user sign in with a password or a certificate",
            ));
        }
    }
    expect(stream, ACCEPTED).await.map(drop)
}

async fn request(stream: &mut dyn Stream) -> Result<(u32, Vec<u8>), Fault> {
    let (kind, body) = wire::read(stream).await?;
    let parts = body.split_first_chunk().filter(|_| kind == b'R');
    let (method, data) = parts.ok_or_else(wire::foreign)?;
    Ok((u32::from_be_bytes(*method), data.to_vec()))
}

async fn expect(stream: &mut dyn Stream, expected: u32) -> Result<Vec<u8>, Fault> {
    let (method, data) = request(stream).await?;
    (method == expected)
        .then_some(data)
        .ok_or_else(wire::foreign)
}
