//! Checks that the groups, links and wrap of each endpoint fit its name, and show nothing that is private.

use url::Url;

use super::names::suggestion;
use super::{Error, Result, Values};
use crate::mapping::{COUNT, Endpoint, Grouping, Shaping};

/// Returns it with a slash at its end, and with all escaped that must be.
pub fn base_url(values: &Values) -> Result<Option<String>> {
    let Some(text) = values.get("BaseUrl")? else { return Ok(None) };
    let is_path = text.starts_with('/') && !text.starts_with("//");
    let url = Url::parse(&if is_path { format!("https://host{text}") } else { text.to_owned() }).ok();
    let is_bare = |url: &Url| url.query().or(url.fragment()).or(url.password()).is_none() && url.username().is_empty();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && is_bare(url) && !url.as_str().contains('"'));
    let url =
        url.ok_or_else(|| Error::new("BaseUrl", "is not like https://example.org/api/ or /api/, with no query"))?;
    Ok(Some(format!("{}/", if is_path { url.path() } else { url.as_str() }.trim_end_matches('/'))))
}

pub fn check(shaping: &Shaping) -> Result<()> {
    for endpoint in &shaping.endpoints {
        let of_groups = endpoint.grouping().map_or(Ok(()), |grouping| check_groups(shaping, endpoint, grouping));
        let checked = of_groups.and_then(|()| check_wrap(endpoint)).and_then(|()| check_members(shaping, endpoint));
        checked.map_err(|why| Error::new("Endpoints", format!("{}: {why}", endpoint.name.as_str())))?;
    }
    Ok(())
}

fn check_groups(
    shaping: &Shaping,
    endpoint: &Endpoint,
    Grouping { keys, fields, sort_by }: &Grouping,
) -> Result<(), String> {
    let members = Vec::from_iter(keys.iter().map(|it| &*it.name).chain([COUNT]));
    if keys.is_empty() {
        return Err("GroupBy names no member".into());
    } else if let Some((_, twice)) = members.iter().enumerate().find(|(at, it)| members[..*at].contains(it)) {
        return Err(format!("a group would have two members called {twice}"));
    }
    let named = fields.iter().map(|it| ("Fields", &it.source)).chain(sort_by.iter().map(|it| ("SortBy", &it.member)));
    if let Some((key, unknown)) =
        named.into_iter().find(|(_, name)| !members.iter().any(|it| it.eq_ignore_ascii_case(name)))
    {
        let nearest = suggestion(unknown, members.iter().copied());
        return Err(format!("{key} names {unknown}, but a group has only {}{nearest}", members.join(", ")));
    }
    for link in &endpoint.links {
        let needed = shaping.name_members(&shaping.endpoints[link.target]);
        if let Some(member) = needed.iter().find(|member| keys.iter().all(|it| it.source.member != **member)) {
            return Err(format!("its link {} needs {member}, which is not in GroupBy", link.name));
        } else if fields.is_empty() && members.contains(&&*link.name) {
            return Err(format!("a group would have two members called {}", link.name));
        }
    }
    Ok(())
}

fn check_wrap(endpoint: &Endpoint) -> Result<(), String> {
    let Some(wrap) = &endpoint.wrap else { return Ok(()) };
    let in_name = || endpoint.name.placeholders.iter().map(|(it, _)| &*it.member).filter(|it| !it.starts_with('#'));
    if let Some(member) = wrap.members.iter().find(|member| !in_name().any(|it| it == *member)) {
        return Err(format!("Wrap has {{{member}}}, which is no member of the Name{}", suggestion(member, in_name())));
    }
    match wrap.word_unfit_for(endpoint.list.is_some()) {
        Some(word) if endpoint.list.is_some() => {
            Err(format!("Wrap has {word}, but this is a list (did you mean #items?)"))
        }
        Some(word) => Err(format!("Wrap has {word}, but this is no list; it can have #row")),
        None => Ok(()),
    }
}

fn check_members(shaping: &Shaping, endpoint: &Endpoint) -> Result<(), String> {
    let fields = endpoint.grouping().map_or(&endpoint.fields, |it| &it.fields);
    if let Some(link) =
        endpoint.links.iter().find(|link| fields.iter().any(|it| it.name.split('.').next() == Some(&link.name)))
    {
        return Err(format!("{} is the name of both a link and one of its Fields", link.name));
    }
    match shaping.shown_besides(endpoint).into_iter().find(|it| !shaping.selection.shows_whole(it)) {
        Some(member) => Err(format!(
            "its GroupBy, Wrap or Links would show {member}, which the job's Fields or Exclude keep private{}",
            suggestion(&member, shaping.selection.fields.iter().map(|it| &*it.source).filter(|it| *it != member))
        )),
        None => Ok(()),
    }
}
