//! What work on a host asks of the hub. Each request has a connection of its own, and waits for a
//! hub that is restarting.

use testrig_client::{Access, Client, Error, Retry};
use testrig_protocol::client::{Action, HubAction};
use testrig_protocol::view::AgentView;

async fn connect(access: &Access) -> Result<Client, Error> {
    let mut patience = Retry::default();
    loop {
        match Client::connect(access).await {
            Err(error) => patience.bear(error).await?,
            connected => return connected,
        }
    }
}

pub async fn act(action: Action, access: &Access) -> Result<String, String> {
    let outcome = async { connect(access).await?.act(action).await };
    outcome.await.map_err(|error| error.to_string())
}

pub async fn agents(access: &Access) -> Result<Vec<AgentView>, String> {
    let agents = async { connect(access).await?.agents().await };
    agents.await.map_err(|error| error.to_string())
}

/// A token that does not exist is no error.
pub async fn revoke(name: &str, access: &Access) -> Result<(), String> {
    let revoked = async {
        let mut client = connect(access).await?;
        let action = Action::Hub(HubAction::RevokeToken(name.to_owned()));
        let Err(error) = client.act(action).await else {
            return Ok(());
        };
        let tokens = client.tokens().await?;
        let is_left = tokens.iter().any(|one| one.principal.name == name);
        if is_left { Err(error) } else { Ok(()) }
    };
    revoked.await.map_err(|error: Error| {
        format!("a token may still be valid ({error}); run `testrig tokens revoke {name}`")
    })
}
