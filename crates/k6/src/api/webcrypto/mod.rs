//! The global `crypto`, with the part of WebCrypto that hashes, signs and encrypts.

mod aes;
mod algorithm;
mod ec;
mod formats;
mod key;
mod rsa;
mod subtle;

use rquickjs::function::Opt;
use rquickjs::{Ctx, Object, Result, U8Clamped, Value};

use crate::values::{new_error, set_function, throw};

const MOST_RANDOM_VALUES: u32 = 65_536;

/// The name of the error that a promise is rejected with.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
enum Fault {
    #[strum(to_string = "DataError")]
    Data,
    #[strum(to_string = "InvalidAccessError")]
    InvalidAccess,
    #[strum(to_string = "NotSupportedError")]
    NotSupported,
    #[strum(to_string = "OperationError")]
    Operation,
    #[strum(to_string = "SyntaxError")]
    Syntax,
    #[strum(to_string = "TypeError")]
    Type,
}

impl Fault {
    fn throw(self, ctx: &Ctx, message: impl AsRef<str>) -> rquickjs::Error {
        new_error(ctx, self.into(), message.as_ref()).map_or_else(|error| error, |new| new.throw())
    }
}

pub fn object<'js>(ctx: &Ctx<'js>) -> Result<Value<'js>> {
    let crypto = Object::new(ctx.clone())?;
    let random_uuid = || uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    set_function(&crypto, "getRandomValues", get_random_values)?;
    set_function(&crypto, "randomUUID", move || random_uuid().to_string())?;
    crypto.set("subtle", subtle::object(ctx)?)?;
    Ok(crypto.into_value())
}

fn get_random_values<'js>(ctx: Ctx<'js>, array: Opt<Value<'js>>) -> Result<Object<'js>> {
    let array = array.0.and_then(Value::into_object).filter(has_integers);
    let refusal = "getRandomValues needs a typed array of integers, such as a Uint8Array";
    let array = array.ok_or_else(|| throw(&ctx, refusal))?;
    let length: u32 = array.get("length")?;
    if length > MOST_RANDOM_VALUES {
        let refusal = format!("getRandomValues fills at most {MOST_RANDOM_VALUES} values at once");
        return Err(throw(&ctx, refusal));
    }
    // Every other array keeps the low bits of a number by itself.
    let is_clamped = array.is_typed_array::<U8Clamped>();
    let mask = if is_clamped { 0xff } else { -1 };
    (0..length).try_for_each(|index| array.set(index, rand::random::<i32>() & mask))?;
    Ok(array)
}

fn has_integers(array: &Object) -> bool {
    array.is_typed_array::<u8>()
        || array.is_typed_array::<i8>()
        || array.is_typed_array::<U8Clamped>()
        || array.is_typed_array::<u16>()
        || array.is_typed_array::<i16>()
        || array.is_typed_array::<u32>()
        || array.is_typed_array::<i32>()
}

#[cfg(test)]
mod tests {
    use crate::testing::{assert_prints_as_k6, run};

    #[test]
    fn keys_signatures_and_ciphers_are_those_of_k6() {
        assert_prints_as_k6("webcrypto");
    }

    fn printed(body: &str) -> Vec<String> {
        let ran = run(&format!(
            "import {{ b64decode }} from 'k6/encoding'; import {{ RSA_KEY }} from './lib/keys.js';
            const {{ subtle }} = crypto, data = new Uint8Array(16);
            export default async () => {{ {body} }}"
        ));
        assert_eq!(ran.exceptions, []);
        ran.lines
    }

    #[test]
    fn what_is_not_supported_is_named() {
        let lines = printed(
            "for (const call of [
                () => subtle.generateKey({ name: 'ECDH', namedCurve: 'P-256' }, true, ['deriveBits']),
                () => subtle.importKey('spki', data, { name: 'RSA-OAEP' }, true, ['encrypt']),
                () => subtle.deriveBits(),
            ]) await call().catch((error) => console.log(`${error}`.split(';')[0]));",
        );
        let refusal = |what| format!("NotSupportedError: testrig does not support {what}");
        let expected = ["the algorithm ECDH", "the algorithm RSA-OAEP", "deriveBits"];
        assert_eq!(lines, expected.map(refusal));
    }

    /// k6 reads the whole buffer behind it.
    #[test]
    fn a_part_of_a_buffer_stands_for_its_own_bytes() {
        let lines = printed(
            "const digest = async (bytes) => new Uint8Array(await subtle.digest('SHA-1', bytes)).join();
            console.log(await digest(data.subarray(3, 5)) === await digest(new ArrayBuffer(2)));",
        );
        assert_eq!(lines, ["true"]);
    }

    /// k6 itself cannot use an RSA key from a JWK.
    #[test]
    fn an_rsa_key_signs_and_verifies_after_it_has_been_a_jwk() {
        let lines = printed(
            "const algorithm = { name: 'RSA-PSS', hash: 'SHA-256', saltLength: 8 };
            const load = (format, key, usage) => subtle.importKey(format, key, algorithm, true, [usage]);
            const jwk = await subtle.exportKey('jwk', await load('pkcs8', b64decode(RSA_KEY), 'sign'));
            const signature = await subtle.sign(algorithm, await load('jwk', jwk, 'sign'), data);
            const checker = await load('jwk', { kty: 'RSA', n: jwk.n, e: jwk.e }, 'verify');
            console.log(await subtle.verify(algorithm, checker, signature, data));
            for (const damage of [{ n: '' }, { n: 'AA' }, { d: 'AA' }, { p: '' }, { q: 'Ag' }, { e: 'AA' }, { kty: 'EC' }]) {
                await load('jwk', { ...jwk, ...damage }, 'sign').catch((error) => console.log(error.name));
            }",
        );
        assert_eq!(lines[0], "true");
        assert_eq!(lines[1..], ["DataError"; 7]);
    }
}
