//! How a script's requests are sent: its own options, under those of its plan.

use testrig_k6::http::{Proxy, Settings};
use testrig_plan::{Secrets, Target};

use super::Shipped;
use super::keys::{Fault, Keys};
use crate::Inputs;

/// Takes the script's options for HTTP and TLS.
pub fn take_settings(keys: &mut Keys) -> Result<Settings, Fault> {
    Settings::from_options(&mut keys.0).map_err(|(key, why)| Fault(vec![key], why))
}

pub fn lay_plan(http: &mut Settings, inputs: &Inputs<'_>, shipped: &Shipped) -> Result<(), String> {
    let is_insecure = http.tls.insecure;
    http.tls = inputs.plan.tls.clone();
    http.tls.insecure |= is_insecure;
    http.client_key = inputs.secrets.get(Secrets::CLIENT_KEY).map(str::to_owned);
    (http.resolve, http.version) = (inputs.load.http.resolve.clone(), inputs.load.http.version);
    http.longest_silence = shipped.timeout.unwrap_or(http.longest_silence);
    (http.timeout, http.agents) = (shipped.timeout.unwrap_or(http.timeout), inputs.agents);
    http.proxy = match shipped.proxy.as_deref().map(Target::of_proxy) {
        Some(proxy) => {
            let proxy = proxy.map_err(|why| why.sentence())?;
            let credentials = proxy.basic_credentials();
            Proxy::Given(proxy.into(), credentials)
        }
        None if shipped.is_local => Proxy::FromEnvironment,
        None => Proxy::None,
    };
    Ok(())
}
