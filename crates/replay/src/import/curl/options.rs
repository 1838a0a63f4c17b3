//! curl's options. One that is not known drops its command, because its value could be taken for the URL.

/// Each option is a long name, perhaps with its letter after a slash.
const WITH_A_VALUE: &str = "aws-sigv4 config/K connect-timeout continue-at/C cookie-jar/c cookie/b data-ascii data-binary \
    data-raw data-urlencode data/d dump-header/D etag-compare etag-save expect100-timeout form-string form/F header/H json \
    keepalive-time limit-rate max-filesize max-redirs max-time/m noproxy oauth2-bearer output-dir output/o parallel-max proto \
    proto-default proto-redir range/r rate referer/e request-target request/X retry retry-delay retry-max-time speed-limit/Y \
    speed-time/y stderr time-cond/z tls-max trace trace-ascii upload-file/T url url-query user-agent/A user/u write-out/w";
/// The options that have a value, and say how the server is reached.
const OF_THE_CONNECTION: &str = "cacert capath cert-type cert/E ciphers connect-to dns-servers interface key key-type \
    netrc-file pass pinnedpubkey preproxy proxy-header proxy-user/U proxy/x resolve socks4 socks5 socks5-hostname unix-socket";
const WITHOUT_A_VALUE: &str = "anyauth basic buffer compressed create-dirs digest disable/q fail-early fail-with-body fail/f \
    get/G globoff/g head/I http1.0/0 http1.1 http2 http2-prior-knowledge http3 include/i insecure/k ipv4/4 ipv6/6 \
    junk-session-cookies/j keepalive location-trusted location/L negotiate netrc/n next/: no-buffer/N no-keepalive \
    no-progress-meter ntlm parallel/Z path-as-is post301 post302 post303 progress-bar/# proxy-insecure raw \
    remote-header-name/J remote-name/O remote-time/R retry-all-errors retry-connrefused show-error/S show-headers silent/s \
    ssl-no-revoke tcp-nodelay tlsv1.0 tlsv1.1 tlsv1.2 tlsv1.3 tlsv1/1 tr-encoding trace-time verbose/v";

pub(super) struct Argument<'a> {
    /// The option's long name. That of a word that is no option is `url`.
    pub name: &'static str,
    pub value: &'a [u8],
    pub is_of_connection: bool,
}

/// An option's long name, and the list that it is in.
fn find(is_it: impl Fn(&str, &str) -> bool) -> Option<(&'static str, &'static str)> {
    let lists = [WITH_A_VALUE, OF_THE_CONNECTION, WITHOUT_A_VALUE];
    lists.into_iter().find_map(|list| {
        let mut options = list
            .split(' ')
            .map(|one| one.split_once('/').unwrap_or((one, "")));
        Some((options.find(|(name, letter)| is_it(name, letter))?.0, list))
    })
}

pub(super) fn read(words: &[Vec<u8>]) -> Result<Vec<Argument<'_>>, String> {
    let (mut all, mut words) = (Vec::new(), words.iter().map(Vec::as_slice));
    while let Some(word) = words.next() {
        // Returns whether the option has taken `attached` as its value.
        let mut add =
            |all: &mut Vec<_>, (name, list): (&'static str, &str), attached: Option<_>| {
                let has_value = list != WITHOUT_A_VALUE;
                let value = match has_value {
                    true => attached
                        .or_else(|| words.next())
                        .ok_or(format!("its --{name} has no value"))?,
                    false => &[][..],
                };
                let is_of_connection = list == OF_THE_CONNECTION;
                all.push(Argument {
                    name,
                    value,
                    is_of_connection,
                });
                Ok::<_, String>(has_value)
            };
        let unknown = |option: &[u8]| {
            let option = String::from_utf8_lossy(option);
            format!("its option -{option:.30} is not known")
        };
        match word {
            b"--" => {}
            [b'-', b'-', long @ ..] => {
                let mut parts = long.splitn(2, |&byte| byte == b'=');
                let long = parts.next().unwrap_or_default();
                let option = find(|name, _| name.as_bytes() == long);
                let opposite = find(|name, _| long.strip_prefix(b"no-") == Some(name.as_bytes()));
                if let (None, Some((name, WITHOUT_A_VALUE))) = (option, opposite) {
                    all.retain(|argument: &Argument<'_>| argument.name != name);
                    continue;
                }
                let option = option.ok_or_else(|| unknown(&word[1..long.len() + 2]))?;
                add(&mut all, option, parts.next())?;
            }
            [b'-', letters @ ..] => {
                for (at, letter) in letters.chunks(1).enumerate() {
                    let option =
                        find(|_, own| own.as_bytes() == letter).ok_or_else(|| unknown(letter))?;
                    let attached = Some(&letters[at + 1..]).filter(|rest| !rest.is_empty());
                    if add(&mut all, option, attached)? {
                        break;
                    }
                }
            }
            _ => _ = add(&mut all, ("url", WITH_A_VALUE), Some(word))?,
        }
    }
    Ok(all)
}
