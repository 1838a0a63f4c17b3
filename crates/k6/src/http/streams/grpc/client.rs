//! The class `Client`: its schemas, and its connection.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rquickjs::function::{Opt, Rest};
use rquickjs::{Class, Ctx, IntoJs, Object, Result, Value};
use testrig_http::Server;
use testrig_http::grpc::{Channel, Dialer, Head};
use testrig_load::Request;
use testrig_plan::Protocol;
use testrig_protobuf::{Method, Schema};

use super::super::link::Link;
use super::super::tracker::{Judgement, Tracker};
use super::call::{self, error_of};
use super::params::Params;
use super::schemas;
use super::stream::CallWire;
use crate::event_loop::block_on;
use crate::http::address::Address;
use crate::http::error::RequestError;
use crate::http::fields::object;
use crate::http::network::Origin;
use crate::modules::{evaluating_module, on_thread_stack};
use crate::user::{User, user};
use crate::values::{given, given_text, native_class, set_function, text, throw};

#[derive(Default)]
pub(super) struct State {
    schemas: RefCell<Vec<Schema>>,
    connection: RefCell<Option<Rc<Connection>>>,
}

pub(super) struct Client(pub Rc<State>);

native_class!(Client);

pub(super) struct Connection {
    /// The address as the script has written it.
    pub written: String,
    pub channel: Channel,
    pub largest: [usize; 2],
    pub streams: RefCell<Vec<Weak<Link<CallWire>>>>,
    server: Arc<Server>,
    scheme: &'static str,
    authority: String,
    reflected: Option<Schema>,
    latest: Cell<Option<LatestHead>>,
}

/// The path, the timeout and the head of the latest call without metadata.
type LatestHead = (String, Option<Duration>, Rc<Head>);

impl Connection {
    pub fn dialer(&self, user: &User, deadline: Instant) -> Dialer<'_> {
        Dialer::new(&self.server, user.id.source, deadline)
    }

    pub fn head_of_call(
        &self,
        user: &User,
        path: &str,
        params: &Params,
    ) -> std::result::Result<Rc<Head>, String> {
        let make = || self.head(user, path, params, params.timeout).map(Rc::new);
        if !params.metadata.is_empty() || params.authority.is_some() {
            return make();
        }
        let latest = match self.latest.take() {
            Some(latest) if (&*latest.0, latest.1) == (path, params.timeout) => latest,
            _ => (path.to_owned(), params.timeout, make()?),
        };
        let head = latest.2.clone();
        self.latest.set(Some(latest));
        Ok(head)
    }

    fn head(
        &self,
        user: &User,
        path: &str,
        params: &Params,
        deadline: Option<Duration>,
    ) -> std::result::Result<Head, String> {
        let (mut metadata, agent) = (
            params.metadata.clone(),
            &user.script.network.settings.user_agent,
        );
        if let Some(Ok(agent)) = (!agent.is_empty()).then(|| agent.try_into()) {
            metadata.entry("user-agent").or_insert(agent);
        }
        let authority = params.authority.as_ref().unwrap_or(&self.authority);
        Head::new(
            &format!("{}://{authority}{path}", self.scheme),
            metadata,
            deadline,
        )
    }
}

