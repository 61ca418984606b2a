//! The host functions behind `URL` and `URLSearchParams` in `js/url.js`.

use rquickjs::{Ctx, Exception, Function, Object, Result};
use url::{Url, form_urlencoded, quirks};

/// Adds the functions to `host`.
pub fn install_url_functions<'js>(context: &Ctx<'js>, host: &Object<'js>) -> Result<()> {
    host.set("parseUrl", Function::new(context.clone(), resolve_url)?)?;
    host.set("getUrlComponent", Function::new(context.clone(), get_component)?)?;
    host.set("setUrlComponent", Function::new(context.clone(), set_component)?)?;
    host.set("parseQuery", Function::new(context.clone(), parse_query)?)?;
    host.set("formatQuery", Function::new(context.clone(), format_query)?)
}

fn parse_url(context: &Ctx, text: &str, base: Option<&Url>) -> Result<Url> {
    let parsed = Url::options().base_url(base).parse(text);
    parsed.map_err(|error| Exception::throw_type(context, &format!("`{text}` is not a valid URL: {error}")))
}

fn resolve_url(context: Ctx, text: String, base: Option<String>) -> Result<String> {
    let base = base.map(|base| parse_url(&context, &base, None)).transpose()?;
    parse_url(&context, &text, base.as_ref()).map(String::from)
}

fn get_component(context: Ctx, href: String, component: String) -> Result<String> {
    let url = parse_url(&context, &href, None)?;
    let get_text = match component.as_str() {
        "origin" => return Ok(quirks::origin(&url)),
        "protocol" => quirks::protocol,
        "username" => quirks::username,
        "password" => quirks::password,
        "host" => quirks::host,
        "hostname" => quirks::hostname,
        "port" => quirks::port,
        "pathname" => quirks::pathname,
        "search" => quirks::search,
        "hash" => quirks::hash,
        _ => quirks::href,
    };
    Ok(get_text(&url).into())
}

fn set_component(context: Ctx, href: String, component: String, value: String) -> Result<String> {
    let mut url = parse_url(&context, &href, None)?;
    // The URL standard ignores an invalid value for every component but `href`.
    match component.as_str() {
        "href" => url = parse_url(&context, &value, None)?,
        "protocol" => _ = quirks::set_protocol(&mut url, &value),
        "username" => _ = quirks::set_username(&mut url, &value),
        "password" => _ = quirks::set_password(&mut url, &value),
        "host" => _ = quirks::set_host(&mut url, &value),
        "hostname" => _ = quirks::set_hostname(&mut url, &value),
        "port" => _ = quirks::set_port(&mut url, &value),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => return Err(Exception::throw_type(&context, &format!("`{component}` of a URL is read-only"))),
    }
    Ok(url.into())
}

fn parse_query(query: String) -> Vec<Vec<String>> {
    form_urlencoded::parse(query.as_bytes()).map(|(name, value)| vec![name.into(), value.into()]).collect()
}

fn format_query(pairs: Vec<Vec<String>>) -> String {
    let pairs = pairs.iter().filter_map(|pair| pair.first().zip(pair.get(1)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
