//! Agents, in a list and one by one.

use testrig_protocol::units::{self, NONE};
use testrig_protocol::view::AgentView;

use crate::table::Column::{Number, Text};
use crate::table::{labelled, table};

pub fn agent_list(agents: &[AgentView]) -> String {
    let columns = [
        Text("agent"),
        Text("state"),
        Number("away"),
        Text("version"),
        Number("weight"),
        Number("slots"),
        Number("run"),
        Number("users"),
        Number("cpu"),
        Number("memory"),
        Number("disk free"),
        Text("attributes"),
    ];
    let row = |agent: &AgentView| {
        let counters = agent.counters;
        [
            agent.name.to_string(),
            agent.label().to_owned(),
            agent.away_in_words().unwrap_or(NONE.to_owned()),
            agent.version.clone().unwrap_or(NONE.to_owned()),
            agent.weight.to_string(),
            agent
                .slots
                .map_or(NONE.to_owned(), |slots| slots.to_string()),
            agent.run.map_or(NONE.to_owned(), |run| run.to_string()),
            units::count(agent.users.into()),
            counters.map_or(NONE.to_owned(), |c| c.cpu_in_words()),
            counters.map_or(NONE.to_owned(), |c| units::bytes(c.memory_bytes)),
            agent
                .disk
                .map_or(NONE.to_owned(), |disk| units::bytes(disk.free_bytes)),
            agent.attributes_in_words(),
        ]
    };
    let upgrades = String::from_iter(agents.iter().filter_map(|agent| {
        let (name, why) = (&agent.name, agent.upgrade.as_ref()?);
        Some(match agent.connected {
            true => format!("\n{name} works with another version than the hub's: {why}"),
            false => format!("\n{name} waits for the hub's version: {why}"),
        })
    }));
    table(columns, agents.iter().map(row)).to_string() + &upgrades
}

pub fn agent_details(agent: &AgentView) -> String {
    let users = units::counted(agent.users, "user");
    let attributes = agent.attributes_in_order().into_iter();
    let attributes = attributes.map(|(n, v)| format!("{n}={v} ({})", agent.source_of(Some(n))));
    let reason = Some(agent.offline_reason.clone()).filter(|reason| !reason.is_empty());
    let ephemeral = (agent.ephemeral).then_some("it leaves the list when its worker goes");
    let connected = if agent.connected { "yes" } else { "no" };
    let weight = format!("{} ({})", agent.weight, agent.source_of(None));
    let addresses = agent.ip_switching.iter().map(ToString::to_string);
    let counters = agent.counters;
    let network = counters.map(|c| traffic([(c.network_received, "in"), (c.network_sent, "out")]));
    let disk = counters.map(|c| traffic([(c.disk_read, "read"), (c.disk_written, "written")]));
    let free = agent.disk.map(|disk| match disk.is_nearly_full() {
        true => disk.in_words() + "; it is nearly full, and takes no deployment",
        false => disk.in_words(),
    });
    [
        labelled("agent", [agent.name.to_string()]),
        labelled("state", [agent.label().to_owned()]),
        labelled("reason", reason),
        labelled("ephemeral", ephemeral.map(str::to_owned)),
        labelled("connected", [connected.to_owned()]),
        labelled("away", agent.away_in_words()),
        labelled("version", agent.version.clone()),
        labelled("upgrade", agent.upgrade.clone()),
        labelled("slots", agent.slots.map(|slots| slots.to_string())),
        labelled("weight", [weight]),
        labelled("run", agent.run.map(|run| format!("{run}, with {users}"))),
        labelled("attributes", attributes),
        labelled("interfaces", agent.interfaces.clone()),
        labelled("addresses", addresses),
        labelled("cpu", counters.map(|c| c.cpu_in_words())),
        labelled("memory", counters.map(|c| c.memory_in_words())),
        labelled("network", network),
        labelled("disk", disk),
        labelled("disk free", free),
    ]
    .concat()
}

fn traffic(ways: [(u64, &str); 2]) -> String {
    ways.map(|(bytes, way)| format!("{}/s {way}", units::bytes(bytes)))
        .join(", ")
}
