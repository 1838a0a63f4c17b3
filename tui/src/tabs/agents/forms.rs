//! The forms that change agents.

use testrig_plan::{Attribute, Invalid, IpSwitching};
use testrig_protocol::client::{Action, AgentChange};
use testrig_protocol::view::AgentView;

use crate::Exit;
use crate::app::App;
use crate::form::{FieldError, Form, FormField, field};

const NO_INTERFACE: &str = "none";

/// The agent that the keys act on, if it is just one.
fn only_target(app: &App) -> Option<&AgentView> {
    let agents = app.target_agents();
    agents.first().copied().filter(|_| agents.len() == 1)
}

pub(super) fn edit(app: &mut App) -> Option<Exit> {
    let fields = match only_target(app) {
        Some(agent) => fields_of(agent),
        None => vec![
            field("weight", None, "unchanged"),
            field("attributes", None, "to add, as in group=a"),
        ],
    };
    let (title, names) = (format!("edit {}", app.targets_in_words()), app.targets());
    app.open_form(title, fields, move |form, app| {
        let weight = form.parse(0)?;
        let words = shlex::split(&form.text(1).unwrap_or_default())
            .ok_or((1, Invalid::new("a quote is not closed", "close it")))?;
        let attributes = words.iter().map(|word| word.parse::<Attribute>());
        let change = AgentChange::Set {
            reset: names.len() == 1,
            weight,
            attributes: attributes
                .collect::<Result<_, _>>()
                .map_err(|why| (1, why))?,
            addresses: switching(form)?,
        };
        app.request(Action::Agents(names.clone(), change));
        Ok(())
    })
}

pub(super) fn take_offline(app: &mut App) -> Option<Exit> {
    let reason = only_target(app).map(|agent| agent.offline_reason.clone());
    let fields = vec![field("reason", reason, "as in: new disk, back on Monday")];
    let title = format!("take {} offline", app.targets_in_words());
    let names = app.targets();
    app.open_form(title, fields, move |form, app| {
        let change = AgentChange::Offline(form.text(0).unwrap_or_default());
        app.request(Action::Agents(names.clone(), change));
        Ok(())
    })
}

pub(super) fn admit(app: &mut App) -> Option<Exit> {
    let fields = vec![field("name", None, "of a removed or reinstalled machine")];
    app.open_form("admit an agent", fields, |form, app| {
        let name = form.required(0)?.parse().map_err(|why| (0, why))?;
        app.request(Action::Agents(vec![name], AgentChange::Admit));
        Ok(())
    })
}

/// An empty field stands for the worker's own value.
fn fields_of(agent: &AgentView) -> Vec<FormField> {
    let pairs = agent
        .set_attributes
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let pairs = shlex::try_join(Vec::from_iter(pairs).iter().map(String::as_str))
        .ok()
        .filter(|_| {
            agent
                .set_attributes
                .iter()
                .any(|(_, value)| value.contains([' ', '\'', '"', '\\']))
        });
    let switching = agent.ip_switching.as_ref();
    let mut choices = [vec![NO_INTERFACE.to_owned()], agent.interfaces.clone()].concat();
    // A worker that is not connected has told of none.
    let chosen = switching.map(|own| {
        choices
            .iter()
            .find(|one| one.split(' ').next() == Some(&own.interface))
            .unwrap_or(&own.interface)
            .clone()
    });
    choices.extend(chosen.clone().filter(|chosen| !choices.contains(chosen)));
    let own = agent
        .set_weight
        .map_or(format!("the worker's own: {}", agent.weight), |_| {
            "the worker's own".to_owned()
        });
    vec![
        field(
            "weight",
            agent.set_weight.map(|weight| weight.to_string()),
            own,
        ),
        field(
            "attributes",
            pairs.or(Some(agent.set_attributes.to_string())),
            "over the worker's, as in group=a",
        ),
        FormField {
            choices,
            ..field("interface", chosen.or(Some(NO_INTERFACE.to_owned())), "")
        },
        field(
            "addresses",
            switching.map(|own| own.range.to_string()),
            "as in 192.168.0.10-15",
        ),
        field(
            "mask",
            switching.map(|own| own.mask.to_string()),
            "255.255.255.0",
        ),
    ]
}

fn switching(form: &Form) -> Result<Option<IpSwitching>, FieldError> {
    let chosen = form.text(2);
    let interface = chosen
        .as_ref()
        .and_then(|text| text.split(' ').next())
        .filter(|name| *name != NO_INTERFACE);
    let (interface, range) = match (interface, form.text(3)) {
        (None, None) => return Ok(None),
        (None, Some(_)) => {
            return Err((
                2,
                Invalid::new(
                    "the addresses have no interface",
                    "choose one, or erase them",
                ),
            ));
        }
        (Some(interface), range) => (
            interface.to_owned(),
            range.unwrap_or_default().parse().map_err(|why| (3, why))?,
        ),
    };
    let mask = form.text(4).unwrap_or(form.fields[4].hint.clone()).parse();
    let mask = mask.map_err(|_| {
        (
            4,
            Invalid::new("this is not a mask", "write it like 255.255.255.0"),
        )
    })?;
    IpSwitching::new(interface, range, mask)
        .map(Some)
        .map_err(|why| (3, why))
}
