//! Workers that have another version than the hub, and say why. A notice is only shown: it is not
//! stored, binds no name and brings no work.

use testrig_plan::Attributes;
use testrig_protocol::builds::Notice;
use testrig_protocol::record::AgentRecord;
use testrig_protocol::units::printable;
use testrig_protocol::{AgentName, Weight};

use crate::agent::{Agent, Upgrade};
use crate::controller::Controller;
use crate::messages::{Connection, Effect};

const LONGEST_VERSION: usize = 64;
const LONGEST_REASON: usize = 300;

impl Controller {
    pub(crate) fn take_notice(
        &mut self,
        connection: Connection,
        notice: Notice,
        attributes: Attributes,
    ) {
        let (name, secret) = (notice.name, notice.secret.digest());
        if self.notices.get(&connection) != Some(&name) {
            self.withdraw_notice(connection);
        }
        let agent = match self.rig.agents.get_mut(&name) {
            Some(agent) => agent,
            None => self.strangers.entry(name.clone()).or_insert_with(|| {
                let mut record = stranger(name.clone(), attributes);
                record.secret = Some(secret.clone());
                Agent::new(record, self.rig.now)
            }),
        };
        let is_anothers = (agent.record.secret.as_ref()).is_some_and(|own| *own != secret);
        if is_anothers || agent.record.removed {
            return;
        }
        let upgrade = Upgrade {
            connection,
            version: printable(&format!("{:.LONGEST_VERSION$}", notice.version.version)),
            reason: printable(&format!("{:.LONGEST_REASON$}", notice.reason)),
        };
        let text = format!("{name} has another version: {}", upgrade.reason);
        let is_news = (agent.upgrade.as_ref()).is_none_or(|old| old.reason != upgrade.reason);
        self.rig.revision += 1;
        (agent.upgrade, agent.revision) = (Some(upgrade), self.rig.revision);
        self.notices.insert(connection, name);
        if is_news {
            self.rig.reschedule = true;
            self.rig.note(true, text);
        }
    }

    pub(crate) fn withdraw_notice(&mut self, connection: Connection) {
        let Some(name) = self.notices.remove(&connection) else {
            return;
        };
        let withdraw = |agent: &mut Agent| {
            (agent.upgrade.take_if(|one| one.connection == connection)).is_some()
        };
        if self.strangers.get_mut(&name).is_some_and(withdraw) {
            self.strangers.remove(&name);
        }
        if let Some(agent) = self.rig.agents.get_mut(&name)
            && withdraw(agent)
        {
            // An ephemeral one is probably restarting.
            agent.awaited_until = self.rig.now + self.rig.term;
        }
        self.rig.mark_changed(&name);
        self.rig.journal.now(Effect::Refresh);
    }
}

fn stranger(name: AgentName, attributes: Attributes) -> AgentRecord {
    AgentRecord {
        name,
        attributes,
        secret: None,
        offline: false,
        weight: Weight::default(),
        set_weight: None,
        set_attributes: Attributes::default(),
        addresses: None,
        monitor_only: false,
        offline_reason: String::new(),
        removed: false,
        ephemeral: false,
        version: None,
        slots: None,
        away_since: None,
    }
}