pub(super) fn construct<'js>(ctx: Ctx<'js>) -> Result<Class<'js, Client>> {
    let state = Rc::<State>::default();
    let client = Class::instance(ctx, Client(state.clone()))?;
    macro_rules! set_method {
        ($name:literal, $function:path $(, $argument:ident: $kind:ty)*) => {
            let own = state.clone();
            set_function(&client, $name, move |ctx: Ctx<'js> $(, $argument: $kind)*| $function(&own, &ctx $(, $argument)*))?;
        };
    }
    set_method!("load", State::load, folders: Opt<Value<'js>>, files: Rest<Value<'js>>);
    set_method!("loadProtoset", State::load_set, file: Opt<Value<'js>>);
    set_method!("connect", State::connect, address: Opt<Value<'js>>, params: Opt<Value<'js>>);
    set_method!("invoke", call::invoke, arguments: Rest<Value<'js>>);
    set_method!("asyncInvoke", call::invoke_later, arguments: Rest<Value<'js>>);
    set_method!("healthCheck", call::check_health, service: Opt<Value<'js>>);
    set_function(&client, "close", move || state.close())?;
    Ok(client)
}

impl State {
    pub fn connection(&self, ctx: &Ctx) -> Result<Rc<Connection>> {
        user(ctx).refuse_in_init(ctx, "invoking RPC methods")?;
        let connection = self.connection.borrow().clone();
        connection.ok_or_else(|| throw(ctx, "no gRPC connection, you must call connect first"))
    }

    /// The method with a name, and its path.
    pub fn method(
        &self,
        ctx: &Ctx,
        connection: &Connection,
        name: &str,
    ) -> Result<(Method, String)> {
        if name.is_empty() {
            return Err(throw(ctx, "method to invoke cannot be empty"));
        }
        let (path, schemas) = (
            ["/", name.trim_start_matches('/')].concat(),
            self.schemas.borrow(),
        );
        let method = (connection.reflected.iter().chain(schemas.iter().rev()))
            .find_map(|schema| schema.method(&path));
        let method = method.ok_or_else(|| {
            throw(
                ctx,
                format!("method {path:?} not found in file descriptors"),
            )
        })?;
        Ok((method, path))
    }

    fn load<'js>(
        &self,
        ctx: &Ctx<'js>,
        folders: Opt<Value<'js>>,
        files: Rest<Value<'js>>,
    ) -> Result<Vec<Object<'js>>> {
        let folders: Vec<String> = given(folders)
            .map(|all| all.get())
            .transpose()?
            .unwrap_or_default();
        let files = Result::<Vec<_>>::from_iter(files.iter().map(text))?;
        let (sources, importer) = (user(ctx).script.sources.clone(), evaluating_module(ctx));
        let key = format!("{importer} {folders:?} {files:?}");
        self.add(ctx, key, || {
            schemas::compile(sources, importer, folders, &files)
        })
    }

    fn load_set<'js>(&self, ctx: &Ctx<'js>, file: Opt<Value<'js>>) -> Result<Vec<Object<'js>>> {
        let (sources, importer, file) = (
            user(ctx).script.sources.clone(),
            evaluating_module(ctx),
            given_text(file)?,
        );
        self.add(ctx, format!("{importer} {file:?}"), || {
            Schema::decode(&sources.open(&file, &importer)?)
                .map_err(|why| format!("{file} cannot be loaded: {why}"))
        })
    }

    fn add<'js>(
        &self,
        ctx: &Ctx<'js>,
        key: String,
        make: impl FnOnce() -> std::result::Result<Schema, String>,
    ) -> Result<Vec<Object<'js>>> {
        let user = user(ctx);
        user.require_init(ctx, "load must be called in the init context")?;
        let all = &user.script.network.schemas;
        let schema = match all.get(&key) {
            Some(schema) => schema,
            None => all.keep(
                key,
                on_thread_stack(ctx, make)?.map_err(|why| throw(ctx, why))?,
            ),
        };
        self.schemas.borrow_mut().push(schema.clone());
        schema
            .methods()
            .iter()
            .map(|method| describe(ctx, method))
            .collect()
    }

    fn connect<'js>(
        &self,
        ctx: &Ctx<'js>,
        address: Opt<Value<'js>>,
        params: Opt<Value<'js>>,
    ) -> Result<bool> {
        let (user, written) = (user(ctx), given_text(address)?);
        user.refuse_in_init(ctx, "connecting to a gRPC server")?;
        let params = Params::of_connect(ctx, given(params).as_ref())?;
        let tracker = Tracker::new(&user, format!("GRPC {written}"), &written, user.tags());
        let made = tracker.ask(async |start| {
            let deadline = start.actual
                + params
                    .timeout
                    .unwrap_or(user.script.network.settings.timeout);
            connect(&user, written.clone(), params, deadline).await
        });
        // Only a failure counts as a request. A success would be averaged with the calls.
        let connection = block_on(ctx, Box::pin(made))?.map_err(|error| {
            let request = Request::ending_now(tracker.start(), None);
            tracker.record(&Request {
                was_sent: false,
                ..request
            });
            let words = format!("connection error: {} {}", error.message, error.detail);
            tracker.finish(Judgement::Broken(error));
            throw(ctx, words.trim_end())
        })?;
        self.connection.replace(Some(connection.into()));
        Ok(true)
    }

    fn close(&self) {
        let streams = self
            .connection
            .take()
            .map(|connection| connection.streams.take());
        (streams.iter().flatten().filter_map(Weak::upgrade))
            .for_each(|stream| stream.end_with(None));
    }
}

async fn connect(
    user: &User,
    written: String,
    mut params: Params,
    deadline: Instant,
) -> std::result::Result<Connection, RequestError> {
    let (network, bare) = (&user.script.network, written.trim_start_matches("dns:///"));
    let unfit = |why: String| {
        RequestError::invalid(1020, format!("{why}; an address has the form host:port"))
    };
    let host = if bare.starts_with(':') {
        "localhost"
    } else {
        ""
    };
    // The port is 443 unless it is written, with TLS or without.
    let address = Address::parse(format!("https://{host}{bare}")).map_err(unfit)?;
    if bare.is_empty() || bare.contains('/') {
        return Err(unfit(format!("{written:?} is no address")));
    }
    let name = params
        .authority
        .as_ref()
        .and_then(|name| Address::parse(format!("https://{name}")).ok());
    params.tls.name = name.map(|name| name.host().to_owned());
    let origin = Origin {
        is_secure: !params.is_plain,
        tls: Some(std::mem::take(&mut params.tls))
            .filter(|own| *own != Default::default() && !params.is_plain)
            .map(Arc::new),
        ..Origin::of(&address, Protocol::Grpc)?
    };
    let mut connection = Connection {
        server: network.reach(&origin, deadline).await?.0,
        channel: Channel::default(),
        largest: params.largest,
        streams: RefCell::default(),
        scheme: if params.is_plain { "http" } else { "https" },
        authority: params
            .authority
            .clone()
            .unwrap_or(address.authority().to_owned()),
        reflected: None,
        latest: Cell::default(),
        written,
    };
    let dialer = connection.dialer(user, deadline);
    connection
        .channel
        .connect(dialer, address.authority())
        .await
        .map_err(error_of)?;
    if params.reflects {
        let key = format!("{} {:?}", connection.written, params.metadata);
        connection.reflected = Some(match network.schemas.get(&key) {
            Some(schema) => schema,
            None => {
                let head = connection.head(user, "/", &params, None).map_err(unfit)?;
                let schema = connection
                    .channel
                    .reflect(dialer, &head, None)
                    .await
                    .map_err(error_of)?;
                network.schemas.keep(key, schema)
            }
        });
    }
    Ok(connection)
}

fn describe<'js>(ctx: &Ctx<'js>, method: &Method) -> Result<Object<'js>> {
    let path = method.path();
    let (service, name) = path[1..].split_once('/').unwrap_or_default();
    let (package, service) = service.rsplit_once('.').unwrap_or(("", service));
    let texts = [
        ("package", package),
        ("service", service),
        ("full_method", &path),
        ("name", name),
    ];
    let described = object(ctx, texts)?;
    described.set("is_client_stream", method.takes_a_stream().into_js(ctx)?)?;
    described.set("is_server_stream", method.gives_a_stream().into_js(ctx)?)?;
    Ok(described)
}
